"""The `copy` action: a window's rows from a table or query to a table or a file."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import sqlalchemy as sa

from duly.execution.actions.copy import postgres, tables
from duly.execution.actions.copy.source import Source
from duly.execution.actions.copy.timestamps import Bounds
from duly.execution.actions.copy.to_file import FileTarget
from duly.execution.actions.copy.to_table import TableTarget, create_table
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql import connections
from duly.execution.actions.templating import fill
from duly.execution.context import Context
from duly.model.actions.base import shown_connection
from duly.model.actions.copy import CopySpec
from duly.text import plural


class _Meter:
    """Counts and times the batches. Time spent waiting for one counts as reading, and the rest as writing."""

    def __init__(self, label: str, ctx: Context) -> None:
        self.rows = 0
        self.timer = ExitStack()
        self._label, self._ctx = label, ctx

    def writing(self) -> ExitStack:
        self.timer.enter_context(self._ctx.writing())
        return self.timer

    def measured(self, batches: Iterator[Any]) -> Iterator[Any]:
        while True:
            self.timer.close()
            with connections.translate_errors(self._label), self._ctx.reading():
                batch = next(batches, None)
            self.writing()
            if batch is None:
                return
            rows = batch.count(b"\n") if isinstance(batch, bytes) else len(batch)
            self.rows += rows
            self._ctx.count(read=rows)
            yield batch


@contextmanager
def _spooled(batches: Iterable[Any]) -> Iterator[Iterator[Any]]:
    """Read everything first, onto disk: one connection cannot read and write at once."""
    with tempfile.TemporaryFile() as spool:
        count = 0
        for batch in batches:
            pickle.dump(batch if isinstance(batch, bytes) else list(map(tuple, batch)), spool)
            count += 1
        spool.seek(0)
        yield (pickle.load(spool) for _ in range(count))


def _bounds(spec: CopySpec, ctx: Context, *, converting: bool = False) -> Bounds | None:
    if not spec.time_column:
        return None
    if not ctx.window:
        raise ActionFailed("'time_column' needs a window. Give the task a 'window', or drop 'time_column'")
    return Bounds.of(ctx.window.start, ctx.window.end, ctx.timezone, converting=converting)


def _check_items_stay_apart(spec: CopySpec, ctx: Context) -> None:
    is_shared = "{item" not in (spec.file or spec.table) and not spec.item_column
    if ctx.item is not None and spec.write == "replace" and is_shared:
        hint = "Put {item} in its name" + ("" if spec.file else ", give 'item_column'")
        raise ActionFailed(f"each item would replace the others' rows in the target. {hint}, or choose another 'write'")


def _time_warnings(source: Source, ctx: Context) -> list[str]:
    """Warn of rows that no window holds. Counting them reads the whole source, so only a first run does."""
    if not source.time or ctx.previous_result is not None:
        return []
    return [
        f"{plural(count, 'row')} of {source.label} {'has' if count == 1 else 'have'} {what} in {source.time.name!r}."
        " No window holds such rows, so they are never copied"
        for count, what in zip(source.count_without_time(), ("NULL", "something other than a time"), strict=True)
        if count
    ]


def _open_source(connection: sa.Connection, spec: CopySpec, ctx: Context) -> Source:
    with connections.translate_errors(shown_connection(spec.from_)), ctx.reading():
        source = Source(connection, spec, ctx)
        for warning in _time_warnings(source, ctx):
            ctx.log.warning(warning)
        return source


def run(spec: CopySpec, ctx: Context) -> dict[str, Any]:
    _check_items_stay_apart(spec, ctx)
    _bounds(spec, ctx)  # a missing window is reported before anything connects
    origin = connections.resolve_url(spec.from_, ctx, must_exist=True)
    with connections.translate_errors(spec.describe()):
        destination = connections.resolve_url(spec.to, ctx) if spec.to else None
        result = _to_table(origin, destination, spec, ctx) if destination else _to_file(origin, spec, ctx)
    ctx.count(read=0, written=result["rows"])
    return result


def _to_file(origin: sa.URL, spec: CopySpec, ctx: Context) -> dict[str, Any]:
    with connections.reading(origin, ctx) as reader:
        source = _open_source(reader, spec, ctx)
        target, bounds, meter = FileTarget(spec, source, ctx), _bounds(spec, ctx), _Meter(source.label, ctx)
        with closing(source.batches(bounds, target.source_names)) as batches, meter.writing():
            target.write(meter.measured(batches), bounds, ctx)
    return {"rows": meter.rows, "file": str(target.path)}


def _to_table(origin: sa.URL, destination: sa.URL, spec: CopySpec, ctx: Context) -> dict[str, Any]:
    name = fill(spec.table, ctx)
    # In this order the reader closes before the commit, which it could otherwise block.
    with connections.writing(destination, ctx) as writer, ExitStack() as stack:
        if writer.dialect.name == "postgresql":
            postgres.lock(writer, tables.split_name(name)[1])
        reader = writer if origin == destination else stack.enter_context(connections.reading(origin, ctx))
        source = _open_source(reader, spec, ctx)
        found = tables.find_table(writer, name)
        if not found and create_table(writer, name, source, spec.key):
            ctx.log.info(f"Created the table {name}")
            found = tables.find_table(writer, name)
        if not found:
            ctx.log.info(f"The table {name} will be created once there are rows to show its types")
            return {"rows": 0}
        target = TableTarget(writer, *found, source, spec)
        bounds, meter = _bounds(spec, ctx, converting=target.converts_times), _Meter(source.label, ctx)
        read = source.blocks if postgres.has_copy(reader) and postgres.has_copy(writer) else source.batches
        batches = meter.measured(stack.enter_context(closing(read(bounds, target.source_names))))
        stack.enter_context(meter.writing())
        target.write(stack.enter_context(_spooled(batches)) if reader is writer else batches, bounds, ctx)
    return {"rows": meter.rows}


def preview(spec: CopySpec, ctx: Context) -> list[str]:
    _check_items_stay_apart(spec, ctx)
    origin, bounds = connections.resolve_url(spec.from_, ctx, must_exist=True), _bounds(spec, ctx)
    with connections.translate_errors(spec.describe()), connections.reading(origin, ctx) as reader:
        source = Source(reader, spec, ctx)
        lines = [f"read {plural(source.count(bounds), 'row')} from {source.label}", *_time_warnings(source, ctx)]
        if spec.to:
            return [*lines, _preview_table(spec.to, source, bounds, spec, ctx)]
        target = FileTarget(spec, source, ctx)
        others = [f"take the window's rows out of {path}" for path in target.others_overlapping(bounds)]
        return [*lines, f"write {target.path}", *others]


def _preview_table(to: str, source: Source, bounds: Bounds | None, spec: CopySpec, ctx: Context) -> str:
    destination, name = connections.resolve_url(to, ctx), fill(spec.table, ctx)
    if not connections.is_absent_file(destination):
        with connections.reading(destination, ctx) as connection:
            if found := tables.find_table(connection, name):
                target = TableTarget(connection, *found, source, spec)
                if spec.write == "replace":
                    return f"replace {plural(target.count_replaced(bounds, ctx), 'row')} in {target.label}"
                return f"{spec.write} to {target.label}"
    return f"create {shown_connection(to)}.{name}"
