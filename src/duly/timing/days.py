"""Selects days by rule. A day is a number, counted from 1970-01-01; no time zone is involved."""

import re
from bisect import bisect_left
from calendar import monthrange
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import NamedTuple, Protocol

from duly.errors import BadValue
from duly.timing.names import WEEKDAY_NUMBERS, WEEKDAYS
from duly.timing.relative_times import FIRST_YEAR, LAST_YEAR
from duly.timing.text import did_you_mean, ordinal, shown, tidy

_EPOCH = date(1970, 1, 1).toordinal()
ALL_MONTHS = tuple(range(1, 13))
YEARS_TO_SEARCH = 41  # every layout of a year, such as "leap, and begins on a Monday", comes round within 40


def day_number(day: date) -> int:
    return day.toordinal() - _EPOCH


def to_date(day: int) -> date:
    return date.fromordinal(day + _EPOCH)


def weekday_of(day: int) -> int:
    return (day + 3) % 7


FIRST_DAY = day_number(date(FIRST_YEAR, 1, 1))
LAST_DAY = day_number(date(LAST_YEAR, 12, 31))


class Days(Protocol):
    """A set of days that can be searched."""

    def first(self, day: int) -> int | None:
        """Return the first selected day on or after this one."""


@dataclass(frozen=True, slots=True)
class Cycle:
    """Selects the days at these offsets from `anchor`, and again every `period` days, before and after it."""

    anchor: int
    period: int
    offsets: tuple[int, ...] = (0,)

    def first(self, day: int) -> int | None:
        into = (day - self.anchor) % self.period
        index = bisect_left(self.offsets, into)
        found = day - into + (self.offsets[index] if index < len(self.offsets) else self.period + self.offsets[0])
        return found if found <= LAST_DAY else None


@dataclass(frozen=True, slots=True)
class MonthByMonth:
    """Selects days within each month. `pick` gets its first day and its length, and numbers days from 1."""

    pick: Callable[[int, int], Sequence[int]]
    months: tuple[int, ...] = ALL_MONTHS
    years: tuple[int, ...] | None = None

    def first(self, day: int) -> int | None:
        since = to_date(day)
        years: Iterable[int]
        if self.years is None:
            years = range(since.year, min(since.year + YEARS_TO_SEARCH, LAST_YEAR + 1))
        else:
            years = self.years[bisect_left(self.years, since.year) :]
        for year in years:
            for month in self.months[bisect_left(self.months, since.month) :] if year == since.year else self.months:
                first = day_number(date(year, month, 1))
                picked = self.pick(first, monthrange(year, month)[1])
                index = bisect_left(picked, day - first + 1)
                if index < len(picked):
                    return first + picked[index] - 1
        return None


class MonthDay(NamedTuple):
    """The nth `day`, `weekday`, `open` day, or `mon` to `sun` of a month. A negative n counts from its end."""

    n: int
    kind: str = "day"

    def __str__(self) -> str:
        if self.kind == "day" and self.n > 0:
            return str(self.n)
        return self.position if self.kind == "day" else f"{self.position} {self.kind}"

    @property
    def position(self) -> str:
        return ordinal(self.n) if self.n > 0 else "last" if self.n == -1 else f"{ordinal(-self.n)} last"

    def find(self, first: int, length: int, is_open: Callable[[int], bool] | None = None) -> int | None:
        """Return its day number in the month, if that month has such a day."""
        days: Sequence[int] = range(1, length + 1)
        if self.kind == "weekday":
            days = [day for day in days if weekday_of(first + day - 1) < 5]
        elif self.kind == "open":
            days = [day for day in days if is_open is None or is_open(first + day - 1)]
        elif self.kind != "day":
            days = days[(WEEKDAY_NUMBERS[self.kind] - weekday_of(first)) % 7 :: 7]
        return days[self.n - 1 if self.n > 0 else self.n] if abs(self.n) <= len(days) else None


_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_MONTH_DAY = re.compile(
    rf"(?:the )?(?:([0-9]+)(?:st|nd|rd|th|\.)?|({'|'.join(_ORDINALS)}))? ?((?:to )?last)? ?([a-z]+?)??(?: ?day)?"
)
_KINDS = {"": "day", "week": "weekday"} | dict.fromkeys(("open", "work", "working", "business"), "open")


def parse_month_day(value: object) -> MonthDay:
    return _parse_month_day(tidy(value, "a day of the month") if isinstance(value, str) else shown(value))


@lru_cache(maxsize=512)
def _parse_month_day(text: str) -> MonthDay:
    parts = _MONTH_DAY.fullmatch(re.sub(r"(?<=[a-z])[-_]", " ", text.lower()))
    word = (parts[4] or "") if parts else ""
    kind = WEEKDAYS[WEEKDAY_NUMBERS[word]] if word in WEEKDAY_NUMBERS else _KINDS.get(word)
    if parts is None or kind is None or not any(parts.group(1, 2, 3)):
        hint = did_you_mean(text, ["last", "last weekday", "last open", *(f"last {day}" for day in WEEKDAYS)])
        raise BadValue(
            f"{shown(text)} is not a day of the month.{hint} "
            "Write 1 to 31, last, last weekday, last fri, 2nd tue, 4th open or 2nd last open."
        )
    n = int(parts[1]) if parts[1] else _ORDINALS.index(parts[2] or "first") + 1
    most = 5 if kind in WEEKDAYS else 23 if kind == "weekday" else 31
    if not 1 <= n <= most:
        raise BadValue(f"{shown(text)} is not a day of any month: count from 1 to {most}, or write last")
    return MonthDay(-n if parts[3] else n, kind)


def in_month_order(days: Iterable[MonthDay]) -> tuple[MonthDay, ...]:
    return tuple(sorted(set(days), key=lambda day: (day.n < 0, day.n, WEEKDAY_NUMBERS.get(day.kind, -1), day.kind)))
