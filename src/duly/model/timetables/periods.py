"""Computes where a timetable's periods begin and end, and where a start time falls within one."""

import re
from datetime import date, time, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from duly.errors import BadValue
from duly.timing.durations import format_duration, parse_duration
from duly.timing.instants import DAY, Micros, from_micros, span, to_micros
from duly.timing.names import WEEKDAYS, weekday_number
from duly.timing.relative_times import format_time_of_day, parse_time_of_day
from duly.timing.text import shown, tidy
from duly.timing.zones import at_local

_WITH_DAY = re.compile(r"(?:(?:day ?)?([0-9]{1,3})|([a-z]+\.?)),? (?:at )?([0-9].*)")


class StartTime(NamedTuple):
    """A time of day, perhaps on a weekday or on the period's nth day; or else a distance from the period's start."""

    clock: time = time()
    weekday: int | None = None
    day: int | None = None
    offset: timedelta | None = None

    def __str__(self) -> str:
        if self.offset is not None:
            return f"+{format_duration(self.offset, days=False)}"
        prefix = f"day {self.day} " if self.day else "" if self.weekday is None else f"{WEEKDAYS[self.weekday]} "
        return prefix + format_time_of_day(self.clock)


def parse_start_time(value: object) -> StartTime:
    if isinstance(value, time):
        value = value.isoformat()
    if not isinstance(value, str):
        examples = '"22:00", "fri 22:00", "day 2 22:00" or "+10m"'
        raise BadValue(f"{shown(value)} is not a start time. Write text: {examples}.")
    return _parse_text(value)


@lru_cache(16_384)
def _parse_text(value: str) -> StartTime:
    text = tidy(value, "a start time").lower()
    if text.startswith("+"):
        return StartTime(offset=parse_duration(text[1:]))
    parts = _WITH_DAY.fullmatch(text)
    if parts is None:
        return StartTime(parse_time_of_day(text))
    if parts[2]:
        return StartTime(parse_time_of_day(parts[3]), weekday=weekday_number(parts[2]))
    if not int(parts[1]):
        raise BadValue(f"{shown(value)} names day 0, and the days of a period count from 1")
    return StartTime(parse_time_of_day(parts[3]), day=int(parts[1]))


class Bounds(NamedTuple):
    """One period."""

    day: date
    """The local date of its turnaround; for a period under a day, that of the day's first one."""
    begin: Micros
    end: Micros


class Grid(NamedTuple):
    """Divides time into periods. Whole days keep the local time; shorter periods restart at each day's turnaround."""

    length: timedelta
    turnaround: StartTime
    zone: ZoneInfo

    def around(self, instant: Micros, known_day: date | None = None) -> Bounds:
        """Return the period that holds the instant. Periods of several days keep in step with `known_day`."""
        day = from_micros(instant).astimezone(self.zone).date() + timedelta(1)
        while self._local(day, self.turnaround.clock) > instant:
            day -= timedelta(1)
        days = max(self.length.days, 1)
        anchor = known_day or day
        if self.turnaround.weekday is not None:
            anchor -= timedelta((anchor.weekday() - self.turnaround.weekday) % 7)
        day -= timedelta((day - anchor).days % days)
        begin, end = (self._local(each, self.turnaround.clock) for each in (day, day + timedelta(days)))
        if (step := span(self.length)) < DAY:
            begin += (instant - begin) // step * step
            end = min(end, begin + step)
        return Bounds(day, begin, end)

    def place(self, at: StartTime, period: Bounds) -> Micros | None:
        """Return the instant of a start time within a period, or None if the period does not hold it."""
        if at.offset is not None:
            due = period.begin + span(at.offset)
            return due if due < period.end else None
        day = period.day + timedelta((at.day or 1) - 1 + (at.clock < self.turnaround.clock))
        if at.weekday is not None:
            day += timedelta((at.weekday - day.weekday()) % 7)
        due = self._local(day, at.clock)
        if self.length.days:
            return due
        # A gap in the clock can push a time onto the next day's turnaround. It still belongs to this day.
        is_last = period.end == due == self._local(period.day + timedelta(1), self.turnaround.clock)
        return due if is_last or period.begin <= due < period.end else None

    def check(self, at: StartTime) -> None:
        """Reject a start time that no period can hold."""
        length = format_duration(self.length)
        if at.offset is not None and at.offset >= self.length:
            raise BadValue(f"'{at}' lies beyond the period of {length}. Write a shorter distance")
        if at.weekday is not None and (not self.length.days or self.length.days % 7):
            raise BadValue(
                f"'{at}' names a weekday, and the period of {length} is not whole weeks. "
                "Write the time alone, and choose the days with a calendar"
            )
        if at.day is not None and at.day > self.length.days:
            raise BadValue(f"'{at}' lies beyond the period of {length}. Write an earlier day, or the time alone")

    def _local(self, day: date, clock: time) -> Micros:
        return to_micros(at_local(day, clock, self.zone))
