"""The `sql` action, and the query behind `for_each`."""

import json
import re
import textwrap
from typing import Any

import sqlalchemy as sa

from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql import connections
from duly.execution.actions.sql.split import Statement, one_query, split
from duly.execution.actions.templating import MAX_KEPT, as_json, as_text, local_path, run_values
from duly.execution.context import Context
from duly.model.actions.base import shown_connection
from duly.model.actions.sql import SqlSpec
from duly.model.tasks.steps import MAX_ITEMS
from duly.text import plural

MAX_RESULT_ROWS = 100
_QUERIES = ("SELECT", "VALUES", "TABLE")
_BEGIN_OR_COMMIT = re.compile(r"(BEGIN|START|COMMIT|END)( (DEFERRED|IMMEDIATE|EXCLUSIVE))?( (TRANSACTION|WORK))?")
_OTHER_CONTROL = re.compile(r"(BEGIN|START) (TRANSACTION|WORK|ISOLATION|READ)\b|(COMMIT|END|ABORT|ROLLBACK(?!.* TO))\b")


def _statements(spec: SqlSpec, dialect: str, ctx: Context) -> list[Statement]:
    texts = spec.run
    if spec.file:
        try:
            texts = (local_path(spec.file, ctx).read_text("utf-8-sig"),)
        except (OSError, UnicodeError) as error:
            raise ActionFailed(f"cannot read {spec.file} as UTF-8 text: {error}", "sql") from None
    statements = [statement for text in texts for statement in split(text, dialect)]
    if spec.autocommit:
        return statements
    # A script's own BEGIN and COMMIT would break up the transaction that it runs in.
    statements = [statement for statement in statements if not _BEGIN_OR_COMMIT.fullmatch(" ".join(statement.words))]
    for statement in statements:
        if _OTHER_CONTROL.match(" ".join(statement.words)):
            hint = "Remove it, or set 'autocommit: true' to manage transactions yourself"
            raise ActionFailed(f"the {statement.verb} on line {statement.line} meets Duly's transaction. {hint}", "sql")
    return statements


def run(spec: SqlSpec, ctx: Context) -> Any:
    url = connections.resolve_url(spec.connection, ctx)
    dialect = url.get_backend_name()
    statements = _statements(spec, dialect, ctx)
    clauses = [connections.bind_values(statement, dialect, ctx) for statement in statements]
    verbs = {statement.verb for statement in statements}
    if dialect == "sqlite" and verbs <= set(_QUERIES):  # needs no write lock, and no writable file
        transaction = connections.reading(connections.resolve_url(spec.connection, ctx, must_exist=True), ctx)
    else:
        is_upkeep = "VACUUM" in verbs and verbs <= {"VACUUM", "ANALYZE"} and not ctx.atomic
        transaction = connections.writing(url, ctx, autocommit=spec.autocommit or is_upkeep)
    result, written = None, 0
    label = spec.file or shown_connection(spec.connection)
    with connections.translate_errors(label), transaction as connection:
        for number, (statement, clause) in enumerate(zip(statements, clauses, strict=True), 1):
            where = f"{label}:{statement.line}" if spec.file else f"{label}, statement {number}"
            timed = ctx.reading if statement.verb in _QUERIES else ctx.writing
            with connections.translate_errors(where), timed():
                result, changed = _execute(connection, statement, clause, ctx)
            written += changed
            if len(statements) > 1:
                ctx.progress(number / len(statements))
    ctx.count(written=written)
    return result


def _execute(connection: sa.Connection, statement: Statement, clause: sa.TextClause, ctx: Context) -> tuple[Any, int]:
    """Execute a statement. Returns its rows if they are few, and how many it changed."""
    is_plain_query = statement.verb in _QUERIES and not re.search(r"\binto\b", statement.text, re.IGNORECASE)
    # A server-side cursor keeps memory flat, but lives in a transaction and takes only a plain query.
    streams = is_plain_query and "isolation_level" not in connection.get_execution_options()
    with connection.execute(clause, execution_options={"stream_results": streams}) as cursor:
        if not cursor.returns_rows:
            if statement.verb == "WITH" and connection.dialect.name == "sqlite":  # its driver counts by the first word
                return None, connection.exec_driver_sql("SELECT changes()").scalar_one()
            return None, max(cursor.rowcount, 0)
        names, rows = list(cursor.keys()), cursor.fetchmany(MAX_RESULT_ROWS)
        total = len(rows) + sum(map(len, cursor.partitions(1000)))
    ctx.count(read=total)
    changed = total if statement.verb in ("INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE") else 0
    result = [as_json(dict(zip(names, row, strict=True))) for row in rows]
    if total > len(rows) or len(json.dumps(result)) > MAX_KEPT:
        ctx.log.info(f"The answer of {plural(total, 'row')} is too large to keep as the result")
        return None, changed
    return result, changed


def preview(spec: SqlSpec, ctx: Context) -> list[str]:
    dialect = connections.resolve_url(spec.connection, ctx).get_backend_name()
    lines, names = [], set()
    for statement in _statements(spec, dialect, ctx):
        connections.bind_values(statement, dialect, ctx)
        names |= statement.names
        text = textwrap.shorten(statement.text.replace("\\:", ":"), 200, placeholder=" …")
        lines.append(f"run on {shown_connection(spec.connection)}: {text}")
    return lines + [f":{name} is {as_text(run_values(ctx)[name])}" for name in sorted(names)]


def query_items(connection: str, query: str, ctx: Context) -> list[Any]:
    """Return a query's rows as JSON: a value each where there is one column, else a mapping each."""
    url = connections.resolve_url(connection, ctx, must_exist=True)
    clause = connections.bind_values(one_query(query, url.get_backend_name()), url.get_backend_name(), ctx)
    with (
        connections.translate_errors("the query of for_each"),
        connections.reading(url, ctx) as reader,
        reader.execute(clause, execution_options={"stream_results": True}) as cursor,
    ):
        names, rows = list(cursor.keys()), cursor.fetchmany(MAX_ITEMS + 1)
    if len(rows) > MAX_ITEMS:
        raise ActionFailed(f"the query of for_each gives more than {MAX_ITEMS:,} rows. Narrow it", "sql")
    return [as_json(row[0] if len(names) == 1 else dict(zip(names, row, strict=True))) for row in rows]
