"""Writes the rows of a `copy` to files.

After a rewind, windows fall differently and so do the files' names. A hidden index therefore holds the span of
each file, and `replace` takes the window's rows out of every file that it overlaps.
"""

import json
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path, PurePosixPath

from duly.execution.actions import atomic_write
from duly.execution.actions.copy.files.base import File, Writer
from duly.execution.actions.copy.files.csv_writer import CsvWriter
from duly.execution.actions.copy.files.jsonl import JsonWriter
from duly.execution.actions.copy.files.remote import storage_of
from duly.execution.actions.copy.files.storage import require
from duly.execution.actions.copy.position import TargetState
from duly.execution.actions.copy.source import RowSource, Span
from duly.execution.actions.copy.timestamps import Bounds
from duly.execution.actions.copy.values.types import Batch, Column
from duly.execution.actions.templating import PLACEHOLDER, fill_name, per_run_values
from duly.execution.context import Context
from duly.model.actions.copy import CopySpec, file_format
from duly.timing.instants import to_micros

Read = Callable[[Sequence[Column], bool], Generator[Batch]]
"""Reads those columns, and leaves PostgreSQL's rows unparsed if asked to."""


def _writer_class(name: str) -> type[Writer]:
    kind = file_format(name)
    if kind != "parquet":
        return CsvWriter if kind == "csv" else JsonWriter
    require("pyarrow", "files", "writing Parquet")
    from duly.execution.actions.copy.files.parquet import ParquetWriter

    return ParquetWriter


def _nothing(*_: object) -> Generator[Batch]:
    yield from ()


class FileTarget:
    """The file that a run writes, and the earlier files of its series."""

    def __init__(self, spec: CopySpec, source: RowSource, ctx: Context) -> None:
        self._spec, self._source, self._ctx = spec, source, ctx
        template = spec.file or ""
        self._writer = _writer_class(template)
        self._storage = storage = storage_of(fill_name(template, ctx), ctx)
        self._path = storage.path(fill_name(template, ctx))
        self.shown = storage.shown(self._path)
        self._appends = spec.write == "append"
        # The name with NUL for what differs between runs: it stands for the whole series of files.
        per_run = per_run_values(ctx)
        pattern = PLACEHOLDER.sub(lambda found: "\0" if found[1] in per_run else found[0], template)
        series = str(storage.path(fill_name(pattern, ctx)))
        self._folder = PurePosixPath(series.partition("\0")[0] + "_").parent
        digest = atomic_write.digest(str(PurePosixPath(series).relative_to(self._folder)))
        self._index = self._folder / f"{atomic_write.PREFIX}windows-{digest}.json" if "\0" in series else None

    def close(self) -> None:
        self._storage.close()

    def state(self) -> TargetState:
        return "filled" if self._storage.exists(self._path) else "missing"

    def _spans(self) -> dict[str, list[int]]:
        if not (self._index and self._storage.exists(self._index)):
            return {}
        spans = json.loads(self._storage.fetch(self._index).read_bytes())
        is_local = self._storage.is_local  # a server is not asked about every file on every run
        return {name: span for name, span in spans.items() if not is_local or self._storage.exists(self._folder / name)}

    def _overlapping(self, span: Span | None) -> list[PurePosixPath]:
        if not isinstance(span, Bounds) or self._appends:
            return []
        start, end = to_micros(span.start), to_micros(span.end)
        paths = [self._folder / name for name, (first, last) in self._spans().items() if first < end and start < last]
        return [path for path in paths if path != self._path and self._storage.exists(path)]

    def others_overlapping(self, span: Span | None) -> list[str]:
        return [self._storage.shown(path) for path in self._overlapping(span)]

    def _record_span(self, bounds: Bounds) -> None:
        if self._index:
            with self._storage.replacing(self._index) as temp:
                spans, name = self._spans(), str(self._path.relative_to(self._folder))
                edges = [*spans.get(name, ()), to_micros(bounds.start), to_micros(bounds.end)]
                temp.write_text(json.dumps({**spans, name: [min(edges), max(edges)]}))

    def write(self, read: Read, span: Span | None) -> None:
        """Write the rows. No file changes until every temporary file is complete."""
        storage, emptied = self._storage, []
        with storage.locked(self._folder):
            with ExitStack() as temps:
                for path in self._overlapping(span):
                    if not self._write_temp(path, temps.enter_context(storage.replacing(path)), span, _nothing):
                        emptied.append(path)
                self._write_temp(self._path, temps.enter_context(storage.replacing(self._path)), span, read)
                if isinstance(span, Bounds):
                    self._record_span(span)
            for path in emptied:
                storage.remove(path)

    def _write_temp(self, path: PurePosixPath, temp: Path, span: Span | None, read: Read) -> int:
        """Write the new contents of `path` to `temp`. Returns how many rows were kept from the old file."""

        def keep(value: object) -> bool:
            return self._appends or not (span and span.holds(value))

        storage, has_rows_to_keep = self._storage, span or self._appends
        old = File(storage.fetch(path), storage.shown(path)) if has_rows_to_keep and storage.exists(path) else None
        with closing(self._writer(temp, old, self._source, self._spec, self._ctx)) as writer:
            kept = writer.carry_over(old, keep) if old else 0
            with closing(read(writer.columns, writer.takes_blocks)) as batches:
                writer.write(batches)
        return kept
