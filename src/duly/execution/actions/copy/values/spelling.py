"""Spells values as text and as JSON, for files and for columns that have no type like theirs."""

import math
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from duly.execution.actions.copy.values import nested, times
from duly.execution.actions.copy.values.types import Kind, Loss, ValueType

Spell = Callable[[str], str]
_MICROSECOND = timedelta(microseconds=1)
# In order, since a bool is an int and a datetime is a date.
_PYTHON_TYPES: list[tuple[Any, Kind, Callable[[Any], str]]] = [
    (str, "text", str),
    (bool, "boolean", lambda value: "t" if value else "f"),
    (int, "integer", str),
    (float, "float", repr),
    (Decimal, "decimal", str),
    (bytes | bytearray | memoryview, "binary", lambda value: "\\x" + value.hex()),
    (datetime, "timestamp", lambda value: value.isoformat(" ")),
    (date, "date", date.isoformat),
    (time, "time", time.isoformat),
    (timedelta, "interval", lambda value: times.duration_text(value // _MICROSECOND, 6)),
    (dict | list | tuple, "json", nested.dumps),
    (object, "other", str),
]


def of_python(python_type: type) -> tuple[Kind, Callable[[Any], str]]:
    """Return the kind of a Python type's values, and the function that turns them into text."""
    return next((kind, spell) for known, kind, spell in _PYTHON_TYPES if issubclass(python_type, known))


def as_text(source: ValueType, zone: ZoneInfo, separator: str = " ") -> Spell | None:
    """Return the function that spells a type's values for people and programs, or None if they are fine as they are."""
    match source.kind:
        case "boolean":
            return lambda text: "true" if text == "t" else "false"
        case "float":
            return lambda text: repr(float(text))
        case "timestamp" | "timestamptz":
            return lambda text: times.iso_timestamp(text, zone, separator)
        case "time":
            return times.iso_time
        case "json":
            return nested.one_line
        case "array":
            as_list = as_json(source, zone)
            return lambda text: _or_literal(as_list, text)
    return None


def _or_literal(as_list: Spell, text: str) -> str:
    try:
        return as_list(text)
    except Loss:
        return text


def seconds_or_text(text: str) -> str:
    return times.interval_seconds(text) or text


def as_json(source: ValueType, zone: ZoneInfo) -> Spell:
    """Return the function that spells a type's values as JSON. Only NaN and the infinities change type: to strings."""
    match source.kind:
        case "integer":
            return str
        case "decimal":
            return _json_decimal
        case "float":
            return lambda text: repr(value) if math.isfinite(value := float(text)) else f'"{value}"'
        case "interval":
            return _json_interval
        case "array":
            element = as_json(source.element or ValueType("text"), zone)
            return lambda text: _json_array(text, element)
    spell = as_text(source, zone, "T") or str
    return spell if source.kind in ("boolean", "json") else lambda text: nested.quote(spell(text))


def _json_decimal(text: str) -> str:
    number = Decimal(text)
    if not number.is_finite():
        return f'"{number}"'
    whole = number.to_integral_value()
    return f"{whole:f}" if number == whole and number.adjusted() < 1000 else nested.number_text(number)


def _json_interval(text: str) -> str:
    if (seconds := times.interval_seconds(text)) is None:
        reason = "intervals are written as seconds, and a month has no fixed length"
        raise Loss(reason, nested.quote(text), fix="Cast it to text in 'query'")
    return seconds


def _json_array(text: str, element: Spell) -> str:
    def spell(item: Any) -> str:
        if isinstance(item, list):
            return "[" + ", ".join(map(spell, item)) + "]"
        try:
            return "null" if item is None else element(item)
        except Loss as loss:
            raise Loss(str(loss), nested.quote(text), fix=loss.fix) from None

    spelled = spell(nested.parse_array(text))
    if text.startswith("["):
        raise Loss("a JSON array has no lower bound", spelled, fix="Cast it to text in 'query'")
    return spelled
