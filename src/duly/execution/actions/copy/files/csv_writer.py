"""Writes CSV. NULL is an empty cell, and empty text is a pair of quotes, which the csv module cannot distinguish."""

import csv
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, TextIO

from duly.execution.actions.copy.files.base import File, Keep, Writer
from duly.execution.actions.copy.source import RowSource
from duly.execution.actions.copy.values import spelling
from duly.execution.actions.copy.values.convert import Converter, convert_batch
from duly.execution.actions.copy.values.rules import Rule
from duly.execution.actions.copy.values.types import NUMBERS, Batch, Loss, ValueType
from duly.execution.actions.errors import ActionFailed
from duly.execution.context import Context
from duly.model.actions.copy import CopySpec
from duly.text import plural

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"-\d+([.,]\d+)?")
_ADVICE = "Move the file, or write to another"


class CsvWriter(Writer):
    def __init__(self, temp: Path, old: File | None, source: RowSource, spec: CopySpec, ctx: Context) -> None:
        super().__init__(temp, old, source, spec, ctx)
        self._options, self._escaped = spec.csv, 0
        self._delimiter = spec.csv.delimiter or (";" if spec.csv.decimal == "," else ",")
        self._needs_quotes = re.compile(f'[{re.escape(self._delimiter)}"\r\n]').search
        self._old_width = 0
        if old:
            with old.text(spec.csv.encoding, _ADVICE) as lines:
                if header := next(self._records(lines), None):
                    self._old_width = len(header[0])
                    self.match_columns(old, header[0], self._as_text)
        try:
            names = [self._cell(self._as_text(column.name)) for column in self.columns]
        except Loss as loss:
            raise ActionFailed(f"the header cannot be written: {loss}. {loss.fix}", "files") from None
        self._escaped = 0
        self._output = temp.open("w", newline="", encoding=spec.csv.encoding)
        self._output.write(self._delimiter.join(names) + "\r\n")

    def close(self) -> None:
        self._output.close()

    def _records(self, lines: TextIO) -> Iterator[tuple[list[str], str]]:
        """Yield each row's cells, and the row as it is written."""
        csv.field_size_limit(sys.maxsize)
        taken: list[str] = []

        def remembered() -> Iterator[str]:
            for line in lines:
                taken.append(line)
                yield line

        for cells in csv.reader(remembered(), delimiter=self._delimiter):
            if cells:
                yield cells, "".join(taken).rstrip("\r\n")
            taken.clear()

    def carry_over(self, old: File, keep: Keep) -> int:
        kept, index = 0, self.ordering_index
        ending = self._delimiter * (len(self.columns) - self._old_width) + "\r\n"
        with old.text(self._options.encoding, _ADVICE) as lines:
            records = self._records(lines)
            next(records, None)
            for cells, written in records:
                if len(cells) <= index or keep(cells[index].replace(",", ".")):
                    self._output.write(written + ending)
                    kept += 1
        return kept

    def _as_text(self, text: str) -> str:
        if self._options.escape_formulas and _FORMULA.match(text) and not _NUMBER.fullmatch(text):
            self._escaped += 1
            return "'" + text
        return text

    def _cell(self, text: str) -> str:
        cell = '"' + text.replace('"', '""') + '"' if not text or self._needs_quotes(text) else text
        if not cell.isascii():
            encoding = self._options.encoding
            try:
                cell.encode(encoding)
            except UnicodeEncodeError as error:
                nearest = cell.encode(encoding, "replace").decode(encoding)
                raise Loss(f"{encoding} has no {cell[error.start]!r}", nearest, fix="Choose another encoding") from None
        return cell

    def _rule(self, source: ValueType) -> Rule:
        spell = spelling.as_text(source, self.ctx.timezone, "T") or str
        if source.kind == "decimal":
            spell = lambda text: str(Decimal(text))  # noqa: E731
        elif source.kind == "interval":
            spell = spelling.seconds_or_text
        elif source.kind in ("text", "other"):
            spell = self._as_text
        if source.kind in NUMBERS and self._options.decimal == ",":
            return Rule(lambda text: self._cell(spell(text).replace(".", ",")))
        return Rule(lambda text: self._cell(spell(text)))

    def write(self, batches: Iterator[Batch]) -> None:
        choose, cell = cache(self._rule), ValueType("any", "csv")
        converters = [
            Converter(each, replace(each, type=cell, fills_null=False), self.spec, self.ctx, choose)
            for each in self.columns
        ]
        for batch in batches:
            columns: Any = convert_batch(batch, converters).columns
            if len(columns) == 1:
                columns = [
                    [value or self._lone_null(converters[0], batch, index) for index, value in enumerate(columns[0])]
                ]
            rows = zip(*([value or "" for value in values] for values in columns), strict=True)
            self._output.write("\r\n".join(map(self._delimiter.join, rows)) + "\r\n")
        for converter in converters:
            converter.report()
        if self._escaped:
            self.ctx.log.warning(
                f"Put a ' before {plural(self._escaped, 'value')} that a spreadsheet would run as a formula. "
                "For a file that programs read, give csv: {escape_formulas: false}"
            )

    def _lone_null(self, converter: Converter, batch: Batch, index: int) -> str:
        """Spell NULL in a file of one column, where an empty cell would be an empty line, which readers skip."""
        if converter.source.type.kind == "text":
            loss = Loss("in a file of one column it looks like empty text", "", fix="Add a column")
            converter.lose(loss, None, batch, index)
        return '""'
