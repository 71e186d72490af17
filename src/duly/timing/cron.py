"""Parses cron expressions: Debian's with five fields, and Quartz's with six or seven."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from duly.errors import BadValue
from duly.timing import cron_fields
from duly.timing.days import MonthByMonth, MonthDay, in_month_order, weekday_of
from duly.timing.instants import HOUR, MINUTE, SECOND
from duly.timing.names import WEEKDAYS
from duly.timing.rules import InZone, WallTimes
from duly.timing.text import did_you_mean, shown, tidy

MAX_LENGTH = 1000
NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_SPECIAL_DAY = re.compile(r"(?:L(?:-([0-9]+))?|([0-9]+)(?=W))(W)?")
_SPECIAL_WEEKDAY = re.compile(r"([0-9]+|[A-Z]{3,9}?)(?:L|#([0-9]+))")


class CronDays(NamedTuple):
    """The two day fields. None stands for a field that lets every day through."""

    dates: tuple[MonthDay, ...] | None
    near: tuple[MonthDay, ...]
    """Quartz's `W`: the weekday nearest to each of these, within the month."""
    weekdays: tuple[int, ...] | None
    nth_weekdays: tuple[MonthDay, ...]
    either: bool
    """Whether a day needs to match just one of the fields."""

    def pick(self, first: int, length: int) -> Sequence[int]:
        """Return the matching days of the month that begins on the day `first`."""
        if self.dates is None and self.weekdays is None:
            return range(1, length + 1)
        return _pick(self, weekday_of(first), length)


@dataclass(frozen=True, slots=True)
class Cron:
    """A parsed cron expression."""

    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    days: CronDays
    months: tuple[int, ...]
    years: tuple[int, ...] | None
    fixed: bool
    """Neither minute nor hour starts with `*`, which decides what a clock change does."""
    wall: WallTimes

    def rule(self, zone: ZoneInfo) -> InZone:
        return InZone(self.wall, zone, self.fixed)


def tidy_cron(text: object) -> str:
    return tidy(text, "a cron expression", MAX_LENGTH).replace(", ", ",").replace(" ,", ",")


@lru_cache(maxsize=16_384)
def parse_cron(text: str) -> Cron:
    text = tidy_cron(text)
    if text.startswith("@") and text.lower() not in NICKNAMES:
        known = [*NICKNAMES, "@reboot"]
        raise BadValue(f"unknown nickname {shown(text)}.{did_you_mean(text, known)} There are {', '.join(known)}.")
    parts = NICKNAMES.get(text.lower(), text).upper().split()
    if not 5 <= len(parts) <= 7:
        raise BadValue(
            f"{shown(text)} is not a cron expression: it needs 5 fields (minute, hour, day, month, weekday), "
            f"or 6 or 7 for Quartz (seconds first, year last), and has {len(parts)}. Daily at 06:30 is '30 6 * * *'."
        )
    try:
        return _build(parts, quartz=len(parts) > 5)
    except BadValue as error:
        raise BadValue(f"cron {shown(text)}: {error}") from None


def _build(parts: list[str], quartz: bool) -> Cron:
    if quartz:
        parts = [f"*/{part.partition('/')[2]}" if part.startswith(("/", "0/")) else part for part in parts]
    second, minute, hour, date, month, weekday, year = [*parts, "*"][:7] if quartz else ["0", *parts, "*"]
    seconds = cron_fields.SECOND.parse(second, quartz)
    minutes = cron_fields.MINUTE.parse(minute, quartz)
    hours = cron_fields.HOUR.parse(hour, quartz)
    days = _quartz_days(date, weekday) if quartz else _debian_days(date, weekday)
    months = cron_fields.MONTH.parse(month, quartz)
    years = None if year == "*" else cron_fields.YEAR.parse(year, quartz)
    wall = WallTimes(_shared_days(days, months, years), _times(hours, minutes, seconds))
    return Cron(seconds, minutes, hours, days, months, years, "*" not in (minute[0], hour[0]), wall)


class _CachedDays:
    """Caches day searches: many expressions differ only in their times, and all ask about today and tomorrow."""

    def __init__(self, days: CronDays, months: tuple[int, ...], years: tuple[int, ...] | None) -> None:
        self.first = lru_cache(maxsize=4)(MonthByMonth(days.pick, months, years).first)


_shared_days = lru_cache(maxsize=1024)(_CachedDays)


@lru_cache(maxsize=1024)
def _debian_days(date: str, weekday: str) -> CronDays:
    if re.search(r"\?|(?<![A-Z])L|[0-9]W", date) or re.search(r"[?#]|L$", weekday):
        raise BadValue("? L W and # belong to Quartz. Put a field for the seconds first; Sunday is then 1, not 0.")
    dates = cron_fields.DATE.parse(date, quartz=False)
    weekdays = tuple(sorted({(n - 1) % 7 for n in cron_fields.DEBIAN_WEEKDAY.parse(weekday, quartz=False)}))
    either = "*" not in (date[0], weekday[0])
    all_dates, all_weekdays = len(dates) == 31, len(weekdays) == 7
    if either and (all_dates or all_weekdays):
        return CronDays(None, (), None, (), either=False)
    month_days = None if all_dates else tuple(map(MonthDay, dates))
    return CronDays(month_days, (), None if all_weekdays else weekdays, (), either)


@lru_cache(maxsize=1024)
def _quartz_days(date: str, weekday: str) -> CronDays:
    if date == weekday == "?":
        raise BadValue("? may stand in only one of the two day fields. Write * in the other.")
    dates: set[MonthDay] = set()
    near: set[MonthDay] = set()
    for item in ("*" if date == "?" else date).split(","):
        if special := _SPECIAL_DAY.fullmatch(item):
            back, day, nearest = special.groups()
            n = cron_fields.DATE.value(day) if day else -1 - cron_fields.DAYS_BACK.value(back or "0")
            (near if nearest else dates).add(MonthDay(n))
        else:
            dates.update(map(MonthDay, cron_fields.DATE.parse(item, quartz=True)))
    weekdays: set[int] = set()
    nth: set[MonthDay] = set()
    for item in ("*" if weekday == "?" else weekday).split(","):
        if special := _SPECIAL_WEEKDAY.fullmatch(item):
            n = cron_fields.WEEK.value(special[2]) if special[2] else -1
            nth.add(MonthDay(n, WEEKDAYS[(cron_fields.QUARTZ_WEEKDAY.value(special[1]) - 2) % 7]))
        else:
            numbers = cron_fields.QUARTZ_WEEKDAY.parse("7" if item == "L" else item, quartz=True)
            weekdays.update((n - 2) % 7 for n in numbers)
    if date not in ("*", "?") and weekday not in ("*", "?"):
        raise BadValue("Quartz takes a day of the month or a weekday, not both. Write ? in one of the two fields.")
    return CronDays(
        None if sum(day.n > 0 for day in dates) == 31 else in_month_order(dates),
        in_month_order(near),
        None if len(weekdays) == 7 else tuple(sorted(weekdays)),
        in_month_order(nth),
        either=False,
    )


@lru_cache(maxsize=4096)
def _pick(days: CronDays, first_weekday: int, length: int) -> tuple[int, ...]:
    first = first_weekday - weekday_of(0)  # any day with that weekday works
    month = range(1, length + 1)
    by_date, by_weekday = set(month), set(month)
    if days.dates is not None:
        by_date = {day for date in days.dates if (day := date.find(first, length))}
        for day in filter(None, (date.find(first, length) for date in days.near)):
            moves = {5: -1 if day > 1 else 2, 6: 1 if day < length else -2}
            by_date.add(day + moves.get(weekday_of(first + day - 1), 0))
    if days.weekdays is not None:
        by_weekday = {day for day in month if weekday_of(first + day - 1) in days.weekdays}
        by_weekday.update(filter(None, (nth.find(first, length) for nth in days.nth_weekdays)))
    return tuple(sorted(by_date | by_weekday if days.either else by_date & by_weekday))


def _times(hours: tuple[int, ...], minutes: tuple[int, ...], seconds: tuple[int, ...]) -> Sequence[int]:
    """Return the times of day in order: a range if they are evenly spaced, and never a long list."""
    if len(hours) == len(minutes) == len(seconds) == 1:
        return (hours[0] * HOUR + minutes[0] * MINUTE + seconds[0] * SECOND,)
    times = _LazyTimes(hours, minutes, seconds)
    # Every gap between neighbours is one of these: within a minute, between minutes, between hours.
    steps = (*range(1, len(seconds)), *range(0, len(minutes) * len(seconds), len(seconds)))
    steps += tuple(range(0, len(times), len(minutes) * len(seconds)))
    gaps = {times[index] - times[index - 1] for index in steps if index}
    if len(gaps) == 1:
        return range(times[0], times[len(times) - 1] + 1, gaps.pop())
    return tuple(times) if len(times) <= 24 else times


class _LazyTimes(Sequence[int]):
    """Every combination of hours, minutes and seconds, computed by index instead of stored."""

    def __init__(self, hours: tuple[int, ...], minutes: tuple[int, ...], seconds: tuple[int, ...]) -> None:
        self._fields = hours, minutes, seconds

    def __len__(self) -> int:
        hours, minutes, seconds = self._fields
        return len(hours) * len(minutes) * len(seconds)

    def __getitem__(self, index: int) -> int:  # type: ignore[override]  # never sliced
        hours, minutes, seconds = self._fields
        index, second = divmod(index, len(seconds))
        hour, minute = divmod(index, len(minutes))
        return hours[hour] * HOUR + minutes[minute] * MINUTE + seconds[second] * SECOND
