"""The types of inputs. Each reads a value as it is typed, or as JSON has it, and returns a JSON value."""

import math
import re
import unicodedata
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal

from duly.errors import BadValue
from duly.timing.relative_times import parse_date
from duly.timing.text import shown

InputType = Literal["text", "multiline", "integer", "number", "boolean", "date"]
InputValue = str | int | float | bool

_WHOLE = re.compile(r"[-+]?[0-9]{1,100}")
_DECIMAL = re.compile(r"[-+]?(?:[0-9]{1,100}\.?[0-9]{0,100}|\.[0-9]{1,100})(?:[eE][-+]?[0-9]{1,3})?")
_TRUTH = {**dict.fromkeys(("true", "yes", "on", "1"), True), **dict.fromkeys(("false", "no", "off", "0"), False)}


def _multiline(value: Any) -> str:
    if isinstance(value, bool | int | float):
        return str(value).lower()
    if not isinstance(value, str):
        raise BadValue(f"{shown(value)} is not text")
    return value.replace("\r\n", "\n")  # as browsers send it


def _text(value: Any) -> str:
    text = _multiline(value).strip()
    if any(unicodedata.category(character) in ("Cc", "Zl", "Zp") for character in set(text)):
        raise BadValue(f"{shown(text)} is not one line of text")
    return text


def _integer(value: Any) -> int:
    if type(value) is int or (isinstance(value, str) and _WHOLE.fullmatch(value.strip())):
        return int(value)
    if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53:
        return int(value)
    raise BadValue(f"{shown(value)} is not a whole number")


def _number(value: Any) -> int | float:
    text = str(value).strip() if isinstance(value, str | Decimal) or type(value) in (int, float) else ""
    if _WHOLE.fullmatch(text):
        return int(text)
    if not _DECIMAL.fullmatch(text):
        hint = ". Write it with a point and no separators, as in 1234.5" if "," in text else ""
        raise BadValue(f"{shown(value)} is not a number{hint}")
    if not math.isfinite(number := float(text)) or Decimal(repr(number)) != Decimal(text):
        raise BadValue(f"{shown(value)} would be rounded, as a number keeps about 15 digits")
    return number


def _boolean(value: Any) -> bool:
    if (truth := _TRUTH.get(str(value).strip().lower()) if isinstance(value, str | int) else None) is None:
        raise BadValue(f"{shown(value)} is neither true nor false")
    return truth


def _date(value: Any) -> str:
    if isinstance(value, datetime) or not isinstance(value, date | str):
        raise BadValue(f"{shown(value)} is not a date, such as 2027-12-24")
    return parse_date(str(value)).isoformat()


READERS: dict[InputType, Callable[[Any], InputValue]] = {
    "text": _text,
    "multiline": _multiline,
    "integer": _integer,
    "number": _number,
    "boolean": _boolean,
    "date": _date,
}
