"""Makes a run's instants compare rightly on MySQL and MariaDB, whatever the server's zone.

A DATETIME is local time in the task's zone, and a TIMESTAMP is shown in the session's. One local time is right for
both only if the session is in the task's zone. A server without zone tables knows only fixed offsets, and no one
offset fits a window that spans a change of the clocks. A named zone cannot distinguish the two passes of a repeated
hour apart.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta, timezone

import sqlalchemy as sa

from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql.connections import bind_values
from duly.execution.actions.sql.split import Placeholder, Statement
from duly.execution.actions.templating import run_values
from duly.execution.context import Context

_SET_ZONE = sa.text("SET time_zone = :zone")
_TIME_COLUMNS = sa.text("""
    SELECT lower(column_name), data_type = 'timestamp' FROM information_schema.columns
    WHERE data_type IN ('timestamp', 'datetime', 'date') AND lower(table_name) IN :words
        AND (table_schema = database() OR lower(table_schema) IN :words)
""").bindparams(sa.bindparam("words", expanding=True))
_COLUMN_AFTER = re.compile(r":\w+\s*[<>=]=?\s*(?:`?\w+`?\.)*`?(\w+)")
_COLUMN_BEFORE = re.compile(r"(\w+)`?\s*(?:[<>=]=?|\sbetween|\sbetween\s+:\w+\s+and)\s*\Z", re.IGNORECASE)


@contextmanager
def in_task_zone(connection: sa.Connection, statements: Sequence[Statement], ctx: Context) -> Iterator[list[Statement]]:
    """Put the session in the task's zone if the statements use an instant, and yield them as they are to run."""
    values = run_values(ctx)
    names = {name for statement in statements for name in statement.names}
    instants = {name: values[name].astimezone(ctx.timezone) for name in names if isinstance(values[name], datetime)}
    if not instants:
        yield list(statements)
        return
    before = connection.exec_driver_sql("SELECT @@time_zone").scalar_one()
    try:
        yield _set_zone(connection, statements, instants, ctx)
    finally:
        with suppress(sa.exc.SQLAlchemyError):  # an atomic run continues with this connection, unless it is lost
            connection.execute(_SET_ZONE, {"zone": before})


def _set_zone(
    connection: sa.Connection, statements: Sequence[Statement], instants: dict[str, datetime], ctx: Context
) -> list[Statement]:
    """Set the session to the task's zone, or else to a fixed offset. Returns the statements to run in it."""
    is_known = _use_named_zone(connection, instants, ctx)
    if is_known and all(at.replace(fold=0).utcoffset() == at.replace(fold=1).utcoffset() for at in instants.values()):
        return list(statements)
    first = instants.get("window_start") or min(instants.values())
    try:
        adapted = [_at_offset(connection, each, instants, first.utcoffset() or timedelta(), ctx) for each in statements]
    except ActionFailed:
        if is_known:  # in a repeated hour, the server's own reading of a local time is the best that is left
            return list(statements)
        raise
    connection.execute(_SET_ZONE, {"zone": first.isoformat()[-6:]})
    return adapted


def _use_named_zone(connection: sa.Connection, instants: dict[str, datetime], ctx: Context) -> bool:
    """Return whether the session is now in the task's zone: by its name, or because the server is in it."""
    with suppress(sa.exc.DBAPIError):
        connection.execute(_SET_ZONE, {"zone": ctx.timezone.key})
        return True
    if connection.exec_driver_sql("SELECT @@time_zone").scalar_one().startswith(("+", "-")):
        return False
    shown = sa.text("SELECT FROM_UNIXTIME(:at)")
    seconds = [each.replace(microsecond=0) for each in instants.values()]
    return all(connection.scalar(shown, {"at": int(at.timestamp())}) == at.replace(tzinfo=None) for at in seconds)


def _at_offset(
    connection: sa.Connection, statement: Statement, instants: dict[str, datetime], offset: timedelta, ctx: Context
) -> Statement:
    """Write out the instants that are compared with a TIMESTAMP, where their local time is wrong at this offset."""
    bound = bind_values(statement, connection.dialect.name, ctx).compile().params
    at_offset = {name: at.astimezone(timezone(offset)).replace(tzinfo=None) for name, at in instants.items()}
    shifted = {name: at for name, at in at_offset.items() if bound.get(name, at) != at}
    if not shifted:
        return statement
    words = sorted(set(re.findall(r"\w+", statement.source.lower())))
    columns = connection.execute(_TIME_COLUMNS, {"words": words}).all()

    def literal(placeholder: Placeholder) -> str | None:
        if placeholder.name not in shifted:
            return None
        found = _COLUMN_BEFORE.search(statement.source, max(0, placeholder.offset - 200), placeholder.offset)
        found = found or _COLUMN_AFTER.match(statement.source, placeholder.offset)
        kinds = {bool(is_timestamp) for name, is_timestamp in columns if found and name == found[1].lower()}
        if kinds == {True}:
            return f"TIMESTAMP '{shifted[placeholder.name]:%Y-%m-%d %H:%M:%S.%f}'"
        if kinds == {False} or not any(is_timestamp for _, is_timestamp in columns):
            return None
        raise ActionFailed(
            f"the clocks of {ctx.timezone.key} change within this run's times, and the server does not know that zone. "
            f"So :{placeholder.name} on line {statement.line} could be an hour off. Load the server's zone tables "
            "with mariadb-tzinfo-to-sql, or compare the bound directly with a column",
            "sql",
        )

    return statement.with_literals(literal)
