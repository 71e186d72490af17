"""The keys of a schedule, and their validation."""

import json
import operator
import re
from datetime import UTC, datetime, time, timedelta
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, GetJsonSchemaHandler, model_validator
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema

from duly.errors import BadValue
from duly.model.schedules.fields import (
    Between,
    CronText,
    IntervalText,
    check_repeat,
    items,
    list_schema,
    one_of,
    read_between,
)
from duly.model.schedules.kinds import KINDS, EventSpec, Overlap
from duly.model.schedules.patterns import DailySpec, MonthlySpec, WeeklySpec
from duly.model.schedules.triggers import FileSpec, WebhookSpec
from duly.model.validation import fields
from duly.model.validation.fields import Definition, Duration, Moment, PositiveDuration, TimeOfDay, ZoneName, or_just
from duly.timing.cron import MAX_LENGTH
from duly.timing.relative_times import is_relative, local_reading, parse_moment
from duly.timing.text import listed, shown, tidy
from duly.timing.zones import zone

Misfire = Literal["run_once", "skip", "run_all"]
IfClosed = Literal["skip", "next", "previous"]

_TIMING_KEYS = {*KINDS, "at", "repeat", "between", "timezone", "calendar", "if_closed", "jitter"}
_INTERVAL = re.compile(r"(?i)@?every\b:? ?(.*)|([0-9.]+ ?[a-z][a-z0-9]*)")
_ANY_NOW = datetime(2030, 1, 1, tzinfo=UTC)


def _times_of_day(value: object) -> tuple[time, ...]:
    return tuple(sorted(set(map(fields.read_time_of_day, items(value)))))


class ScheduleKeys(Definition):
    every: IntervalText | None = None
    """At `start`, then at this interval with no drift. `s m h` are elapsed time; `d w` keep the local time of day."""
    cron: CronText | None = None
    """Five fields or `@daily`, as in Debian's cron; or six or seven fields, seconds first, as in Quartz."""
    once: bool = False
    """Run once: at `start`, or else when it is saved. A new `start` schedules it again."""
    at_startup: bool = False
    """One run for each boot of the task's host."""
    daily: DailySpec | None = None
    """Every day or every nth day, such as `{every: 3}`."""
    weekly: WeeklySpec | None = None
    """On some weekdays, such as `{every: 2, days: [fri, sat]}`."""
    monthly: MonthlySpec | None = None
    """On some days of the month, such as `{days: [1, last]}` or `{weeks: [first], weekdays: [mon]}`."""
    event: EventSpec | None = None
    """When something happens to other tasks, such as `{type: succeeded, tasks: [import]}`."""
    file: Annotated[FileSpec, or_just("glob", FileSpec | str)] | None = None
    """One run for each file that arrives, such as `{glob: "in/*.csv", stable_for: 30s}`."""
    webhook: WebhookSpec | None = None
    """One run for each request to `POST /hooks/TASK` that is authenticated with `secret`."""

    at: Annotated[tuple[TimeOfDay, ...], BeforeValidator(_times_of_day), list_schema(["06:30", "18:00"])] | None = None
    """The times of day, for `daily`, `weekly` and `monthly`."""
    repeat: Annotated[PositiveDuration, AfterValidator(check_repeat)] | None = None
    """Instead of `at`: repeat at this interval through each chosen day, by the local clock."""
    between: Between | None = None
    """With `repeat`: from the first time of day to the second, both included. It may cross midnight."""

    timezone: ZoneName | None = None
    """An IANA name. By default the machine's zone when the task is saved."""
    start: Moment | None = None
    """Nothing is due before this: a local time, or ISO 8601 with an offset. By default the time of saving."""
    end: Moment | None = None
    """Nothing is due after this. A bare date includes that whole day."""
    misfire: Annotated[Misfire, one_of(*get_args(Misfire))] = "run_once"
    """What to do with overdue occurrences.

    `run_once` runs the latest, `skip` runs only those within `grace`, and `run_all` runs all of them in order.
    """
    grace: Duration = timedelta(seconds=60)
    """With `misfire: skip`: how late an occurrence may be and still run."""
    catchup_limit: Annotated[int, Field(ge=1, le=100_000)] = 1000
    """With `misfire: run_all`: the maximum number of overdue occurrences to run. The latest are chosen."""
    overlap: Annotated[Overlap, one_of(*get_args(Overlap))] | None = None
    """What to do if an earlier run has started and not ended.

    By default `skip`, but `queue` for events, files and webhooks.
    """
    max_queued: Annotated[int, Field(ge=1, le=1_000_000_000)] | None = None
    """Skip new occurrences when this many runs are waiting to start.

    By default 100, with no limit for events and webhooks.
    """
    calendar: (
        Annotated[str, BeforeValidator(lambda name: tidy(name, "a calendar's name", 500)), Field(min_length=1)] | None
    ) = None
    """The name of a calendar, which says what days are open."""
    if_closed: Annotated[IfClosed, one_of(*get_args(IfClosed))] = "skip"
    """On a closed day: `skip`, or move to the same time on the `next` or `previous` open day."""
    jitter: Duration | None = None
    """Delay each run by up to this much. The delay is stable for a task."""
    paused: bool = False
    """Whether a new schedule starts paused. It has no effect on an existing schedule."""

    @model_validator(mode="before")
    @classmethod
    def _read_short_forms(cls, value: Any) -> Any:
        return long_form(value)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if len(self.model_fields_set) == 1 and (self.cron or self.every):
            return self
        given = [kind for kind in KINDS if getattr(self, kind)]
        if len(given) != 1:
            found = f"this one has {listed(given)}" if given else "this one has none"
            raise BadValue(f"a schedule takes exactly one of {listed(list(KINDS), 'or')}; {found}")
        self._check_times_of_day()
        self._check_calendar()
        if self.start and self.end and not is_relative(self.start) and not is_relative(self.end):
            local = zone(self.timezone or "UTC")
            start = parse_moment(self.start, now=_ANY_NOW, zone=local)
            doubt = timedelta(hours=0 if self.timezone else 14)  # the zone is not fixed yet
            if parse_moment(self.end, now=_ANY_NOW, zone=local, end_of_day=True) + doubt < start:
                raise BadValue(f"'end' ({self.end}) is before 'start' ({self.start}). Move one of them.")
        return self

    def _check_times_of_day(self) -> None:
        if self.pattern is None:
            for key in ("at", "repeat", "between"):
                if getattr(self, key):
                    fix = "For the time of the first run, use 'start'." if key == "at" else "Use one of those."
                    raise BadValue(f"{key!r} goes with daily, weekly or monthly, not with {self.kind}. {fix}")
        elif self.at and self.repeat:
            raise BadValue("give 'at' or 'repeat', not both. To repeat from a time of day, use 'between'.")
        elif self.between and not self.repeat:
            raise BadValue("'between' needs 'repeat', such as repeat: 30m")
        elif not (self.start or self.at or self.repeat):
            raise BadValue(f"{self.kind} needs a time of day. Add 'at', such as at: \"06:30\", or 'repeat' or 'start'.")

    def _check_calendar(self) -> None:
        if self.calendar is None and self.monthly and self.monthly.needs_calendar:
            raise BadValue("open days are counted by a calendar. Name one with 'calendar', or count 'weekday' instead.")
        if self.if_closed != "skip" and self.calendar is None:
            raise BadValue("'if_closed' needs a calendar. Name one with 'calendar'.")
        if self.if_closed != "skip" and not self.is_timed:
            raise BadValue(f"{self.kind!r} has no time that could be moved. Use if_closed: skip.")
        if self.if_closed != "skip" and self.crosses_midnight:
            raise BadValue("a span across midnight lies on two days, and cannot be moved to one. Use if_closed: skip.")

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        written = handler(schema)
        # Keywords for objects say nothing about text, so one schema serves both forms, and editors name the faulty key.
        handler.resolve_ref_schema(written).update(type=["object", "string"], examples=["30 2 * * *", "every 10s"])
        return written

    @property
    def kind(self) -> str:
        return next(filter(self.__dict__.get, KINDS))

    @property
    def is_timed(self) -> bool:
        return KINDS[self.kind].is_timed

    @property
    def pattern(self) -> DailySpec | WeeklySpec | MonthlySpec | None:
        return self.daily or self.weekly or self.monthly

    @property
    def crosses_midnight(self) -> bool:
        return self.between is not None and operator.gt(*read_between(self.between))

    @property
    def overlap_policy(self) -> Overlap:
        return self.overlap or KINDS[self.kind].overlap

    @property
    def queue_limit(self) -> int | None:
        return self.max_queued or KINDS[self.kind].max_queued

    def timing_key(self) -> str:
        """Return a key that is equal for two schedules when the keys that decide their times are equal."""
        data = self.model_dump(mode="json", include=_TIMING_KEYS, exclude_defaults=True)
        if self.cron:
            data["cron"] = self.cron.upper()
        if not self.jitter:
            data.pop("jitter", None)
        local = zone(self.timezone or "UTC")
        for key, text in (("start", self.start), ("end", self.end)):
            if text and is_relative(text):
                data[key] = text.lower().replace(" ", "")
            elif text:
                instant = parse_moment(text, now=_ANY_NOW, zone=local, end_of_day=key == "end")
                reading = local_reading(text, now=_ANY_NOW, zone=local) if key == "start" else None
                data[key] = f"{instant.isoformat()} {reading or ''}"
        return json.dumps(data, separators=(",", ":"))


def long_form(value: Any) -> Any:
    """Expand a short form into its keys. Anything that is not a short form is left for validation."""
    if isinstance(value, str):
        text = tidy(value, "a schedule", MAX_LENGTH)
        if interval := _INTERVAL.fullmatch(text):
            return {"every": interval[1] or interval[2] or ""}
        word = text.lower().replace(" ", "_")
        if word in KINDS and KINDS[word].is_flag:
            return {word: True}
        value = {"cron": f"@{word}" if word in ("hourly", "daily", "weekly", "monthly", "yearly") else text}
    if not isinstance(value, dict):
        if isinstance(value, ScheduleKeys):
            return value
        raise BadValue(
            f"{shown(value)} is not a schedule. Write a cron expression, 'every 10s', or keys such as 'daily'."
        )
    if isinstance(cron := value.get("cron"), str) and cron.strip().lower() == "@reboot":
        value = {**value, "cron": None, "at_startup": True}
    if value.get("daily") is True:
        value = {**value, "daily": {}}
    for key in ("weekly", "monthly"):
        if isinstance(value.get(key), str | list | tuple):
            value = {**value, key: {"days": value[key]}}
    return value
