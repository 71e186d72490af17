"""A business calendar: which days are open."""

from datetime import date
from functools import lru_cache
from typing import Annotated, Self

from pydantic import BeforeValidator, model_validator

from duly.errors import BadValue
from duly.model.schedules.fields import Dates, items, list_schema, read_weekdays
from duly.model.validation.fields import Definition
from duly.timing.business_days import OpenDays, holiday_region
from duly.timing.days import day_number
from duly.timing.names import WEEKDAY_NUMBERS, WEEKDAYS


def _regions(value: object) -> tuple[str, ...]:
    return tuple(sorted(set(map(holiday_region, items(value, may_be_empty=True)))))


def _weekdays(value: object) -> tuple[str, ...]:
    return read_weekdays(value, may_be_empty=True)


class CalendarSpec(Definition):
    """The days on which a business is open."""

    weekdays: Annotated[tuple[str, ...], BeforeValidator(_weekdays), list_schema(["mon", "tue"], "mon-fri")] = WEEKDAYS
    """The days of the week that are open. By default all seven."""
    holidays: Annotated[tuple[str, ...], BeforeValidator(_regions), list_schema("DE-BY", ["US", "GB-ENG"])] = ()
    """Countries or regions whose public holidays are closed, by ISO code."""
    closed: Dates = ()
    """Other dates that are closed."""
    open: Dates = ()
    """Dates that are open in spite of their weekday or a holiday."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not self.weekdays and not self.open:
            raise BadValue("this calendar has no open day. Give 'weekdays', or list the dates under 'open'.")
        if both := set(self.closed) & set(self.open):
            raise BadValue(f"{min(both)} is under both 'closed' and 'open'. Remove it from one.")
        return self

    @property
    def open_days(self) -> OpenDays:
        return _open_days(self.weekdays, self.holidays, self.closed, self.open)

    def is_open(self, day: date) -> bool:
        return self.open_days.is_open(day_number(day))

    def why_closed(self, day: date) -> str | None:
        """Return the holiday's name, `closed date` or the weekday's name; None if the day is open."""
        return self.open_days.why_closed(day_number(day))


@lru_cache(maxsize=256)
def _open_days(
    weekdays: tuple[str, ...], regions: tuple[str, ...], closed: tuple[date, ...], opened: tuple[date, ...]
) -> OpenDays:
    return OpenDays((WEEKDAY_NUMBERS[day] for day in weekdays), regions, closed, opened)
