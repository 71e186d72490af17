"""A schedule in plain words, and the warnings on saving it."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from duly.model.schedules.fields import read_between
from duly.timing.describe import cron_warnings, cron_words
from duly.timing.durations import format_duration, parse_duration
from duly.timing.relative_times import format_time_of_day, is_relative, local_reading
from duly.timing.text import listed
from duly.timing.zones import zone

if TYPE_CHECKING:
    from duly.model.schedules.spec import EventSpec, ScheduleSpec

_ANY_NOW = datetime(2030, 1, 1, tzinfo=UTC)
_HAPPENED = {
    "succeeded": "succeeded",
    "failed": "failed",
    "started_by_hand": "been started by hand",
    "started_on_schedule": "started on schedule",
    "scheduled": "been scheduled",
}


def describe(spec: "ScheduleSpec") -> str:
    words = _rule_words(spec)
    if spec.calendar and spec.if_closed == "skip":
        words += f", when {spec.calendar} is open"
    elif spec.calendar:
        words += f", or on the {spec.if_closed} open day when {spec.calendar} is closed"
    return f"{words}, until {spec.end}" if spec.end else words


def warnings(spec: "ScheduleSpec") -> list[str]:
    found = list(cron_warnings(spec.cron)) if spec.cron else spec.pattern.warnings() if spec.pattern else []
    if spec.between and spec.repeat:
        first, last = (datetime.combine(_ANY_NOW, end) for end in read_between(spec.between))
        if last - first < spec.repeat:
            found.append(
                f"'repeat' is longer than {spec.between}, so it runs only at {format_time_of_day(first.time())}."
            )
    gap = parse_duration(spec.every) if spec.every else spec.repeat
    if spec.jitter and gap and spec.jitter > gap:
        found.append(f"'jitter' is longer than the {format_duration(gap)} between runs, and is cut to fit.")
    return found


def _rule_words(spec: "ScheduleSpec") -> str:
    if spec.every:
        return f"Every {spec.every}"
    if spec.cron:
        return cron_words(spec.cron)
    if spec.pattern:
        return spec.pattern.describe() + _time_words(spec)
    if spec.event:
        return _event_words(spec.event)
    if spec.at_startup:
        return "At startup"
    return f"Once at {spec.start}" if spec.start and spec.start.lower() not in ("*", "now") else "Once, when saved"


def _time_words(spec: "ScheduleSpec") -> str:
    if spec.repeat:
        hours = f" from {spec.between.replace('-', ' to ')}" if spec.between else ""
        return f", every {format_duration(spec.repeat, days=False)}{hours}"
    if spec.at:
        return f" at {listed([format_time_of_day(clock) for clock in spec.at])}"
    if spec.start and (":" in spec.start or not is_relative(spec.start)):
        reading = local_reading(spec.start, now=_ANY_NOW, zone=zone(spec.timezone or "UTC"))
        return f" at {format_time_of_day(reading.time().replace(microsecond=0))}"
    return " at the time of day of its start"


def _event_words(event: "EventSpec") -> str:
    if not event.all or len(event.tasks) == 1:
        return f"When {listed(event.tasks, 'or')} has {_HAPPENED[event.type]}"
    within = f" within {format_duration(event.within)}" if event.within else ""
    return (
        f"When {listed(event.tasks)} have {'both' if len(event.tasks) == 2 else 'all'} {_HAPPENED[event.type]}{within}"
    )
