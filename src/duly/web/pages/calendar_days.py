"""A calendar's year, day by day, as the Calendars page and its form draw it."""

from calendar import monthrange
from datetime import date
from typing import NamedTuple

from duly.model.schedules.calendar import CalendarSpec
from duly.timing.days import day_number


class Day(NamedTuple):
    date: date
    kind: str
    """`open`, `holiday` or `closed`."""
    why: str | None


def days_of(calendar: CalendarSpec, year: int) -> list[list[Day]]:
    """Return the days of each month."""
    months = [[date(year, month, 1 + n) for n in range(monthrange(year, month)[1])] for month in range(1, 13)]
    return [[_day(calendar, day) for day in days] for days in months]


def _day(calendar: CalendarSpec, day: date) -> Day:
    kind = "open" if calendar.is_open(day) else "holiday" if calendar.open_days.holiday(day_number(day)) else "closed"
    return Day(day, kind, calendar.why_closed(day))
