"""Rows as CSV and JSON Lines."""

import csv
import json
import re
import sys
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO

from duly.actions.data.errors import ActionFailed
from duly.actions.data.source import Rows
from duly.actions.data.values import as_json, as_text

Keep = Callable[[Any], bool]
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"-\d+(\.\d+)?")


def _cell(value: Any) -> Any:
    if value is None or type(value) in (int, float, Decimal):
        return value
    text = as_text(value)
    return "'" + text if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


class CsvRows:
    def __init__(self, output: TextIO, names: Sequence[str]) -> None:
        self._writer = csv.writer(output)
        self._header = [_cell(name) for name in names]
        self._writer.writerow(self._header)

    def write(self, rows: Rows) -> None:
        self._writer.writerows(map(_cell, row) for row in rows)

    def carry_over(self, path: Path, time_place: int, keep: Keep) -> int:
        """Write the rows of an earlier file whose time is to be kept, and count them."""
        csv.field_size_limit(sys.maxsize)
        kept = 0
        with path.open(newline="", encoding="utf-8-sig") as lines:
            rows = filter(None, csv.reader(lines))
            if (header := next(rows, self._header)) != self._header:
                found = f"{path} has the columns {header}, and the source has {self._header}"
                raise ActionFailed(f"{found}. Move the file away, or write to another", "files")
            for row in rows:
                if len(row) <= time_place or keep(row[time_place]):
                    self._writer.writerow(row)
                    kept += 1
        return kept


class JsonRows:
    def __init__(self, output: TextIO, names: Sequence[str]) -> None:
        self._output, self._names = output, names

    def write(self, rows: Rows) -> None:
        for row in rows:
            record = dict(zip(self._names, map(as_json, row), strict=True))
            self._output.write(json.dumps(record, ensure_ascii=False) + "\n")

    def carry_over(self, path: Path, time_place: int, keep: Keep) -> int:
        kept = 0
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    is_kept = not line.isspace() and keep(json.loads(line).get(self._names[time_place]))
                except (ValueError, AttributeError):
                    raise ActionFailed(
                        f"{path}:{number} is not a JSON object. Mend or move the file", "files"
                    ) from None
                if is_kept:
                    self._output.write(line.rstrip("\n") + "\n")
                    kept += 1
        return kept
