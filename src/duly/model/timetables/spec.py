"""The definition of a timetable."""

from collections import Counter
from datetime import timedelta
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from duly.errors import BadValue
from duly.model.actions.spec import Params
from duly.model.alerts.expect import Expect
from duly.model.timetables.periods import Grid, parse_start_time
from duly.model.validation.fields import Day, Definition, PositiveDuration, ZoneName, text_schema
from duly.model.validation.names import Name
from duly.timing.durations import format_duration
from duly.timing.zones import zone

MAX_ENTRIES = 5000


def _check_period(length: timedelta) -> timedelta:
    in_range = timedelta(seconds=1) <= length <= timedelta(days=366)
    if not in_range or (length.days and length != timedelta(length.days)):
        raise BadValue(f"{format_duration(length)} is not a period. Write 1s to 24h, or whole days up to 366d")
    return length


_StartTime = Annotated[str, BeforeValidator(lambda value: str(parse_start_time(value)))]


class EntrySpec(Definition):
    """One start of a task in each period."""

    task: Name
    """The task to run."""
    name: Name | None = None
    """The entry's name. By default the task's name. If a task has two entries, give them different names."""
    at: Annotated[_StartTime, text_schema("22:00", "fri 22:00", "day 2 22:00", "+10m")]
    """A time of day, with a weekday or a day's number in longer periods; or `+10m` from the period's start."""
    calendar: Name | None = None
    """The entry is skipped when its start time falls on a closed day."""
    params: Params = Field(default_factory=dict)
    """Added to the task's own parameters."""
    expect: Expect | None = None
    """What is normal for this entry's run, and what to do otherwise."""
    skip: bool = False
    """Keep the entry in the list, and record it as skipped."""

    @property
    def key(self) -> str:
        return self.name or self.task


class TimetableSpec(Definition):
    """A list of tasks with start times that repeats each period. `duly timetable start` makes it active."""

    description: str | None = None
    """What the timetable is for."""
    period: Annotated[PositiveDuration, AfterValidator(_check_period)] = timedelta(days=1)
    """The length of a period: whole days, or part of a day. Whole days keep the local time across clock changes."""
    turnaround: Annotated[_StartTime, text_schema("06:00", "mon 06:00")] = "00:00"
    """The time of day at which a period begins. A period of whole weeks also takes a weekday, by default Monday."""
    first_day: Day | None = None
    """A date on which a period of several days begins. By default the day of the timetable's first start."""
    timezone: ZoneName | None = None
    """The zone of all its times. By default the machine's zone when the timetable is saved."""
    grace: PositiveDuration | None = None
    """How late an entry may still start. By default a minute, or a quarter of the period if that is less."""
    entries: Annotated[tuple[EntrySpec, ...], Field(max_length=MAX_ENTRIES)] = ()
    """The tasks to start, with their start times."""

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        turnaround = parse_start_time(self.turnaround)
        if turnaround.day or turnaround.offset is not None:
            raise BadValue(f"the turnaround is a time of day, such as '06:00' or 'mon 06:00', not '{turnaround}'")
        grid = self.grid
        for at in (turnaround, *(parse_start_time(entry.at) for entry in self.entries)):
            grid.check(at)
        if self.first_day and turnaround.weekday not in (None, self.first_day.weekday()):
            raise BadValue(f"first_day is a {self.first_day:%A}, and the turnaround is '{turnaround}'. Make them agree")
        if twice := [key for key, count in Counter(entry.key for entry in self.entries).items() if count > 1]:
            raise BadValue(f"two entries are called {twice[0]!r}. Give one of them a 'name' of its own")
        return self

    @property
    def grid(self) -> Grid:
        turnaround = parse_start_time(self.turnaround)
        if turnaround.weekday is None and self.period.days and not self.period.days % 7:
            turnaround = turnaround._replace(weekday=self.first_day.weekday() if self.first_day else 0)
        return Grid(self.period, turnaround, zone(self.timezone or "UTC"))

    @property
    def lateness_allowed(self) -> timedelta:
        return self.grace or min(timedelta(minutes=1), self.period / 4)

    def entry(self, key: str) -> EntrySpec | None:
        return next((entry for entry in self.entries if entry.key == key), None)

    def describe(self) -> str:
        return f"Every {format_duration(self.period)} from {self.grid.turnaround}"
