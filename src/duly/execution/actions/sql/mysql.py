"""What MySQL and MariaDB do in silence: commit before DDL, and change values with only a warning."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql.split import Statement
from duly.execution.context import Context
from duly.text import plural

MAX_LOGGED = 10
_COMMITS = re.compile(
    r"(CREATE|DROP)\b(?!( OR REPLACE)? TEMPORARY| PREPARE)|(ANALYZE|CHECK)( \w+)? (TABLES?|VIEW)\b"
    r"|(ALTER|RENAME|TRUNCATE|GRANT|REVOKE|LOCK|OPTIMIZE|REPAIR|FLUSH|RESET|INSTALL|UNINSTALL)\b"
    r"|SET (PASSWORD|DEFAULT ROLE)\b"
)
_NEVER_COMMIT = {"SELECT", "WITH", "INSERT", "UPDATE", "DELETE", "REPLACE"}
# The server's codes for a value that was cut, clamped or made up: in any statement, and in one that writes.
_CUT_RESULT = {1260, 1301, 1931}
_CHANGED_VALUE = {1048, 1261, 1262, 1263, 1264, 1265, 1292, 1300, 1364, 1366, 1406, 1411, 1977}
_NOT_ROLLED_BACK = 1196
_SAVEPOINT = "duly_script"


def commits(statement: Statement) -> bool:
    return bool(_COMMITS.match(" ".join(statement.words)))


def refuse_commits(statements: Sequence[Statement]) -> None:
    """Refuse what would commit an atomic run halfway."""
    for statement in statements:
        if commits(statement):
            raise ActionFailed(
                f"the {statement.verb} on line {statement.line} makes this server commit, so an atomic task could not "
                "be undone. Move it to a step with 'autocommit: true' and an 'undo'",
                "sql",
            )


@contextmanager
def session(connection: sa.Connection) -> Iterator[None]:
    """Make the server refuse values that do not fit, and end the running statement if the run is stopped."""
    strict = "CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES')"
    connection.exec_driver_sql(f"SET sql_mode = {strict}, max_error_count = 65535")
    number = connection.exec_driver_sql("SELECT CONNECTION_ID()").scalar_one()
    try:
        yield
    except BaseException as error:
        if not isinstance(error, Exception):  # the server would not notice that we have gone
            with suppress(sa.exc.SQLAlchemyError), connection.engine.connect() as other:
                other.exec_driver_sql(f"KILL {int(number)}")
        raise


def check_warnings(connection: sa.Connection, statement: Statement, where: str, ctx: Context) -> None:
    """Log the last statement's warnings, and fail if one says that a value was changed."""
    warnings = connection.exec_driver_sql("SHOW WARNINGS").all()
    fatal = _CUT_RESULT if statement.verb in ("SELECT", "WITH", "DO", "SET") else _CUT_RESULT | _CHANGED_VALUE
    for level, code, text in warnings if "IGNORE" not in statement.words else ():
        if level != "Note" and code in fatal:
            raise ActionFailed(f"{where}: the server changed a value: {text}", "sql")
    for level, code, text in warnings[:MAX_LOGGED]:
        (ctx.log.info if level == "Note" and code not in _CHANGED_VALUE else ctx.log.warning)(f"{where}: {text}")
    if len(warnings) > MAX_LOGGED:
        ctx.log.warning(f"{where}: and {plural(len(warnings) - MAX_LOGGED, 'more warning')}")


@contextmanager
def reporting_commits(connection: sa.Connection, begun: Sequence[Statement], *, atomic: bool) -> Iterator[None]:
    """Add to a failure what the rollback cannot undo. `begun` grows as the block runs its statements."""
    connection.exec_driver_sql(f"SAVEPOINT {_SAVEPOINT}")
    try:
        yield
    except ActionFailed as failure:
        if not connection.invalidated and (stays := _what_stays(connection, begun)):
            raise ActionFailed(f"{failure}. {stays}", failure.reason) from None
        raise
    if atomic and not _succeeds(connection, f"RELEASE SAVEPOINT {_SAVEPOINT}"):
        raise ActionFailed("a statement ended the transaction of this atomic run. What it committed stays", "sql")


def _what_stays(connection: sa.Connection, begun: Sequence[Statement]) -> str | None:
    if _succeeds(connection, f"ROLLBACK TO SAVEPOINT {_SAVEPOINT}"):
        codes = {code for _, code, _ in connection.exec_driver_sql("SHOW WARNINGS")}
        return "Any changes to tables without transactions, such as MyISAM, stay" if _NOT_ROLLED_BACK in codes else None
    # The savepoint is gone after a commit, but also after a deadlock.
    suspects = [each for each in begun if commits(each)] or [each for each in begun if each.verb not in _NEVER_COMMIT]
    if not suspects or (len(begun) == 1 and commits(begun[0])):
        return None
    last = suspects[-1]
    how = "committed" if commits(last) else "may have committed"
    return f"The server {how} at the {last.verb} on line {last.line}, and what was done until then stays"


def _succeeds(connection: sa.Connection, sql: str) -> bool:
    try:
        connection.exec_driver_sql(sql)
    except sa.exc.DBAPIError:
        return False
    return True
