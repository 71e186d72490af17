"""Reads the statements of a `sql` action."""

import re

import sqlalchemy as sa

from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql import connections, mysql
from duly.execution.actions.sql.split import Statement, split
from duly.execution.actions.sql.tokens import MYSQL
from duly.execution.actions.templating import local_path
from duly.execution.context import Context
from duly.model.actions.sql import SqlSpec

_BEGIN_OR_COMMIT = re.compile(r"(BEGIN|START|COMMIT|END)( (DEFERRED|IMMEDIATE|EXCLUSIVE))?( (TRANSACTION|WORK))?")
_OTHER_CONTROL = re.compile(r"(BEGIN|START) (TRANSACTION|WORK|ISOLATION|READ)\b|(COMMIT|END|ABORT|ROLLBACK(?!.* TO))\b")


def statements_of(spec: SqlSpec, url: sa.URL, ctx: Context) -> list[Statement]:
    """Return the statements to run. What cannot run as it is written is refused before anything has."""
    dialect, texts = url.get_backend_name(), spec.run
    if spec.file:
        try:
            texts = (local_path(spec.file, ctx).read_text("utf-8-sig"),)
        except (OSError, UnicodeError) as error:
            raise ActionFailed(f"cannot read {spec.file} as UTF-8 text: {error}", "sql") from None
    escapes = backslash_escapes("".join(texts), url, ctx)
    statements = [statement for text in texts for statement in split(text, dialect, escapes)]
    for statement in statements:
        connections.bind_values(statement, dialect, ctx)
    if spec.autocommit:
        return statements
    # A script's own BEGIN and COMMIT would break up the transaction that it runs in.
    statements = [statement for statement in statements if not _BEGIN_OR_COMMIT.fullmatch(" ".join(statement.words))]
    for statement in statements:
        if _OTHER_CONTROL.match(" ".join(statement.words)):
            hint = "Remove it, or set 'autocommit: true' to manage transactions yourself"
            raise ActionFailed(
                f"the {statement.verb} on line {statement.line} conflicts with Duly's transaction. {hint}", "sql"
            )
    if ctx.atomic and dialect in MYSQL:
        mysql.refuse_commits(statements)
    return statements


def backslash_escapes(sql: str, url: sa.URL, ctx: Context) -> bool | None:
    """Ask the server whether a backslash escapes in strings. None means as usual for the dialect."""
    dialect = url.get_backend_name()
    if "\\" not in sql or dialect not in (*MYSQL, "postgresql"):
        return None
    with connections.translate_errors("the server's settings"), connections.reading(url, ctx) as connection:
        escapes = connection.exec_driver_sql(r"SELECT length('\\')").scalar_one() == 1
    return None if escapes == (dialect in MYSQL) else escapes
