"""The day patterns of a schedule: daily, weekly and monthly."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from duly.errors import BadValue
from duly.model.schedules.fields import WEEKS, MonthDays, Months, Weekdays, Weeks, one_of
from duly.model.validation.fields import Definition
from duly.timing.business_days import OpenDays
from duly.timing.days import ALL_MONTHS, Cycle, Days, MonthByMonth, MonthDay, parse_month_day, weekday_of
from duly.timing.describe import describe_month_days, describe_months, describe_weekdays, short_month_warnings
from duly.timing.names import MONTH_NUMBERS, WEEKDAY_NUMBERS, WEEKDAYS
from duly.timing.text import listed


class DailySpec(Definition):
    """Every day, or every nth day."""

    every: Annotated[int, Field(ge=1, le=36_500)] = 1
    """The interval in days, counted from the day of `start`."""

    def chosen_days(self, start_day: int, open_days: OpenDays | None) -> Days:
        return Cycle(start_day, self.every)

    def describe(self) -> str:
        return "Every day" if self.every == 1 else f"Every {self.every} days"

    def warnings(self) -> list[str]:
        return []


class WeeklySpec(Definition):
    """Some weekdays of every week, or of every nth week."""

    every: Annotated[int, Field(ge=1, le=5_200)] = 1
    """The interval in weeks, counted from the week that contains `start`. Weeks begin on Monday."""
    days: Weekdays
    """The weekdays, such as `[mon, fri]` or `mon-fri`."""

    def chosen_days(self, start_day: int, open_days: OpenDays | None) -> Days:
        return Cycle(start_day - weekday_of(start_day), 7 * self.every, _numbers(self.days))

    def describe(self) -> str:
        days = describe_weekdays(_numbers(self.days))
        return f"Every {days}" if self.every == 1 else f"Every {self.every} weeks on {days}"

    def warnings(self) -> list[str]:
        return []


class MonthlySpec(Definition):
    """Days of the month: either `days`, or `weeks` with `weekdays`."""

    days: MonthDays | None = None
    """1 to 31, `last`, `last weekday`, `last fri`, `2nd tue`; or by the calendar, `4th open`, `2nd last open`."""
    weeks: Weeks | None = None
    """`first` to `fourth` are days 1-7, 8-14, 15-21 and 22-28. `last` begins on the 29th, in February on the 22nd."""
    weekdays: Weekdays | None = None
    """The weekdays within those weeks."""
    months: Months | None = None
    """Only these months. By default all."""
    short_months: Annotated[Literal["skip", "last"], one_of("skip", "last")] = "skip"
    """If a month has no such day, such as the 31st: `skip` that month, or use its `last` day."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if (self.weeks or self.weekdays) if self.days else not (self.weeks and self.weekdays):
            raise BadValue(
                "give either 'days', or both 'weeks' and 'weekdays': "
                "{days: [1, last]} or {weeks: [first], weekdays: [mon]}"
            )
        return self

    @property
    def needs_calendar(self) -> bool:
        return any(day.kind == "open" for day in self._days)

    def chosen_days(self, start_day: int, open_days: OpenDays | None) -> Days:
        if self.days:
            return MonthByMonth(partial(_by_days, self._days, self.short_months == "last", open_days), self._months)
        return MonthByMonth(partial(_by_weeks, self.weeks or (), _numbers(self.weekdays or ())), self._months)

    def describe(self) -> str:
        words = f"Every {describe_months(self._months) if len(self._months) < 12 else 'month'} on "
        if self.weeks and self.weekdays:
            weeks = f"{listed(self.weeks)} week{'s' * (len(self.weeks) > 1)}"
            return f"{words}{describe_weekdays(_numbers(self.weekdays))} of the {weeks}"
        words += describe_month_days(self._days)
        if self.short_months == "last" and any(day.kind != "day" and day.n > 4 for day in self._days):
            return f"{words} (or the last one, if the month has fewer)"
        if self.short_months == "last" and any(day.n > 28 for day in self._days):
            return f"{words} (or a shorter month's last day)"
        return words

    def warnings(self) -> list[str]:
        if self.weeks and self.weekdays and "last" in self.weeks and self._months != (2,):
            days = ", ".join(f"last {day}" for day in self.weekdays)
            return [
                f"The last week runs from the 29th (the 22nd in February), so in many months it holds no "
                f"{listed([day.title() for day in self.weekdays], 'or')}. "
                f"For the last one of each month, write days: [{days}]."
            ]
        if self.short_months == "last":
            return []
        dates = [day.n for day in self._days if day.kind == "day"]
        advice = "To run on the month's last day instead, set short_months: last."
        return short_month_warnings(dates, self._months, advice) + [
            f"Most months have no 5th {day.kind.title()}, and are skipped. "
            f"For each month's last, write 'last {day.kind}'."
            for day in self._days
            if day.n == 5 and day.kind in WEEKDAYS
        ]

    @property
    def _days(self) -> tuple[MonthDay, ...]:
        return tuple(map(parse_month_day, self.days or ()))

    @property
    def _months(self) -> tuple[int, ...]:
        return tuple(MONTH_NUMBERS[month] for month in self.months) if self.months else ALL_MONTHS


def _numbers(weekdays: tuple[str, ...]) -> tuple[int, ...]:
    return tuple(WEEKDAY_NUMBERS[day] for day in weekdays)


@lru_cache(maxsize=4096)
def _by_days(
    days: tuple[MonthDay, ...], or_last: bool, open_days: OpenDays | None, first: int, length: int
) -> Sequence[int]:
    is_open = open_days.is_open if open_days else None
    found = set()
    for day in days:
        number = day.find(first, length, is_open)
        if number is None and or_last and day.n > 0:
            number = MonthDay(-1, day.kind).find(first, length, is_open)
        if number is not None:
            found.add(number)
    return sorted(found)


@lru_cache(maxsize=4096)
def _by_weeks(weeks: tuple[str, ...], weekdays: tuple[int, ...], first: int, length: int) -> Sequence[int]:
    last_begins = 22 if length < 30 else 29
    return [
        day
        for day in range(1, length + 1)
        if weekday_of(first + day - 1) in weekdays
        and (WEEKS[(day - 1) // 7] in weeks or (day >= last_begins and "last" in weeks))
    ]
