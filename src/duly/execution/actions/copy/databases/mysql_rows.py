"""Takes rows straight from PyMySQL's buffer, several times as fast as it decodes them one by one.

Only whole, ordinary rows are taken. The driver still reads errors, the end, and rows that are long or incomplete.
See "Text Resultset Row" in MySQL's protocol manual for the format.
"""

from collections.abc import Generator, Sequence
from typing import Any

import sqlalchemy as sa

_NULL, _LONG_OR_NO_ROW = 251, 253
_BATCH_ROWS, _BATCH_SIZE = 2000, 4 * 1024 * 1024


def can_read(driver: Any) -> bool:
    """Return whether the connection is PyMySQL's, in a version that has the private parts which are used here."""
    is_known = type(driver).__module__ == "pymysql.connections" and hasattr(driver, "_next_seq_id")
    return is_known and hasattr(getattr(driver, "_rfile", None), "peek") and driver.use_unicode


def read(result: sa.CursorResult[Any], driver: Any, is_binary: Sequence[bool]) -> Generator[list[list[Any]]]:
    """Yield the columns of a result of text and bytes. SQLAlchemy must buffer no more than one row of it."""
    width, size = len(is_binary), 0
    cells: list[Any] = []
    for row in result:
        given = [each.encode(driver.encoding) if isinstance(each, str) else each for each in row]
        cells += given
        size += sum(map(len, filter(None, given))) + _take_buffered(driver, cells, width)
        if size >= _BATCH_SIZE or len(cells) >= _BATCH_ROWS * width:
            yield _columns(cells, is_binary, driver.encoding)
            cells, size = [], 0
    if cells:
        yield _columns(cells, is_binary, driver.encoding)


def _take_buffered(driver: Any, cells: list[Any], width: int) -> int:
    """Add the cells of the rows that have arrived, and return how many bytes they took."""
    try:
        data = driver._rfile.peek()
    except OSError:  # the driver meets it too, and reports it
        return 0
    add, at, before, size = cells.append, 0, len(cells), len(data)
    while at + 4 < size:
        end = at + 4 + (data[at] | data[at + 1] << 8)
        if data[at + 2] or end > size or data[at + 4] >= _LONG_OR_NO_ROW:
            break
        at += 4
        while at < end:
            if (length := data[at]) < _NULL:
                add(data[at + 1 : (at := at + 1 + length)])
            elif length == _NULL:
                add(None)
                at += 1
            else:
                add(data[at + 3 : (at := at + 3 + (data[at + 1] | data[at + 2] << 8))])
    if rows := (len(cells) - before) // width:
        driver._rfile.read(at)
        driver._next_seq_id = (driver._next_seq_id + rows) % 256
    return at


def _columns(cells: list[Any], is_binary: Sequence[bool], encoding: str) -> list[list[Any]]:
    columns = (cells[place :: len(is_binary)] for place in range(len(is_binary)))
    return [
        values if binary else [None if each is None else each.decode(encoding) for each in values]
        for values, binary in zip(columns, is_binary, strict=True)
    ]
