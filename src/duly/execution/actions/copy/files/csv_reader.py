"""Reads CSV with pyarrow. Every cell is read as text: only its target says what it must be."""

import io
import itertools
import uuid
from collections.abc import Iterator, Sequence
from typing import Any, TextIO

import pyarrow as pa
from pyarrow import csv

from duly.execution.actions.copy.files.base import MAX_ROW, File, Reader
from duly.execution.actions.copy.files.csv_layout import check_quotes, find_layout
from duly.execution.actions.copy.values.types import Batch, Column, ValueType
from duly.execution.actions.errors import ActionFailed
from duly.execution.context import Context
from duly.model.actions.copy import CsvOptions
from duly.text import plural

_CHUNK = 256 * 1024
_HEAD_LINES = 500
_ADVICE = "Give its encoding, such as csv: {encoding: cp1252} or csv: {encoding: utf-16}"


class CsvReader(Reader):
    def __init__(self, file: File, options: CsvOptions, ctx: Context) -> None:
        self.file, self._encoding = file, options.encoding
        with file.text(self._encoding, _ADVICE) as text:
            head = [text.readline(MAX_ROW) for _ in range(options.skip_rows or 0)]
            size = 0
            while size < 4 * _CHUNK and len(head) < _HEAD_LINES + (options.skip_rows or 0):
                head.append(text.readline(MAX_ROW))
                size += len(head[-1])
        self._layout = layout = find_layout(head, file.shown, options)
        if layout.title:
            ctx.log.info(f"Skipped the title of {file.shown}: {layout.title[:200]!r}")
        named = zip(layout.names, layout.notations, strict=True)
        self.columns = [Column(name, ValueType("text", "csv"), notation=notation) for name, notation in named if name]
        self._places = [str(place) for place in range(len(layout.names))]
        # pyarrow takes a quote that is never closed to the end. So a row is added, which must come back as a row.
        self._marker = uuid.uuid4().hex

    def batches(self, names: Sequence[str]) -> Iterator[Batch]:
        self.empty_rows, first = 0, self._layout.lines + 1
        with self.file.text(self._encoding, _ADVICE) as text:
            for _ in itertools.islice(text, self._layout.lines):
                pass
            while chunk := _whole_lines(text, _CHUNK):
                while (parsed := self._parse(chunk, first)) is None:
                    if len(chunk) > MAX_ROW or not (more := _whole_lines(text, len(chunk))):
                        reason = f"a quote is never closed, or a row is over {MAX_ROW // 2**20} MB"
                        raise ActionFailed(f"{self.file.shown}, from row {first} on: {reason}", "files")
                    chunk += more
                if '"' in chunk:
                    check_quotes(io.StringIO(chunk, newline=""), self._layout.delimiter, self.file.shown, first)
                table, blank_lines = parsed
                if batch := self._batch(table, names, range(first, first + len(table))):
                    yield batch
                first += len(table) + blank_lines

    def _parse(self, chunk: str, first: int) -> tuple[Any, int] | None:
        """Parse whole lines, and count those of spaces alone. Returns None if they end within quotes."""
        delimiter, width = self._layout.delimiter, len(self._places)
        ending = "" if chunk.endswith(("\n", "\r")) else "\n"
        data = f"{chunk}{ending}{self._marker}{delimiter * (width - 1)}\n".encode()
        invalid: list[Any] = []

        def skip(row: Any) -> str:
            invalid.append(row)
            return "skip"

        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=self._places, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=skip
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(self._places, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        for row in invalid:
            if self._marker not in row.text and row.text.strip(f" \t{delimiter}"):
                raise ActionFailed(
                    f"{self.file.shown}, row {first + row.number - 1}: it has {plural(row.actual_columns, 'cell')}, "
                    f"and the header has {width}: {row.text[:100]!r}. Correct or remove it, and put quotes around a "
                    f"cell that holds {delimiter!r}",
                    "files",
                )
        is_whole = len(table) and table[0][-1].as_py() == self._marker
        return (table.slice(0, len(table) - 1), len(invalid)) if is_whole else None

    def _batch(self, table: Any, names: Sequence[str], numbers: range) -> Batch:
        for place, name in enumerate(self._layout.names):
            if not name and any(found := table[place].to_pylist()):
                value = next(filter(None, found))
                message = f"column {place + 1} of {self.file.shown} has no name, and holds {value[:60]!r}"
                raise ActionFailed(f"{message}. Name it in the header", "files")
        batch = Batch([self._cells(table, name) for name in names], self.file.shown, numbers)
        if not all(column.null_count for column in table.columns):
            return batch
        rows = zip(*(column.is_valid().to_pylist() for column in table.columns), strict=True)
        filled = [index for index, row in enumerate(rows) if any(row)]
        self.empty_rows += len(batch) - len(filled)
        return batch.only(filled)

    def _cells(self, table: Any, name: str) -> list[str | None]:
        """Return a column's cells, without the space that was typed after each delimiter."""
        place = self._layout.names.index(name)
        cells: list[str | None] = table[place].to_pylist()
        if self._layout.is_spaced and place > 0:
            return [cell and (cell.removeprefix(" ") or None) for cell in cells]
        return cells


def _whole_lines(text: TextIO, size: int) -> str:
    """Read about that much, up to a line end that is likely to lie outside quotes."""
    parts = [text.read(size), text.readline(MAX_ROW)]
    quotes = sum(part.count('"') for part in parts)
    while quotes % 2 and len(parts) < 1000 and (line := text.readline(MAX_ROW)):
        parts.append(line)
        quotes += line.count('"')
    if any(len(part) >= MAX_ROW for part in parts[1:]):
        raise ActionFailed(f"a row of the file is over {MAX_ROW // 2**20} MB", "files")
    return "".join(parts)
