"""The rows that a `copy` reads from files."""

import glob
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cached_property
from pathlib import PurePosixPath

from duly.execution.actions.copy import tables
from duly.execution.actions.copy.files.base import File, Reader
from duly.execution.actions.copy.files.infer import Inference
from duly.execution.actions.copy.files.jsonl import JsonReader
from duly.execution.actions.copy.files.remote import storage_of
from duly.execution.actions.copy.files.storage import Storage, require
from duly.execution.actions.copy.source import RowSource, Span
from duly.execution.actions.copy.timestamps import parse_time
from duly.execution.actions.copy.values import times
from duly.execution.actions.copy.values.types import Batch, Column, Loss, System, ValueType
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.templating import PLACEHOLDER, fill, fill_name, name_part
from duly.execution.context import Context
from duly.model.actions.copy import CopySpec, file_format
from duly.text import plural


def _filled(template: str, ctx: Context) -> tuple[str, str]:
    """Return the name, and the same as a pattern in which only the task's own wildcards count."""
    # A value at the start may be a whole path, as the item of a file trigger is. Any other stays within its folder.
    start = found[0] if (found := PLACEHOLDER.match(template)) and not found[2] else ""
    head, rest = fill(start, ctx), template[len(start) :]
    return head + fill_name(rest, ctx), glob.escape(head) + fill_name(
        rest, ctx, lambda text: glob.escape(name_part(text))
    )


def _stamp(file: File) -> tuple[int, int]:
    found = file.local.stat()
    return found.st_size, found.st_mtime_ns


class FileSource(RowSource):
    """One file, or all that a glob matches, in the order of their names."""

    def __init__(self, spec: CopySpec, ctx: Context, stack: ExitStack) -> None:
        self._spec, self._ctx = spec, ctx
        name, pattern = _filled(spec.from_file or "", ctx)
        storage = stack.enter_context(closing(storage_of(name, ctx)))
        path = storage.path(name)
        self.label = storage.shown(path)
        paths = [path] if storage.exists(path) else storage.matching(pattern)
        if not paths:
            raise ActionFailed(f"there is no file {self.label}", "files")
        self._stamps: dict[File, tuple[int, int]] = {}
        self._readers = [self._open(storage, each) for each in paths]
        self.columns = self._all_columns()
        if not self.columns:
            raise ActionFailed(f"{self.label} is empty, so it names no columns", "files")
        self.check_columns(spec)
        self.time_kind = "mixed" if self.ordering else None

    def _open(self, storage: Storage, path: PurePosixPath) -> Reader:
        if (kind := file_format(path.name)) is None:
            raise ActionFailed(f"{storage.shown(path)} must end in .csv, .jsonl or .parquet to be read", "files")
        file = File(storage.fetch(path), storage.shown(path))
        self._stamps[file] = _stamp(file)
        if kind == "jsonl":
            return JsonReader(file)
        require("pyarrow", "files", f"reading {file.shown}")
        if kind == "csv":
            from duly.execution.actions.copy.files.csv_reader import CsvReader

            return CsvReader(file, self._spec.csv, self._ctx)
        from duly.execution.actions.copy.files.parquet import ParquetReader

        return ParquetReader(file)

    def _all_columns(self) -> list[Column]:
        """Join the files' columns by name. They must agree, but for the keys that JSON may leave out."""
        columns: dict[str, Column] = {}
        first = self._readers[0]
        for reader in self._readers:
            if type(reader) is not type(first):
                both = f"{first.file.shown} and {reader.file.shown} have different formats"
                raise ActionFailed(f"{both}. Narrow the pattern", "files")
            if len({each.name for each in reader.columns}) < len(reader.columns):
                raise ActionFailed(
                    f"{reader.file.shown} has two columns of one name. Give them different names", "files"
                )
            names = list(columns)
            for column in reader.columns:
                name = tables.pick(column.name, names) or column.name
                columns[name] = self._joined(columns[name], column, reader) if name in columns else column
        for reader in self._readers:
            lacking = [name for name in columns if not self._own_name(reader, name)]
            if lacking and self._spec.new_columns == "fail" and not isinstance(reader, JsonReader):
                fix = "Load them separately, or give 'new_columns', which fills it with NULL"
                raise ActionFailed(f"{reader.file.shown} lacks {lacking[0]!r}, which another file has. {fix}", "files")
        return list(columns.values())

    def _joined(self, known: Column, column: Column, reader: Reader) -> Column:
        if known.notation and column.notation and known.notation != column.notation:
            marks = {known.notation.decimal, column.notation.decimal}
            mark = marks.pop() if len(marks) == 1 else None
            return replace(known, notation=replace(known.notation, decimal=mark, grouped=False))
        if known.type.name == "null":
            return replace(column, name=known.name)
        if known.type != column.type and column.type.name != "null":
            found = f"column {column.name!r} is {column.type} in {reader.file.shown}, and {known.type} in another file"
            raise ActionFailed(f"{found}. Load them apart", "files")
        return known

    def _own_name(self, reader: Reader, name: str) -> str | None:
        return tables.pick(name, [column.name for column in reader.columns])

    def _all_batches(self, columns: Sequence[Column]) -> Iterator[Batch]:
        for reader in filter(lambda each: each.columns, self._readers):
            names = [self._own_name(reader, column.name) for column in columns]
            for batch in reader.batches([name or reader.columns[0].name for name in names]):
                batch.columns = [
                    values if name else [None] * len(values) for name, values in zip(names, batch.columns, strict=True)
                ]
                yield batch
            if _stamp(reader.file) != self._stamps[reader.file]:
                raise ActionFailed(f"{reader.file.shown} changed while it was read. Retry once it is complete", "files")

    @cached_property
    def _inferences(self) -> dict[str, Inference]:
        found = {column.name: Inference(column) for column in self.columns}
        for batch in self._all_batches(self.columns):
            for inference, values in zip(found.values(), batch.columns, strict=True):
                inference.see(values)
        for name, inference in found.items():
            if odd := inference.odd_text:
                self._ctx.log.warning(f"Column {name!r} of {self.label} is kept as text, since it holds {odd[:60]!r}")
            elif code := inference.code:
                self._ctx.log.warning(
                    f"Column {name!r} of {self.label} is kept as text, since {code!r} may be an address or a code. "
                    "If it is a number, give csv's 'decimal', or create the table yourself"
                )
        return found

    def new_type(self, column: Column, system: System) -> ValueType:
        if column.type.system == "parquet":
            return column.type
        inference = self._inferences[column.name]
        if inference.doubt:
            value, loss = inference.doubt
            raise ActionFailed(f"column {column.name!r} of {self.label} holds {value!r}: {loss}. {loss.fix}", "files")
        found = inference.type_in(system)
        return (
            ValueType("text", found.system) if found.kind == "any" and column.notation and system == "sqlite" else found
        )

    def count(self, span: Span | None) -> int:
        return sum(map(len, self._selected(span, self.columns[:1], warns=False)))

    def batches(self, span: Span | None, columns: Sequence[Column]) -> Generator[Batch]:
        yield from self._selected(span, columns, warns=True)
        for reader in self._readers:
            if reader.empty_rows:
                self._ctx.log.info(f"Skipped {plural(reader.empty_rows, 'empty row')} of {reader.file.shown}")

    def _selected(self, span: Span | None, columns: Sequence[Column], *, warns: bool) -> Iterator[Batch]:
        if not (span and self.ordering):
            yield from self._all_batches(columns)
            return
        timeless = 0
        for batch in self._all_batches([*columns, self.ordering]):
            written = batch.columns.pop()
            stamps = [self._time(value, batch, index) for index, value in enumerate(written)]
            if self.ordering in columns:  # a target that keeps text must find the window's rows again
                batch.columns[columns.index(self.ordering)] = [
                    str(stamp) if stamp and not parse_time(value) else value
                    for value, stamp in zip(written, stamps, strict=True)
                ]
            timeless += stamps.count(None)
            if chosen := [index for index, stamp in enumerate(stamps) if span.holds(stamp)]:
                yield batch.only(chosen)
        if timeless and warns:
            rows = f"{plural(timeless, 'row')} of {self.label} {'has' if timeless == 1 else 'have'} NULL"
            self._ctx.log.warning(
                f"{rows} in {self.ordering.name!r}. No window holds such rows, so they are never copied"
            )

    def _time(self, value: object, batch: Batch, index: int) -> object:
        assert self.ordering
        if value is None or value == "":
            return None
        try:
            at, fraction = times.parse(str(value), self.ordering.notation)
        except Loss as loss:
            if seconds := parse_time(value):
                return seconds
            place = f"{batch.file}, row {batch.row_numbers[index]}"
            raise ActionFailed(
                f"{place}: {self.ordering.name!r} holds {value!r}: {loss}. {loss.fix}", "files"
            ) from None
        return at.replace(microsecond=int(fraction[:6].ljust(6, "0")))
