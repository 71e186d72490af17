"""Parses and writes configured durations: `90s`, `1h30m`, `2 days`."""

import re
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache

from duly.errors import BadValue
from duly.timing.instants import DAY, HOUR, MINUTE, SECOND, span
from duly.timing.text import did_you_mean, shown, tidy

_MAX_DURATION = 36_525 * DAY
_UNIT_NAMES = {
    1: "us µs microsecond microseconds",
    1000: "ms msec millisecond milliseconds",
    SECOND: "s sec secs second seconds",
    MINUTE: "m min mins minute minutes",
    HOUR: "h hr hrs hour hours",
    DAY: "d day days",
    7 * DAY: "w wk wks week weeks",
}
UNITS = {name: size for size, names in _UNIT_NAMES.items() for name in names.split()}
_MONTH_UNIT_NAMES = {1: "mo mos month months", 12: "y yr yrs year years"}
MONTH_UNITS = {name: months for months, names in _MONTH_UNIT_NAMES.items() for name in names.split()}

_NUMBER = r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)"
_BARE = re.compile(_NUMBER)
_TERM = re.compile(rf"({_NUMBER}) ?([a-zµ]+)(?:,? and |, | )?")
_EXAMPLES = "Write a number and a unit (ms, s, m, h, d, w), such as 90s, 1h30m or 2d."


def parse_duration(text: object) -> timedelta:
    """Parse a duration from zero to a hundred years. A bare number is seconds."""
    return timedelta(microseconds=measure(text)[0])


def measure(value: object) -> tuple[int, bool]:
    """Parse a duration into microseconds, and whether it was written in whole days and weeks alone."""
    in_days = False
    if isinstance(value, timedelta):
        length = span(value)
    elif isinstance(value, int | float) and not isinstance(value, bool) and value == value:
        length = round(max(-1, min(value, _MAX_DURATION)) * SECOND)
    elif isinstance(value, str):
        length, in_days = _measure_text(value)
    else:
        raise BadValue(f"{shown(value)} is not a duration. {_EXAMPLES}")
    if not 0 <= length <= _MAX_DURATION:
        raise BadValue(f"{shown(value)} is out of range: a duration runs from 0 to 100 years")
    return length, in_days


@lru_cache(maxsize=1024)
def _measure_text(typed: str) -> tuple[int, bool]:
    text = tidy(typed, "a duration").lower()
    if text.startswith("-"):
        raise BadValue(f"{shown(typed)} is negative: a duration runs from 0 to 100 years. Leave out the minus sign.")
    if _BARE.fullmatch(text):
        return round(Decimal(text) * SECOND), False
    parts = terms(text)
    if not parts:
        raise BadValue(f"{shown(typed)} is not a duration. {_EXAMPLES}")
    for _, unit in parts:
        if unit in MONTH_UNITS:
            raise BadValue(f"{shown(typed)} has no fixed length, as months and years vary. Write days, such as 30d.")
        if unit not in UNITS:
            raise BadValue(f"{shown(typed)} has the unknown unit {unit!r}.{did_you_mean(unit, UNITS)} {_EXAMPLES}")
    length = round(sum(amount * UNITS[unit] for amount, unit in parts))
    return length, length % DAY == 0 and all(UNITS[unit] >= DAY for _, unit in parts)


def terms(text: str) -> list[tuple[Decimal, str]]:
    """Split normalized, lower-case text into amounts and units. Empty unless all of it matches."""
    found = []
    position = 0
    while position < len(text):
        term = _TERM.match(text, position)
        if term is None:
            return []
        found.append((Decimal(term[1]), term[2]))
        position = term.end()
    return found


def format_duration(length: timedelta, *, days: bool = True) -> str:
    """Write a duration exactly, so that it parses again: `1h30m`. Without `days` the largest unit is the hour."""
    rest = span(length)
    text = "-" if rest < 0 else ""
    rest = abs(rest)
    for unit in ("d", "h", "m", "s", "ms", "us")[0 if days else 1 :]:
        amount, rest = divmod(rest, UNITS[unit])
        if amount:
            text += f"{amount}{unit}"
    return text or "0s"
