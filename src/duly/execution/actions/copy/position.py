"""A cursor's position, and whether it still holds for the task's source and target."""

import json
import shlex
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from typing import Any, Literal

import sqlalchemy as sa

from duly.execution.actions import atomic_write
from duly.execution.actions.copy import cursor
from duly.execution.actions.copy.cursor import CursorRange, Value
from duly.execution.actions.copy.source import Source
from duly.execution.actions.copy.tables import column_clause
from duly.execution.actions.copy.values.types import Column
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql import connections
from duly.execution.actions.templating import PLACEHOLDER, as_text, varies_by_run
from duly.execution.context import Context, position_basis, set_position_with_basis
from duly.model.actions.base import shown_connection
from duly.model.actions.copy import CopySpec, shown_file

TargetState = Literal["missing", "empty", "filled"]
_PARTS = {"source": "the source", "target": "the target", "params": "a parameter of the query", "query": "the query"}


class CursorPosition:
    """The position is stored with its *basis*: what was copied to reach it. A move by hand drops the basis."""

    def __init__(self, source: Source, column: Column, spec: CopySpec, ctx: Context) -> None:
        self._source, self._column, self._spec, self._ctx = source, column, spec, ctx
        name = spec.file or spec.table
        # A parameter in the target's name makes it another target, with a position of its own.
        apart = sorted({found[1] for found in PLACEHOLDER.finditer(name)} & ctx.params.keys())
        self._key = "/".join([*(f"{each}={as_text(ctx.params[each])}" for each in apart), column.name])
        self._stored = ctx.position(self._key, None, scoped=True)
        self._shown_key, self._old = position_basis(ctx, self._key)
        self._is_series = varies_by_run(name, ctx)
        params = {each: ctx.params[each] for each in sorted(source.bound & ctx.params.keys())}
        self._basis: dict[str, Any] = {
            "source": source.label,
            "target": f"{shown_connection(spec.to)}.{name}" if spec.to else shown_file(name),
            "params": atomic_write.digest(json.dumps(params, sort_keys=True, default=str)),
            "query": atomic_write.digest(" ".join((spec.query or "").split())),
        }

    def next_range(self, target_state: Callable[[], TargetState]) -> CursorRange:
        """Return what the run is to read."""
        source, after = self._source, self._stored
        if after is not None and self._old and self._begins_anew("filled" if self._is_series else target_state()):
            after = None
        with connections.translate_errors(source.label), self._ctx.reading():
            span = cursor.next_range(source.database, source.select(None), self._column, after, self._ctx)
            if span.is_text:
                span = self._with_late_text(span)
            is_idle = span.after is not None and span.last == span.after
            if is_idle and not source.has_rows(span.ties()) and source.has_rows(replace(span, after=None)):
                self._ctx.log.warning(
                    f"The position {span.after} is beyond every {self._spec.cursor!r} of {source.label}. "
                    "If its values have restarted, rewind with 'duly watermark'"
                )
        return span

    def _command(self, option: str) -> str:
        return f"`duly watermark {shlex.join([self._ctx.task, '--position', self._shown_key])} {option}`"

    def _begins_anew(self, target: TargetState) -> bool:
        """Return whether to read from the start. That is done only where it can double or delete nothing."""
        log, position, reset = self._ctx.log, f"{self._column.name} = {self._stored}", self._command("--reset")
        changed = [part for part in _PARTS if self._old.get(part) != self._basis[part]]
        if not changed:
            if target == "missing" and self._spec.to:
                log.warning(f"The target is gone, with the rows up to {position}. Reading from the start")
                return True
            if target == "empty":
                log.warning(f"The target holds none of the rows up to {position}. To read them again, run {reset}")
            return False
        what = f"{_PARTS[changed[0]]} has changed since the rows up to {position} were copied"
        if target != "filled" or (self._spec.write == "upsert" and changed != ["query"]):
            log.warning(f"Reading from the start, as {what}")
            return True
        if changed == ["query"]:
            log.warning(f"Continuing, although {what}. If it now selects more of those rows, run {reset}")
            return False
        keep = self._command(f"--set={shlex.quote(str(self._stored))}")
        several = " For a position for each value, use 'for_each'." if changed[0] == "params" else ""
        raise ActionFailed(
            f"{what}, so rows below that may be missing. To read from the start, run {reset}. "
            f"To continue from there, run {keep}.{several}".rstrip("."),
            "sql",
        )

    def _with_late_text(self, span: CursorRange) -> CursorRange:
        """Notice new rows that sort below the position, as '10' does below '9'."""
        name = self._spec.cursor
        if self._spec.write == "replace":
            reason = "databases sort text differently, so 'replace' could delete the wrong rows"
            raise ActionFailed(f"the cursor {name!r} is text, and {reason}. Choose another 'write'", "sql")
        self._basis["below"] = below = self._below(span.last)
        if span.after is None or "below" not in self._old:
            return span
        now = below if span.after == span.last else self._below(span.after)
        if all(new <= old for new, old in zip(now, self._old["below"], strict=True)):
            return span
        found = f"{self._source.label} has new rows whose {name!r} sorts below the position {span.after!r}"
        fix = "Choose a cursor that grows. If the text holds numbers, cast it in 'query'"
        if self._spec.write != "upsert":
            raise ActionFailed(f"{found}, and 'append' cannot identify them. {fix}", "sql")
        self._ctx.log.warning(f"{found}, so all rows are read again. {fix}")
        return replace(span, after=None)

    def _below(self, edge: Value | None) -> list[int]:
        """Return how many values sort below that one, and the longest. A delete can hide a new row from the count."""
        values = column_clause(self._column)
        measures = sa.func.count(), sa.func.max(sa.func.char_length(sa.cast(values, sa.String())))
        query = self._source.select(None, *measures).where(values < sa.literal(edge, connections.RawType()))
        return [int(each or 0) for each in self._source.connection.execute(query).one()]

    def save(self, span: CursorRange) -> None:
        last = str(span.last) if isinstance(span.last, Decimal) else span.last
        if last is not None and (last, self._basis) != (self._stored, self._old):
            set_position_with_basis(self._ctx, self._key, last, self._basis)
