"""The `sql` action, and the query behind `for_each`."""

import json
import textwrap
from collections.abc import Container
from contextlib import nullcontext
from functools import partial
from typing import Any

import sqlalchemy as sa

from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql import connections, mysql, sqlite
from duly.execution.actions.sql.execute import QUERIES, Answer, execute, session
from duly.execution.actions.sql.rows import as_mapping, exact
from duly.execution.actions.sql.script import backslash_escapes, statements_of
from duly.execution.actions.sql.split import Statement, one_query
from duly.execution.actions.sql.tokens import MYSQL
from duly.execution.actions.templating import MAX_KEPT, as_text, run_values
from duly.execution.context import Context
from duly.model.actions.base import shown_connection
from duly.model.actions.sql import SqlSpec
from duly.model.tasks.steps import MAX_ITEMS
from duly.text import plural

MAX_RESULT_ROWS = 100
MAX_LOGGED_ROWS = 10
MAX_LOGGED_ROW = 1000


def run(spec: SqlSpec, ctx: Context) -> Any:
    return _Script(spec, ctx).run()


class _Script:
    """Runs the statements of one action."""

    def __init__(self, spec: SqlSpec, ctx: Context) -> None:
        self._spec, self._ctx = spec, ctx
        self._url = connections.resolve_url(spec.connection, ctx)
        self._dialect = self._url.get_backend_name()
        self._label = spec.file or shown_connection(spec.connection)
        self._statements = statements_of(spec, self._url, ctx)
        self._begun: list[Statement] = []
        self._last = Answer()
        self._written = self._checked = 0
        self._failure: ActionFailed | None = None

    def run(self) -> Any:
        spec, ctx = self._spec, self._ctx
        verbs = {statement.verb for statement in self._statements}
        is_upkeep = "VACUUM" in verbs and verbs <= {"VACUUM", "ANALYZE", "PRAGMA"} and not ctx.atomic
        try:
            with connections.translate_errors(self._label):
                if self._dialect == "sqlite" and verbs <= set(QUERIES):  # needs no write lock, and no writable file
                    url = connections.resolve_url(spec.connection, ctx, must_exist=True)
                    with connections.reading(url, ctx) as connection:
                        self._run_all(connection)
                elif self._dialect == "sqlite" and not (spec.autocommit or is_upkeep):
                    self._run_with_pragmas()
                else:
                    with connections.writing(self._url, ctx, autocommit=spec.autocommit or is_upkeep) as connection:
                        self._run_all(connection)
        except ActionFailed as error:  # a rollback that fails as well must not hide the cause
            raise self._failure or error from None
        ctx.count(written=self._written)
        return self._result()

    def _run_with_pragmas(self) -> None:
        """Run a SQLite script. Its pragmas at the top and at the end run outside the transaction, where they can."""
        before, after = sqlite.around_transaction(self._statements)
        before = [] if connections.is_held(self._url) else before
        after = [] if self._ctx.atomic else after
        with connections.writing(self._url, self._ctx, setup=partial(self._run_some, before)) as connection:
            self._run_all(connection, {*before, *after})
            if after:
                connection.commit()
                self._run_some(after, connection)

    def _run_some(self, indexes: list[int], connection: sa.Connection) -> None:
        for index in indexes:
            self._run_one(connection, index, self._statements[index])

    def _run_all(self, connection: sa.Connection, left_out: Container[int] = ()) -> None:
        may_commit = self._dialect in MYSQL and not self._spec.autocommit
        watching = mysql.reporting_commits(connection, self._begun, atomic=self._ctx.atomic)
        try:
            with (
                session(connection, self._statements, self._ctx) as statements,
                watching if may_commit else nullcontext(),
            ):
                for index, statement in enumerate(statements):
                    if index not in left_out:
                        self._run_one(connection, index, statement)
                if self._spec.expect and not self._checked:
                    raise ActionFailed(f"{self._label}: 'expect' has nothing to check. Add a query", "sql")
        except ActionFailed as failure:
            self._failure = failure
            raise

    def _run_one(self, connection: sa.Connection, index: int, statement: Statement) -> None:
        ctx, count = self._ctx, len(self._statements)
        where = f"{self._label}:{statement.line}" if self._spec.file else f"{self._label}, statement {index + 1}"
        if self._dialect == "sqlite" and not sqlite.should_run(connection, statement, atomic=ctx.atomic):
            return
        self._begun.append(statement)
        with ctx.reading() if statement.verb in QUERIES else ctx.writing():
            answer = execute(connection, statement, where, ctx, keep=MAX_RESULT_ROWS)
        self._written += answer.changed
        if index == count - 1:
            self._last = answer
        if answer.names is not None:
            ctx.count(read=answer.total)
            if self._spec.expect and (statement.verb in (*QUERIES, "WITH") or index == count - 1):
                self._check(answer, where)
        if count > 1:
            ctx.progress(len(self._begun) / count)

    def _check(self, answer: Answer, where: str) -> None:
        self._checked += 1
        if self._spec.expect == "rows" and not answer.total:
            raise ActionFailed(f"{where}: expected rows, and found none", "sql")
        if self._spec.expect == "no_rows" and answer.total:
            for row in self._rows(answer)[:MAX_LOGGED_ROWS]:
                text = json.dumps(row, ensure_ascii=False)
                self._ctx.log.error(text if len(text) <= MAX_LOGGED_ROW else f"{text[:MAX_LOGGED_ROW]}…")
            raise ActionFailed(f"{where}: expected no rows, and found {plural(answer.total, 'row')}", "sql")

    def _rows(self, answer: Answer) -> list[dict[str, Any]]:
        return [as_mapping(answer.names or (), row, self._dialect) for row in answer.rows]

    def _result(self) -> Any:
        if self._last.names is None:
            return None
        rows = self._rows(self._last)
        if self._last.total > len(rows) or len(json.dumps(rows)) > MAX_KEPT:
            self._ctx.log.info(f"The output of {plural(self._last.total, 'row')} is too large to keep as the result")
            return None
        return rows


def preview(spec: SqlSpec, ctx: Context) -> list[str]:
    url = connections.resolve_url(spec.connection, ctx)
    statements = statements_of(spec, url, ctx)
    place, names = shown_connection(spec.connection), {name for each in statements for name in each.names}
    lines = [f"run on {place}: {textwrap.shorten(each.source, 200, placeholder=' …')}" for each in statements]
    lines += [f"expect {spec.expect.replace('_', ' ')}"] if spec.expect else []
    return lines + [f":{name} is {as_text(run_values(ctx)[name])}" for name in sorted(names)]


def query_items(connection: str, query: str, ctx: Context) -> list[Any]:
    """Return a query's rows as JSON: a value each where there is one column, else a mapping each."""
    url, where = connections.resolve_url(connection, ctx, must_exist=True), "the query of for_each"
    dialect = url.get_backend_name()
    statement = one_query(query, dialect, backslash_escapes(query, url, ctx))
    connections.bind_values(statement, dialect, ctx)
    with (
        connections.translate_errors(where),
        connections.reading(url, ctx) as reader,
        session(reader, [statement], ctx) as (statement,),
    ):
        names, rows, total, _ = execute(reader, statement, where, ctx, keep=MAX_ITEMS + 1, count_rest=False)
    if names is None:
        raise ActionFailed(f"{where} returns no rows. Write it as a SELECT", "sql")
    if total > MAX_ITEMS:
        raise ActionFailed(f"{where} gives more than {MAX_ITEMS:,} rows. Narrow it", "sql")
    return [exact(row[0], dialect) if len(names) == 1 else as_mapping(names, row, dialect) for row in rows]
