"""Executes one statement, and reads its answer."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import date
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql import connections, mysql, mysql_zone
from duly.execution.actions.sql.rows import exact_values
from duly.execution.actions.sql.split import Placeholder, Statement
from duly.execution.actions.sql.tokens import MYSQL
from duly.execution.context import Context

QUERIES = ("SELECT", "VALUES", "TABLE")
_WRITES = ("INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE")
_TAKE_PARAMETERS = (*QUERIES, *_WRITES, "WITH", "CALL", "ATTACH", "DETACH", "VACUUM")


class Answer(NamedTuple):
    """What a statement gave. `names` is None if it is not one that returns rows."""

    names: list[str] | None = None
    rows: Sequence[Sequence[Any]] = ()
    """The first ones."""
    total: int = 0
    changed: int = 0


@contextmanager
def session(connection: sa.Connection, statements: Sequence[Statement], ctx: Context) -> Iterator[list[Statement]]:
    """Prepare a connection for the statements, and yield them as they are to run on it."""
    with ExitStack() as stack:
        stack.enter_context(exact_values(connection))
        if connection.dialect.driver == "psycopg":
            stack.enter_context(_logging_notices(connection, ctx))
        if connection.dialect.name in MYSQL:
            stack.enter_context(mysql.session(connection))
            statements = stack.enter_context(mysql_zone.in_task_zone(connection, statements, ctx))
        yield list(statements)


@contextmanager
def _logging_notices(connection: sa.Connection, ctx: Context) -> Iterator[None]:
    def log(notice: Any) -> None:
        (ctx.log.warning if notice.severity_nonlocalized == "WARNING" else ctx.log.info)(notice.message_primary)

    driver = connections.driver(connection)
    driver.add_notice_handler(log)
    try:
        yield
    finally:
        driver.remove_notice_handler(log)


def execute(
    connection: sa.Connection, statement: Statement, where: str, ctx: Context, *, keep: int, count_rest: bool = True
) -> Answer:
    """Execute a statement, and keep its first rows. Without `count_rest` it is a query, and no more are read."""
    dialect = connection.dialect.name
    is_plain_query = statement.verb in QUERIES and not re.search(r"\binto\b", statement.source, re.IGNORECASE)
    # A server-side cursor keeps memory flat, but lives in a transaction and takes only a plain query.
    streams = (is_plain_query and "isolation_level" not in connection.get_execution_options()) or not count_rest
    with connections.translate_errors(where):
        clause = _clause(connection, statement, ctx)
        with connection.execute(clause, execution_options={"stream_results": streams}) as result:
            cursor: Any = result.context.cursor
            if not result.returns_rows:
                answer = Answer(changed=_changes(connection, statement, result.rowcount))
            elif dialect in MYSQL and not streams:
                answer = _last_result_set(connection, cursor, keep, where)
            else:
                names, rows = list(result.keys()), result.fetchmany(keep)
                answer = Answer(names, rows, len(rows) + sum(map(len, result.partitions(1000) if count_rest else ())))
        if dialect in MYSQL and getattr(cursor, "warning_count", True):
            mysql.check_warnings(connection, statement, where, ctx)
    return answer._replace(changed=answer.total) if answer.names and statement.verb in _WRITES else answer


def _changes(connection: sa.Connection, statement: Statement, rowcount: int) -> int:
    if statement.verb == "WITH" and connection.dialect.name == "sqlite":  # its driver counts by the first word
        return int(connection.exec_driver_sql("SELECT changes()").scalar_one())
    return max(rowcount, 0)


def _last_result_set(connection: sa.Connection, cursor: Any, keep: int, where: str) -> Answer:
    """Read all that a procedure returns. SQLAlchemy reads only the first result, and would swallow a later error."""
    answer = Answer()
    try:
        while True:
            if cursor.description:
                names = [column[0] for column in cursor.description]
                answer = Answer(names, cursor.fetchmany(keep), cursor.rowcount)
            if not cursor.nextset():
                return answer
    except connection.dialect.loaded_dbapi.Error as error:
        raise ActionFailed(f"{where}: {error}", "sql") from None


def _clause(connection: sa.Connection, statement: Statement, ctx: Context) -> sa.TextClause:
    """Bind the run's values. DDL takes no parameters, so there the database's own quoting writes them out."""
    dialect = connection.dialect
    clause = connections.bind_values(statement, dialect.name, ctx)
    if not statement.placeholders or statement.verb in _TAKE_PARAMETERS:
        return clause
    values = clause.compile().params

    def literal(placeholder: Placeholder) -> str | None:
        value = values[placeholder.name]
        if dialect.driver == "psycopg":
            from psycopg.sql import Literal

            as_written = str(value) if statement.verb == "SET" and isinstance(value, date) else value  # takes no cast
            return Literal(as_written).as_string(connections.driver(connection))
        if dialect.name == "sqlite" and "\0" not in str(value):  # quote() would cut the text there
            return str(connection.exec_driver_sql("SELECT quote(?)", (value,)).scalar_one())
        return None

    return connections.bind_values(statement.with_literals(literal), dialect.name, ctx)
