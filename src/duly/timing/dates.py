"""Reads dates whose year does not come first, such as `14 Mar 2027` and `3/14/2027`, where they have one reading."""

import re
from contextlib import suppress
from datetime import date

from duly.errors import BadValue
from duly.timing.names import MONTH_NUMBERS, WEEKDAY_NAMES, WEEKDAY_NUMBERS
from duly.timing.text import shown

_WEEKDAY = rf"(?:(?P<weekday>{'|'.join(word for word in WEEKDAY_NUMBERS if len(word) > 2)})\.?,? )?"
_MONTH = rf"(?P<month>{'|'.join(MONTH_NUMBERS)})\.?"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>[0-9]{4}|[0-9]{2})"
_TIME = r"(?:(?:,? at |,? |t)(?P<time>[0-9].*))?"
_FORMS = [
    re.compile(rf"{_WEEKDAY}(?P<date>{form}){_TIME}")
    for form in (
        rf"(?P<day>[0-9]{{1,2}})(?P<mark>[-/.]) ?(?P<month>[0-9]{{1,2}})(?P=mark) ?{_YEAR}",
        rf"{_DAY}(?: of |[-/ ])?{_MONTH}(?:, ?|[-/ ])?{_YEAR}",
        rf"{_MONTH}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
        rf"(?P<year>[0-9]{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}",
    )
]
_FIRST_SHORT_YEAR = 1969  # as in POSIX: 69 to 99 are of the last century


def year_first(text: str) -> str | None:
    """Rewrite such a date as `2027-03-14`, keeping any time after it. Returns None for other text."""
    lowered = text.lower()
    found = next(filter(None, (form.fullmatch(lowered) for form in _FORMS)), None)
    if found is None:
        return None
    readings = _readings(found["day"], found["month"], found["year"])
    if not readings:
        raise BadValue(f"{shown(found['date'])} is not a date: the calendar has no such day")
    if found["weekday"]:
        fitting = [day for day in readings if day.weekday() == WEEKDAY_NUMBERS[found["weekday"]]]
        if not fitting:
            raise BadValue(f"{shown(text)} is not a date: {readings[0]} is a {WEEKDAY_NAMES[readings[0].weekday()]}")
        readings = fitting
    if len(readings) > 1:
        raise BadValue(
            f"{shown(found['date'])} is ambiguous, as countries differ on the order of day, month and year. "
            f"Write the year first: {' or '.join(map(str, readings))}."
        )
    return f"{readings[0]} {found['time'] or ''}".rstrip()


def _readings(day: str, month: str, year: str) -> list[date]:
    orders = [(year, month, day)]
    if month.isdigit():
        orders.append((year, day, month))
        if len(year) == len(day) == 2:
            orders.append((day, month, year))
    readings: dict[date, None] = {}
    for y, m, d in orders:
        full_year = int(y) if len(y) == 4 else _FIRST_SHORT_YEAR + (int(y) - _FIRST_SHORT_YEAR) % 100
        with suppress(ValueError):
            readings[date(full_year, MONTH_NUMBERS.get(m) or int(m), int(d))] = None
    return list(readings)
