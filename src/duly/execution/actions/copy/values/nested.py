"""Reads and writes JSON and PostgreSQL's arrays without rounding a number or dropping a key."""

import json
import math
import re
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from itertools import pairwise
from typing import Any

from duly.execution.actions.copy.values.types import Loss
from duly.execution.actions.templating import as_json

quote: Callable[[str], str] = json.JSONEncoder(ensure_ascii=False).encode
_UNSTORABLE = re.compile(r"\\u0000|[\ud800-\udfff]")


class DuplicateKey(ValueError):
    """A JSON object has a key twice, so that a mapping would drop one of the values."""


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        keys = sorted(key for key, _ in pairs)
        twice = next(key for key, following in pairwise(keys) if key == following)
        raise DuplicateKey(f"it has the key {twice!r} twice")
    return mapping


def _integer(text: str) -> int | Decimal:
    return int(text) if len(text) < 100 else Decimal(text)  # Python refuses very long integers


loads: Callable[[str], Any] = json.JSONDecoder(
    object_pairs_hook=_mapping, parse_float=Decimal, parse_int=_integer
).decode

loads_leniently: Callable[[str], Any] = json.JSONDecoder(parse_float=Decimal, parse_int=_integer).decode
"""As `loads`, but the last of two equal keys counts."""


def number_text(number: Decimal) -> str:
    """Spell a finite number as a float would be, if that is exact, and otherwise with all its digits."""
    shortest = repr(float(number))
    return shortest if Decimal(shortest) == number else str(number)


def dumps(value: Any) -> str:
    match value:
        case dict():
            return "{" + ", ".join(f"{quote(str(key))}: {dumps(inner)}" for key, inner in value.items()) + "}"
        case list() | tuple():
            return "[" + ", ".join(map(dumps, value)) + "]"
        case Decimal() if value.is_finite():
            return f"{value:f}" if value.as_tuple().exponent == 0 else number_text(value)
        case float() if math.isfinite(value):
            return repr(value)
    return quote(as_json(value))


def one_line(text: str) -> str:
    """Respell JSON on one line, with the usual spaces."""
    try:
        respelled = dumps(loads(text))
        respelled.encode()
    except (ValueError, ArithmeticError, RecursionError):  # a key twice, or half a surrogate pair
        return text.replace("\n", " ").replace("\r", " ")
    return respelled


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


def check_json(text: str, *, drops_keys: bool, rounds: bool) -> str:
    """Check JSON for a column that stores it parsed."""

    def exact(digits: str) -> None:
        is_integer = digits.lstrip("-").isdigit() and len(digits) < 19
        if not is_integer and Decimal(repr(float(digits))) != Decimal(digits):
            raise Loss(f"the column would round {digits}", text, fix="Make the column text")

    number = exact if rounds else str
    try:
        pairs = _mapping if drops_keys else None
        parsed = json.loads(
            text, object_pairs_hook=pairs, parse_float=number, parse_int=number, parse_constant=_refuse_constant
        )
        if drops_keys and "\\u" in text and _UNSTORABLE.search(quote(parsed).replace("\\\\", "")):
            raise Loss("it holds NUL or half a character", fix="Make the column json or text")
    except DuplicateKey as error:
        raise Loss(str(error), text, fix="Make the column text") from None
    except (ValueError, RecursionError):
        raise Loss("it is not JSON", fix="Correct the value, or make the column text") from None
    return text


@cache
def _array_loader() -> Any:
    from psycopg import adapt, postgres, pq

    return adapt.Transformer().get_loader(postgres.types["text"].array_oid, pq.Format.TEXT)


def parse_array(text: str) -> list[Any]:
    """Parse PostgreSQL's spelling of an array into nested lists of text."""
    from psycopg import DataError

    try:
        return list(_array_loader().load(text.encode()))
    except (DataError, IndexError):
        raise Loss("it is not an array", fix="Write it like [1, 2] or {1,2}") from None


def array_text(items: list[Any], convert: Callable[[Any], str | None]) -> str:
    """Spell nested lists as a PostgreSQL array, with each element converted."""

    def element(item: Any) -> str:
        if isinstance(item, list):
            return array_text(item, convert)
        text = None if item is None else convert(item)
        return "NULL" if text is None else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    return "{" + ",".join(map(element, items)) + "}"
