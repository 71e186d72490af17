"""The `copy` action: rows from a table, a query or files to a table or a file."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from duly.execution.actions import atomic_write
from duly.execution.actions.copy import tables
from duly.execution.actions.copy.cursor import CursorRange
from duly.execution.actions.copy.databases.base import Database, rows_not_written
from duly.execution.actions.copy.databases.choose import database
from duly.execution.actions.copy.databases.postgres import Postgres
from duly.execution.actions.copy.from_file import FileSource
from duly.execution.actions.copy.new_table import add_columns, create_table
from duly.execution.actions.copy.position import CursorPosition, TargetState
from duly.execution.actions.copy.source import RowSource, Source, Span
from duly.execution.actions.copy.timestamps import Bounds
from duly.execution.actions.copy.to_file import FileTarget
from duly.execution.actions.copy.to_table import TableTarget
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql import connections
from duly.execution.actions.templating import fill, varies_by_run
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
def _spooled(batches: Iterable[Any]) -> Iterator[Any]:
    """Read everything first, onto disk. Yields a function that goes through the batches, as often as it is called."""
    with tempfile.TemporaryFile() as spool:
        count = 0
        for batch in batches:
            pickle.dump(batch, spool)
            count += 1

        def again() -> Iterator[Any]:
            spool.seek(0)
            return (pickle.load(spool) for _ in range(count))

        yield again


def _bounds(spec: CopySpec, ctx: Context, *, converting: bool = False) -> Bounds | None:
    if not spec.time_column:
        return None
    if not ctx.window:
        raise ActionFailed("'time_column' needs a window. Give the task a 'window', or drop 'time_column'")
    return Bounds.of(ctx.window.start, ctx.window.end, ctx.timezone, converting=converting)


def _position(source: RowSource, spec: CopySpec, ctx: Context) -> CursorPosition | None:
    if spec.cursor and isinstance(source, Source) and source.ordering:
        return CursorPosition(source, source.ordering, spec, ctx)
    return None


def _table_state(writer: Database, name: str, source: RowSource, spec: CopySpec) -> TargetState:
    if (table := tables.find_table(writer.connection, name)) is None:
        return "missing"
    return "empty" if TableTarget(writer, table, source, spec, writer.ctx).is_empty() else "filled"


def _check_items_stay_apart(spec: CopySpec, ctx: Context) -> None:
    is_shared = "{item" not in (spec.file or spec.table) and not spec.item_column
    if ctx.item is not None and spec.write == "replace" and is_shared:
        hint = "Put {item} in its name" + ("" if spec.file else ", give 'item_column'")
        raise ActionFailed(f"each item would replace the others' rows in the target. {hint}, or choose another 'write'")


def _warnings(source: RowSource, ctx: Context) -> list[str]:
    is_selective = isinstance(source, Source) and source.ordering
    return source.warnings(is_first=ctx.previous_result is None) if is_selective and isinstance(source, Source) else []


@contextmanager
def _open_source(spec: CopySpec, ctx: Context, shared: sa.Connection | None = None) -> Iterator[RowSource]:
    """Open the source. It is read through `shared` if that is a connection to the same database."""
    with ExitStack() as stack:
        source: Source | FileSource
        if spec.from_:
            origin = connections.resolve_url(spec.from_, ctx, must_exist=True)
            is_shared = shared is not None and shared.engine.url == origin
            reader = shared if shared and is_shared else stack.enter_context(connections.reading(origin, ctx))
            with connections.translate_errors(shown_connection(spec.from_)), ctx.reading():
                source = stack.enter_context(closing(Source(reader, spec, ctx)))
        else:
            with ctx.reading():
                source = FileSource(spec, ctx, stack)
        yield source


def _log_warnings(source: RowSource, ctx: Context) -> None:
    with connections.translate_errors(source.label), ctx.reading():
        for warning in _warnings(source, ctx):
            ctx.log.warning(warning)


def run(spec: CopySpec, ctx: Context) -> dict[str, Any]:
    _check_items_stay_apart(spec, ctx)
    _bounds(spec, ctx)  # a missing window is reported before anything connects
    if spec.from_:
        connections.resolve_url(spec.from_, ctx, must_exist=True)
    with connections.translate_errors(spec.describe()), atomic_write.translate_errors():
        result = _to_table(spec.to, spec, ctx) if spec.to else _to_file(spec, ctx)
    ctx.count(read=0, written=result["rows"])
    return result


def _to_file(spec: CopySpec, ctx: Context) -> dict[str, Any]:
    with _open_source(spec, ctx) as source, closing(FileTarget(spec, source, ctx)) as target:
        _log_warnings(source, ctx)
        position, meter = _position(source, spec, ctx), _Meter(source.label, ctx)
        stretch = position.next_range(target.state) if position else None
        if position and stretch and stretch.last == stretch.after:
            position.save(stretch)
            return {"rows": 0}
        span = stretch or _bounds(spec, ctx)
        with meter.writing():
            target.write(lambda columns, unparsed: _read(source, span, columns, meter, unparsed=unparsed), span)
        if stretch and source.count(replace(stretch, after=stretch.last).ties()) > 1:
            ctx.log.warning(
                f"Several rows have {spec.cursor!r} = {stretch.last}, and one that gets that value later would "
                "never reach the file. Choose a unique cursor, or 'time_column' with a window"
            )
        if position and stretch:
            position.save(stretch)
    return {"rows": meter.rows, "file": target.shown}


def _read(source: RowSource, span: Span | None, columns: Any, meter: _Meter, *, unparsed: bool = False) -> Any:
    reader = source.database if isinstance(source, Source) else None
    if unparsed and isinstance(source, Source) and isinstance(reader, Postgres):
        batches: Any = reader.blocks(source.select(span), columns)
    else:
        batches = source.batches(span, columns)
    with closing(batches):
        yield from meter.measured(batches)


def _to_table(to: str, spec: CopySpec, ctx: Context) -> dict[str, Any]:
    name = fill(spec.table, ctx)
    # In this order the reader closes before the commit, which it could otherwise block.
    with connections.writing(connections.resolve_url(to, ctx), ctx) as connection, ExitStack() as stack:
        writer = database(connection, ctx)
        stack.enter_context(writer.writing(tables.split_name(name)[1]))
        undo = stack.enter_context(ExitStack())
        source = stack.enter_context(_open_source(spec, ctx, connection))
        _log_warnings(source, ctx)
        position = _position(source, spec, ctx)
        stretch = position.next_range(lambda: _table_state(writer, name, source, spec)) if position else None
        if (table := _prepare_table(writer, name, source, spec, undo)) is None:
            ctx.log.info(f"The table {name} will be created once there are rows to show its types")
            return {"rows": 0}
        target = TableTarget(writer, table, source, spec, ctx)
        if target.gained and spec.new_columns == "ignore":
            ctx.log.info(f"Left out {', '.join(each.name for each in target.gained)}, which {target.label} lacks")
        span = _with_late_ties(stretch, source, target, spec) or _bounds(spec, ctx, converting=target.converts_times)
        is_idle = isinstance(span, CursorRange) and span.last == span.after and not span.includes_first
        rows = 0 if is_idle else _write(source, target, span, ctx)
        if position and stretch:
            position.save(stretch)
    return {"rows": rows}


def _prepare_table(
    writer: Database, name: str, source: RowSource, spec: CopySpec, undo: ExitStack
) -> sa.TableClause | None:
    """Find or create the target, and add the columns that it is to gain."""
    writer.check_name("table", tables.split_name(name)[1])
    if (table := tables.find_table(writer.connection, name)) is not None:
        if spec.new_columns == "add":
            add_columns(writer, table, source)
        return table
    if not create_table(writer, name, source, spec.key):
        return None
    writer.ctx.log.info(f"Created the table {name}")
    _warn_of_earlier_windows(source, spec, writer.ctx)
    created = tables.table_clause(*tables.split_name(name), ())

    def drop_on_failure(failure: object, *_: object) -> None:
        if failure:
            with suppress(sa.exc.SQLAlchemyError):
                writer.run(f"DROP TABLE {writer.name_of(created)}")

    if writer.system == "mysql" and not writer.ctx.atomic:  # there no rollback takes a table back
        undo.push(drop_on_failure)
    return created


def _warn_of_earlier_windows(source: RowSource, spec: CopySpec, ctx: Context) -> None:
    """Warn that a table which is created after the task's first run lacks the earlier windows."""
    is_later_run = ctx.previous_result is not None and ctx.item is None and not varies_by_run(spec.table, ctx)
    if is_later_run and spec.time_column and ctx.window and isinstance(source, Source):
        earlier = Bounds.of(datetime(1971, 1, 1, tzinfo=UTC), ctx.window.start, ctx.timezone)
        if source.has_rows(earlier):
            ctx.log.warning("The new table lacks the earlier windows. To read them, rewind with 'duly watermark'")


def _with_late_ties(span: CursorRange | None, source: RowSource, target: TableTarget, spec: CopySpec) -> Span | None:
    """Read the position's own value again if more rows have it now, as happens to a cursor that is a time."""
    if span is None or span.after is None or (given := source.count(span.ties())) < 2:
        return span
    if given <= (taken := target.count(span.ties())):
        return span
    if spec.write == "append" and taken:
        raise ActionFailed(
            f"{source.label} has more rows with {spec.cursor!r} = {span.after} than were copied, "
            "and 'append' cannot identify the new ones. Use 'write: replace' or 'upsert', or a unique cursor",
            "sql",
        )
    return replace(span, includes_first=spec.write != "append")


def _write(source: RowSource, target: TableTarget, span: Span | None, ctx: Context) -> int:
    meter = _Meter(source.label, ctx)
    with ExitStack() as stack:
        stack.enter_context(meter.writing())
        read = stack.enter_context(
            closing(_read(source, span, target.source_columns, meter, unparsed=target.takes_blocks))
        )
        batches = target.converted(read)
        # One connection cannot read and write at once.
        if target.reads_first or (isinstance(source, Source) and source.connection is target.database.connection):
            again = stack.enter_context(_spooled(batches))
            target.verify(again)
            batches = again()
        taken = target.write(batches, span)
    if taken is not None and taken < meter.rows:
        raise rows_not_written(target.label, taken, meter.rows)
    return meter.rows


def preview(spec: CopySpec, ctx: Context) -> list[str]:
    _check_items_stay_apart(spec, ctx)
    bounds = _bounds(spec, ctx)
    with connections.translate_errors(spec.describe()), atomic_write.translate_errors(), ExitStack() as stack:
        source = stack.enter_context(_open_source(spec, ctx))
        target = None if spec.to else stack.enter_context(closing(FileTarget(spec, source, ctx)))
        reader, name = _existing_database(spec, ctx, stack), fill(spec.table, ctx) if spec.to else ""

        def state() -> TargetState:
            return target.state() if target else _table_state(reader, name, source, spec) if reader else "missing"

        position = _position(source, spec, ctx)
        span = position.next_range(state) if position else bounds
        lines = [f"read {plural(source.count(span), 'row')} from {source.label}", *_warnings(source, ctx)]
        if target:
            others = [f"take the window's rows out of {path}" for path in target.others_overlapping(span)]
            return [*lines, f"write {target.shown}", *others]
        if reader and (table := tables.find_table(reader.connection, name)) is not None:
            return [*lines, *_preview_table(TableTarget(reader, table, source, spec, ctx), span, spec)]
        return [*lines, f"create {shown_connection(spec.to or '')}.{name}"]


def _existing_database(spec: CopySpec, ctx: Context, stack: ExitStack) -> Database | None:
    if not spec.to or connections.is_absent_file(url := connections.resolve_url(spec.to, ctx)):
        return None
    return database(stack.enter_context(connections.reading(url, ctx)), ctx)


def _preview_table(target: TableTarget, span: Span | None, spec: CopySpec) -> list[str]:
    lines = [f"{spec.new_columns} the column {column.name!r}" for column in target.gained]
    if spec.write != "replace":
        return [*lines, f"{spec.write} to {target.label}"]
    for key in target.replaced(span).check_cascades():
        lines.append(f"fail if a foreign key would cascade the delete to {key.table.name}")
    return [*lines, f"replace {plural(target.count(span), 'row')} in {target.label}"]
