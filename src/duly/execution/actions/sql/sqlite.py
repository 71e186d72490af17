"""The SQLite pragmas that a transaction would silence or refuse. They run before it or after it."""

import re
from collections.abc import Sequence

import sqlalchemy as sa

from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql.connections import driver
from duly.execution.actions.sql.split import Statement
from duly.execution.actions.sql.tokens import tokenize

_SETTINGS = {"FOREIGN_KEYS", "JOURNAL_MODE", "SYNCHRONOUS", "TEMP_STORE", "PAGE_SIZE", "AUTO_VACUUM", "ENCODING"}
_WRITE_NO_ROWS = ("PRAGMA", "SELECT", "ATTACH", "DETACH", "VACUUM")
_ON = re.compile(r"ON|YES|TRUE|0*[1-9]\d*")


def _pragma(statement: Statement) -> tuple[str, str | None]:
    """Return a pragma's name, and the value that it sets."""
    if statement.verb != "PRAGMA":
        return "", None
    tokens = tokenize(statement.source, 0, "sqlite", None)
    _, *parts = (statement.source[token.start : token.end].strip("'\"`[]").upper() for token in tokens)
    parts = parts[2:] if parts[1:2] == ["."] else parts
    return (parts[0] if parts else ""), (parts[2] if len(parts) > 2 else None)


def _needs_no_transaction(statement: Statement) -> bool:
    name, value = _pragma(statement)
    is_setting = name in _SETTINGS and value is not None
    return is_setting or name == "WAL_CHECKPOINT" or statement.verb in ("DETACH", "VACUUM")


def around_transaction(statements: Sequence[Statement]) -> tuple[list[int], list[int]]:
    """Return the indexes of the statements to run before the transaction, and of those to run after it."""
    writes = [index for index, each in enumerate(statements) if each.verb not in _WRITE_NO_ROWS]
    first, last = (writes[0], writes[-1]) if writes else (len(statements), -1)
    outside = [index for index, each in enumerate(statements) if _needs_no_transaction(each)]
    before = [index for index in outside if index < first and statements[index].verb != "DETACH"]
    attached = [index for index in range(max(before, default=0)) if statements[index].verb == "ATTACH"]
    return sorted(before + attached), [index for index in outside if index > last and index not in before]


def should_run(connection: sa.Connection, statement: Statement, *, atomic: bool) -> bool:
    """Refuse a pragma that the open transaction would silence. Returns False for one that is in effect already."""
    if statement.verb != "PRAGMA" or not driver(connection).in_transaction or not _needs_no_transaction(statement):
        return True
    name, value = _pragma(statement)
    if name in _SETTINGS and value is not None:
        now = str(connection.exec_driver_sql(f"PRAGMA {name}").scalar()).upper()
        if now == (str(int(bool(_ON.fullmatch(value)))) if name == "FOREIGN_KEYS" else value):
            return False
    advice = "Move it to the top of the script, or set 'autocommit: true'"
    if atomic:
        advice = "In an atomic task, put it at the top of the first step that uses this connection"
    raise ActionFailed(
        f"the pragma {name.lower()} on line {statement.line} has no effect within a transaction. {advice}", "sql"
    )
