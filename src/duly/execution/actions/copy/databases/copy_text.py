"""The text format of PostgreSQL's COPY: a line for each row, with tabs between its values."""

import re
from collections.abc import Sequence

from duly.execution.actions.copy.values.types import Batch

_ESCAPED = re.compile(r"\\(.)")
_UNESCAPED = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "\\": "\\"}


def unescape(cell: str) -> str | None:
    return None if cell == "\\N" else _ESCAPED.sub(lambda found: _UNESCAPED[found[1]], cell)


def decode(block: bytes, width: int) -> Batch:
    text = block.decode()
    cells = text.replace("\n", "\t").split("\t")
    cells.pop()
    columns: list[Sequence[str | None]] = []
    for index in range(width):
        values = cells[index::width]
        has_escapes = "\\" in text and "\\" in "".join(values)
        columns.append([unescape(cell) if "\\" in cell else cell for cell in values] if has_escapes else values)
    return Batch(columns)


def _escape(value: str | None) -> str:
    if value is None:
        return "\\N"
    return value.replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r").replace("\t", "\\t")


def _escaped(values: Sequence[str]) -> Sequence[str]:
    try:
        text = "".join(values)
    except TypeError:  # a NULL
        return list(map(_escape, values))
    return list(map(_escape, values)) if "\\" in text or "\n" in text or "\t" in text or "\r" in text else values


def encode(batch: Batch) -> bytes:
    return ("\n".join(map("\t".join, zip(*map(_escaped, batch.columns), strict=True))) + "\n").encode()
