"""A schedule as a Python object, with no store behind it."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from itertools import islice
from typing import Any, Literal, TypedDict, TypeVar, Unpack
from zoneinfo import ZoneInfo

from pydantic import ValidationError

from duly.errors import BadValue, InvalidDefinition
from duly.model.bundle import Source
from duly.model.schedules.calendar import CalendarSpec
from duly.model.schedules.keys import long_form
from duly.model.schedules.spec import ScheduleSpec
from duly.model.validation.errors import explain, located
from duly.model.validation.fields import Definition
from duly.timing.instants import from_micros, to_micros
from duly.timing.local_zone import machine_zone
from duly.timing.text import shown
from duly.timing.timeline import Timeline

_Length = str | float | timedelta
_Spec = TypeVar("_Spec", bound=Definition)
_INLINE = "its calendar"


class ScheduleKeys(TypedDict, total=False):
    """The keys of a schedule, as in a task file."""

    every: _Length
    cron: str
    once: bool
    at_startup: bool
    daily: Mapping[str, Any] | bool
    weekly: Mapping[str, Any] | Sequence[str]
    monthly: Mapping[str, Any] | Sequence[str | int]
    event: Mapping[str, Any]
    file: str | Mapping[str, Any]
    webhook: Mapping[str, Any]
    at: str | time | Sequence[str | time]
    repeat: _Length
    between: str | Sequence[str | time]
    timezone: str | ZoneInfo | None
    start: str | date | None
    end: str | date | None
    misfire: Literal["run_once", "skip", "run_all"]
    grace: _Length
    catchup_limit: int
    overlap: Literal["skip", "queue", "replace", "allow"] | None
    max_queued: int | None
    calendar: str | Mapping[str, Any] | None
    if_closed: Literal["skip", "next", "previous"]
    jitter: _Length | None
    paused: bool


class Schedule:
    """When something is due: `Schedule("every 10s")`, or `Schedule(cron="30 6 * * *", timezone="Europe/Berlin")`.

    The keys are those of a task file. `calendar` is a name that a Scheduler knows, or a mapping of a calendar's keys.
    A bad schedule raises ValueError.
    """

    spec: ScheduleSpec
    """The checked keys. A missing timezone stays missing here, so that it is fixed on saving."""
    calendar: CalendarSpec | None
    """The calendar, if it was given by its keys."""

    def __init__(self, short_form: str | None = None, /, **keys: Unpack[ScheduleKeys]) -> None:
        data = {} if short_form is None else dict(long_form(short_form))
        if twice := [key for key in keys if data.get(key)]:
            raise BadValue(f"{twice[0]!r} is given twice: by {shown(short_form)} and by its key. Leave one out.")
        data.update(keys)
        self.calendar = None
        if isinstance(data.get("calendar"), Mapping | CalendarSpec):
            self.calendar = _checked(CalendarSpec, data["calendar"], "calendar")
            data["calendar"] = _INLINE
        self.spec = _checked(ScheduleSpec, data)
        self._made_at = datetime.now(UTC)
        self._planned: Timeline | None = None

    def describe(self) -> str:
        """The schedule in plain words, such as "Every Mon, Wed, Fri at 06:30"."""
        return self.spec.describe()

    def warnings(self) -> list[str]:
        """What may not be as it was meant, such as a day that some months lack."""
        return self.spec.warnings()

    def next_after(self, instant: datetime) -> datetime | None:
        """The first time strictly later than an aware instant, in the schedule's zone; None if there is no more.

        Jitter is left out, as it depends on the task.
        """
        found = self.upcoming(instant, 1)
        return found[0] if found else None

    def upcoming(self, after: datetime, count: int = 5) -> list[datetime]:
        """The first `count` times strictly later than an aware instant; fewer if the schedule ends."""
        if not isinstance(after, datetime) or after.utcoffset() is None:
            raise BadValue(f"{shown(after)} is not an aware datetime. Give it a zone, as datetime.now(UTC) has.")
        timeline = self._timeline()
        slots = islice(timeline.open_slots(to_micros(after)), max(count, 0))
        return [from_micros(slot.at).astimezone(timeline.zone) for slot in slots]

    def _timeline(self) -> Timeline:
        if self._planned is None:
            if self.spec.calendar and self.calendar is None:
                raise BadValue(
                    f"the times need the definition of the calendar {self.spec.calendar!r}. "
                    "Pass this schedule to a Scheduler that has it, or give its keys, "
                    "such as calendar={'weekdays': 'mon-fri'}."
                )
            spec = self.spec.model_copy(update={"timezone": self.spec.timezone or machine_zone()})
            self._planned = spec.timeline(saved_at=self._made_at, calendar=self.calendar, open_start=True)
        return self._planned

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schedule) and (self.spec, self.calendar) == (other.spec, other.calendar)

    def __hash__(self) -> int:
        return hash((self.spec, self.calendar))

    def __str__(self) -> str:
        return self.describe()

    def __repr__(self) -> str:
        keys = self.spec.to_data() | ({"calendar": self.calendar.to_data()} if self.calendar else {})
        return f"Schedule({', '.join(f'{key}={value!r}' for key, value in keys.items())})"


def _checked(model: type[_Spec], data: object, *within: str) -> _Spec:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise InvalidDefinition(located(explain(error, model), Source("program"), within)) from None
