"""Reads and writes CSV as spreadsheets do, and guards against formula injection."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date
from itertools import islice
from typing import Any

from duly.formats import limits
from duly.formats.document import Unreadable

_FORMULA = "[=+\\-@＝＋－＠]"
# Leading apostrophes count too, so that the one which we add can be distinguished from the text's own.
_STARTS_FORMULA = re.compile(rf"'*+(?:[\t\r]|\s*+{_FORMULA})")
# A spreadsheet that expects semicolons or tabs starts a new cell after each, whatever our quotes say.
HIDDEN_FORMULA = re.compile(rf'[;\t\r\n](?=[ "]*+{_FORMULA})')
_SEPARATORS = ",;\t|"
_MAX_TITLE_ROWS = 50

Row = tuple[int, list[str]]


def write_rows_csv(columns: Sequence[str], rows: Iterable[Sequence[Any] | Mapping[str, Any]]) -> str:
    """Return CSV with a byte-order mark and CRLF line ends. Save it as UTF-8, with no newline translation."""
    out = io.StringIO()
    out.write("\ufeff")  # without it Excel reads the machine's code page
    writer = csv.writer(out)
    writer.writerow(map(_cell, columns))
    for row in rows:
        writer.writerow(map(_cell, map(row.get, columns) if isinstance(row, Mapping) else row))
    return out.getvalue()


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int | float):
        return str(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, dict | list | tuple):
        return HIDDEN_FORMULA.sub(r"\\u003b", json.dumps(value, ensure_ascii=False, default=str))
    text = HIDDEN_FORMULA.sub(r"\g<0>'", str(value))
    return f"'{text}" if _STARTS_FORMULA.match(text) else text


def cell_text(cell: str) -> str:
    """Strip a cell of stray spaces, and of the apostrophe that kept it from being a formula."""
    text = cell.replace("\r\n", "\n").strip(" \t\xa0")
    return text[1:] if text.startswith("'") and _STARTS_FORMULA.match(text, 1) else text


def read_table(text: str, score: Callable[[list[str]], int]) -> Iterator[Row] | None:
    """Return the header and the non-blank rows below it. The header is the row that scores highest, above zero."""
    if max(map(text.count, _SEPARATORS)) + text.count("\n") > 4 * limits.MAX_VALUES:
        raise Unreadable(limits.TOO_MANY_VALUES)
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_BYTES))
    start = text[:100_000]
    best, found = 0, None
    for separator in _SEPARATORS:
        with suppress(Unreadable):
            for line, cells in islice(_rows(start, separator, 1, strict=False), _MAX_TITLE_ROWS):
                if (points := score(cells)) > best:
                    best, found = points, (separator, line)
    return _rows(text, *found, strict=True) if found else None


def _rows(text: str, separator: str, first_line: int, *, strict: bool) -> Iterator[Row]:
    lines = islice(io.StringIO(text, newline=""), first_line - 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error:
        message = 'a cell that starts with a quote must end with one. Within it, write each quote twice ("")'
        raise Unreadable(message, line) from None
