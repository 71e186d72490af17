"""Finds the delimiter, the header and the decimal marks of a CSV file, from its first lines."""

import csv
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from duly.execution.actions.copy.values.numbers import IP_ADDRESS, WITH_MARK, normalized
from duly.execution.actions.copy.values.types import Notation
from duly.execution.actions.errors import ActionFailed
from duly.model.actions.copy import CsvOptions

_DELIMITERS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_VALUE = re.compile(r"[+−-]?\d[\d.,:/ TZ+-]*")


class Layout(NamedTuple):
    delimiter: str
    names: list[str]
    """Empty for a column without one."""
    lines: int
    """How many lines the header and all above it take."""
    notations: list[Notation]
    title: str
    """What is above the header, if that was skipped without being asked for."""
    is_spaced: bool
    """Whether a space follows each delimiter, as people type it."""


class _Row(NamedTuple):
    cells: list[str]
    last_line: int
    filled: int


def _rows(lines: Sequence[str], delimiter: str) -> list[_Row]:
    """Return the rows that hold anything."""
    csv.field_size_limit(sys.maxsize)
    reader = csv.reader(lines, delimiter=delimiter)
    rows = (_Row(cells, reader.line_num, sum(bool(cell.strip()) for cell in cells)) for cells in reader)
    return [row for row in rows if row.filled]


def check_quotes(lines: Iterable[str], delimiter: str, shown: str, first: int) -> None:
    """Refuse a cell such as "x"y, whose quotes a lenient parser would drop. `first` is the first row's number."""
    number = first
    try:
        for _ in csv.reader(lines, delimiter=delimiter, strict=True):
            number += 1
    except csv.Error as error:
        reason = "text follows a cell's closing quote" if "expected after" in str(error) else "a quote is never closed"
        fix = 'Put the whole cell in quotes, and double each quote in it, as in """x""y"'
        raise ActionFailed(f"{shown}, row {number}: {reason}. {fix}", "files") from None


def _width(rows: Sequence[_Row]) -> tuple[int, int]:
    """Return the usual number of cells, and how many rows have it."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts.items(), key=lambda each: (each[1], each[0]), default=(0, 0))


def _delimiter(lines: Sequence[str], shown: str) -> str:
    """Choose the delimiter that splits the most rows alike, among them one that could be a header."""
    scores = {}
    for delimiter in _DELIMITERS:
        rows = _rows(lines, delimiter)
        width, count = _width(rows)
        if rows and len(rows[0].cells) > 1 and width == 1:
            width, count = len(rows[0].cells), 1
        first = next((row for row in rows if len(row.cells) == width), None)
        if width > 1 and first and (first is rows[0] or _is_header(first.cells)):
            scores[delimiter] = (count, width)
    best = [delimiter for delimiter, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise ActionFailed(f"{shown} could be split at {best[0]!r} or at {best[1]!r}. Give csv's 'delimiter'", "files")
    return best[0] if best else ","


def _is_header(cells: Sequence[str]) -> bool:
    names = [cell.strip() for cell in cells if cell.strip()]
    return len(set(names)) == len(names) > 1 and not any(map(_VALUE.fullmatch, names))


def _header_index(rows: Sequence[_Row], shown: str, skipped: int) -> int:
    """Return which row is the header. A row above it is skipped only if it can be nothing but a title."""
    width, _ = _width(rows)

    def is_title(row: _Row) -> bool:
        return row.filled == 1 and bool(row.cells[0].strip()) and max(each.filled for each in rows) > 1

    index = next((index for index, row in enumerate(rows) if len(row.cells) == width and not is_title(row)), 0)
    if index and width > 1:
        header, above = rows[index], rows[index - 1]
        stands_apart = header.last_line > above.last_line + 1
        if _is_header(header.cells) and (stands_apart or (width > 2 and all(map(is_title, rows[:index])))):
            return index
        raise ActionFailed(
            f"{shown}: line {skipped + rows[0].last_line} names fewer or more columns than the rows have. If the "
            f"header is line {skipped + header.last_line}, give csv: {{skip_rows: {skipped + header.last_line - 1}}}."
            " Otherwise check the header and csv's 'delimiter'",
            "files",
        )
    return 0


def _check_header(names: list[str], shown: str, *, is_confirmed: bool) -> None:
    if "\0" in "".join(names):
        raise ActionFailed(f"{shown} has NUL characters in its header. Give csv's 'encoding', such as utf-16", "files")
    values = [name for place, name in enumerate(names) if _VALUE.fullmatch(name) and not (place and len(name) == 4)]
    if values and not is_confirmed:
        fix = "Add a header. If that line is one, give csv's 'skip_rows', such as 0"
        raise ActionFailed(f"{shown} seems to have no header: its first row holds {values[0]!r}. {fix}", "files")
    for name, times in Counter(filter(None, names)).items():
        if times > 1:
            raise ActionFailed(f"{shown} has {times} columns named {name!r}. Give them different names", "files")


def _notations(rows: Sequence[_Row], width: int, delimiter: str, options: CsvOptions) -> list[Notation]:
    if options.decimal:
        return [Notation(options.decimal, True, options.date_format, is_given=True)] * width
    shown: list[dict[str, bool]] = [{} for _ in range(width)]  # by mark, whether thousands are grouped too
    for row in rows:
        for marks, cell in zip(shown, map(normalized, row.cells), strict=False):
            fitting = [mark for mark, pattern in WITH_MARK.items() if pattern.fullmatch(cell)]
            if len(fitting) == 1 and not IP_ADDRESS.fullmatch(cell):
                marks[fitting[0]] = marks.get(fitting[0], False) or ",."[fitting[0] == ","] in cell
    usual = None if delimiter == ";" or any("," in marks for marks in shown) else "."
    found = [next(iter(marks.items())) if len(marks) == 1 else (None if marks else usual, False) for marks in shown]
    return [Notation(mark, grouped, options.date_format) for mark, grouped in found]


def find_layout(lines: Sequence[str], shown: str, options: CsvOptions) -> Layout:
    skipped, delimiter = options.skip_rows or 0, options.delimiter
    if lines and (found := _SEPARATOR_LINE.fullmatch(lines[0])):  # Excel's own way to name it
        skipped, delimiter = max(skipped, 1), delimiter or found[1]
    delimiter = delimiter or _delimiter(lines[skipped:], shown)
    if not (rows := _rows(lines[skipped:], delimiter)):
        raise ActionFailed(f"{shown} has no header: it is empty" + " below 'skip_rows'" * bool(skipped), "files")
    index = _header_index(rows, shown, skipped) if options.skip_rows is None else 0
    names = [cell.strip() for cell in rows[index].cells]
    first = rows[index - 1].last_line if index else 0
    header = lines[skipped + first : skipped + rows[index].last_line]
    check_quotes(header, delimiter, shown, skipped + first + 1)
    _check_header(names, shown, is_confirmed=options.skip_rows is not None)
    title = " ".join(cell for row in rows[:index] for cell in row.cells if cell.strip())
    notations = _notations(rows[index + 1 :], len(names), delimiter, options)
    is_spaced = len(names) > 1 and all(cell.startswith(" ") for cell in rows[index].cells[1:])
    if is_spaced and any(cell.startswith(' "') for row in rows for cell in row.cells):
        reason = "CSV allows no space between a delimiter and a quote. Remove the spaces"
        raise ActionFailed(f"{shown} has a space after each {delimiter!r}, and quoted cells. {reason}", "files")
    return Layout(delimiter, names, skipped + rows[index].last_line, notations, title, is_spaced)
