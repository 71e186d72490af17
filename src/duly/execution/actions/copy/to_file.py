"""Writes the rows of a `copy` to CSV or JSON Lines files.

After a rewind, windows fall differently and so do the files' names. A hidden index therefore holds the span of
each file, and `replace` takes the window's rows out of every file that it overlaps.
"""

import csv
import json
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO

from duly.execution.actions import atomic_write
from duly.execution.actions.copy.source import Rows, Source
from duly.execution.actions.copy.timestamps import Bounds
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.templating import PER_RUN_VALUES, PLACEHOLDER, as_json, as_text, fill_name, local_path
from duly.execution.context import Context
from duly.model.actions.copy import CopySpec
from duly.timing.instants import to_micros

Keep = Callable[[Any], bool]
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"-\d+(\.\d+)?")


def _cell(value: Any) -> Any:
    if value is None or type(value) in (int, float, Decimal):
        return value
    text = as_text(value)
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


class CsvRows:
    """Writes rows as CSV, with text that a spreadsheet would read as a formula escaped."""

    def __init__(self, output: TextIO, names: Sequence[str]) -> None:
        self._writer = csv.writer(output)
        self._header = [_cell(name) for name in names]
        self._writer.writerow(self._header)

    def write(self, rows: Rows) -> None:
        self._writer.writerows(map(_cell, row) for row in rows)

    def carry_over(self, path: Path, time_index: int, keep: Keep) -> int:
        """Write the rows of an earlier file whose time is to be kept, and count them."""
        csv.field_size_limit(sys.maxsize)
        kept = 0
        with path.open(newline="", encoding="utf-8-sig") as lines:
            rows = filter(None, csv.reader(lines))
            if (header := next(rows, self._header)) != self._header:
                found = f"{path} has the columns {header}, and the source has {self._header}"
                raise ActionFailed(f"{found}. Move the file away, or write to another", "files")
            for row in rows:
                if len(row) <= time_index or keep(row[time_index]):
                    self._writer.writerow(row)
                    kept += 1
        return kept


class JsonRows:
    """Writes rows as JSON Lines."""

    def __init__(self, output: TextIO, names: Sequence[str]) -> None:
        self._output, self._names = output, names

    def write(self, rows: Rows) -> None:
        for row in rows:
            record = dict(zip(self._names, map(as_json, row), strict=True))
            self._output.write(json.dumps(record, ensure_ascii=False) + "\n")

    def carry_over(self, path: Path, time_index: int, keep: Keep) -> int:
        kept = 0
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    is_kept = not line.isspace() and keep(json.loads(line).get(self._names[time_index]))
                except (ValueError, AttributeError):
                    message = f"{path}:{number} is not a JSON object. Fix or move the file"
                    raise ActionFailed(message, "files") from None
                if is_kept:
                    self._output.write(line.rstrip("\n") + "\n")
                    kept += 1
        return kept


class FileTarget:
    """The file that a run writes, and the earlier files of its series."""

    def __init__(self, spec: CopySpec, source: Source, ctx: Context) -> None:
        template = spec.file or ""
        self.path = local_path(fill_name(template, ctx), ctx)
        self.source_names = [column.name for column in source.columns]
        self._time_index = self.source_names.index(source.time.name) if source.time else 0
        self._appends = spec.write == "append"
        # The name with NUL for what differs between runs: it stands for the whole series of files.
        pattern = PLACEHOLDER.sub(lambda found: "\0" if found[1] in PER_RUN_VALUES else found[0], template)
        series = str(local_path(fill_name(pattern, ctx), ctx))
        self._folder = Path(series.partition("\0")[0] + "_").parent
        digest = atomic_write.digest(str(Path(series).relative_to(self._folder)))
        self._index = self._folder / f"{atomic_write.PREFIX}windows-{digest}.json" if "\0" in series else None

    def _spans(self) -> dict[str, list[int]]:
        spans = json.loads(self._index.read_bytes()) if self._index and self._index.exists() else {}
        return {name: span for name, span in spans.items() if (self._folder / name).is_file()}

    def others_overlapping(self, bounds: Bounds | None) -> list[Path]:
        if not bounds or self._appends:
            return []
        start, end = to_micros(bounds.start), to_micros(bounds.end)
        paths = [self._folder / name for name, (first, last) in self._spans().items() if first < end and start < last]
        return [path for path in paths if path != self.path]

    def _record_span(self, bounds: Bounds) -> None:
        if self._index:
            spans, name = self._spans(), str(self.path.relative_to(self._folder))
            edges = [*spans.get(name, ()), to_micros(bounds.start), to_micros(bounds.end)]
            with atomic_write.replacing(self._index) as temp:
                temp.write_text(json.dumps({**spans, name: [min(edges), max(edges)]}))

    def write(self, batches: Iterable[Rows], bounds: Bounds | None, ctx: Context) -> None:
        """Write the rows. No file changes until every temporary file is complete."""
        with atomic_write.translate_errors(), atomic_write.locked(self._folder):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            emptied = []
            with ExitStack() as temps:
                for path in self.others_overlapping(bounds):
                    if not self._write_temp(path, temps.enter_context(atomic_write.replacing(path)), bounds, ()):
                        emptied.append(path)
                self._write_temp(self.path, temps.enter_context(atomic_write.replacing(self.path)), bounds, batches)
                if bounds:
                    self._record_span(bounds)
            for path in emptied:
                path.unlink()

    def _write_temp(self, path: Path, temp: Path, bounds: Bounds | None, batches: Iterable[Rows]) -> int:
        """Write the new contents of `path` to `temp`. Returns how many rows were kept from the old file."""

        def keep(time: object) -> bool:
            return self._appends or not (bounds and bounds.holds(time))

        kept = 0
        with temp.open("w", newline="", encoding="utf-8") as output:
            rows = (CsvRows if path.suffix.lower() == ".csv" else JsonRows)(output, self.source_names)
            if path.exists():
                shutil.copymode(path, temp)
                try:
                    kept = rows.carry_over(path, self._time_index, keep) if bounds or self._appends else 0
                except UnicodeError:
                    message = f"{path} is not UTF-8 text. Move it away, or write to another"
                    raise ActionFailed(message, "files") from None
            for batch in batches:
                rows.write(batch)
        return kept
