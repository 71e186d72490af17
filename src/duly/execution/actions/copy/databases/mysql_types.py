"""Describes the types of MySQL and MariaDB."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from duly.execution.actions.copy.values.types import Kind, ValueType

_INTEGER_BITS = {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64, "year": 16}
_TIMES: dict[str, Kind] = {"date": "date", "time": "time", "datetime": "timestamp", "timestamp": "timestamptz"}
_OTHERS: dict[str, Kind] = {"json": "json", "uuid": "uuid", "inet4": "text", "inet6": "text"}
_CHOICE = re.compile(r"'((?:[^']|'')*)'")
# The protocol's type codes, which every driver passes on.
_CODES = dict.fromkeys((1, 2, 3, 8, 9, 13), "bigint") | dict.fromkeys((0, 246), "decimal")
_CODES |= {4: "float", 5: "double", 7: "timestamp", 10: "date", 11: "time", 12: "datetime", 16: "bit(64)", 245: "json"}


def from_definition(
    definition: str,
    characters: int | None = None,
    size: int | None = None,
    charset: str = "",
    seconds: range | None = None,
) -> ValueType:
    """Describe a column by its definition, such as `decimal(10,2) unsigned`. `seconds` is a TIMESTAMP's range."""
    base = re.split(r"\W", definition)[0]
    plain = ValueType("text", "mysql", definition)
    if base in ("enum", "set"):
        choices = (choice.replace("''", "'").replace("\\\\", "\\") for choice in _CHOICE.findall(definition))
        return replace(plain, choices=tuple(choices))
    first, second, *_ = [*map(int, re.findall(r"\d+", definition.partition("/*")[0].removeprefix(base))), 0, 0]
    unsigned = "unsigned" in definition
    if base in _INTEGER_BITS:
        return replace(plain, kind="integer", bits=_INTEGER_BITS[base], unsigned=unsigned)
    if base == "bit":
        return replace(plain, kind="integer", bits=first, unsigned=True)
    if base in ("decimal", "float", "double"):
        limited = replace(plain, precision=first or None, scale=second if first else None, unsigned=unsigned)
        return replace(limited, kind="decimal" if base == "decimal" else "float", bits=32 if base == "float" else 64)
    if base in _TIMES:
        return replace(plain, kind=_TIMES[base], scale=first, seconds=seconds if base == "timestamp" else None)
    if base in _OTHERS:
        return replace(plain, kind=_OTHERS[base])
    if base.endswith(("char", "text")):
        max_bytes = size if base.endswith("text") and charset.startswith("utf8") else None
        return replace(plain, length=characters, max_bytes=max_bytes, padded=base == "char", charset=charset)
    return replace(plain, kind="binary", length=size, padded=base == "binary")


def from_description(description: Sequence[Any], *, is_binary: bool) -> ValueType:
    """Describe a column of a query's result. Its type has no name, so a new table takes the usual one for its kind."""
    _, code, _, _, width, scale, *_ = description
    definition = _CODES.get(code, "longblob" if is_binary and code != 6 else "longtext")
    if definition == "decimal":
        definition = f"decimal({min(65, width - bool(scale))},{scale})"
    elif definition in _TIMES:
        definition += "(6)"
    found = from_definition(definition)
    return found if found.kind in ("decimal", "timestamptz") else replace(found, name="")
