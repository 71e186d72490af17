"""The kinds of schedule. The rest of Duly asks this table, and keeps no list of its own."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import BeforeValidator, model_validator

from duly.errors import BadValue
from duly.model.schedules.fields import items, list_schema, one_of
from duly.model.schedules.triggers import FileSpec, WebhookSpec
from duly.model.validation.fields import Definition, PositiveDuration
from duly.timing.describe import cron_words
from duly.timing.durations import format_duration
from duly.timing.text import listed, tidy

EventType = Literal["succeeded", "failed", "started_by_hand", "started_on_schedule", "scheduled"]
Overlap = Literal["skip", "queue", "replace", "allow"]

_HAPPENED = {"started_by_hand": "been started by hand", "scheduled": "been scheduled"}


def _task_names(value: object) -> tuple[str, ...]:
    return tuple(sorted({tidy(name, "a task's name", 500) for name in items(value)}))


class EventSpec(Definition):
    """Something that happens to other tasks."""

    type: Annotated[EventType, one_of(*get_args(EventType))]
    """What happens. `scheduled` means that the task has begun to wait for its next time."""
    tasks: Annotated[tuple[str, ...], BeforeValidator(_task_names), list_schema(["import"])]
    """The names of the tasks to watch."""
    all: bool = False
    """Wait for the event from all of the tasks, instead of from any one."""
    within: PositiveDuration | None = None
    """With `all`: how far apart the first and the last of those events may be."""
    same_date: bool = False
    """With `all`: match only the events of runs that have the same business date."""

    @model_validator(mode="after")
    def _within_needs_all(self) -> Self:
        if self.within and not self.all:
            raise BadValue("'within' limits the wait for all of the tasks. Add all: true, or leave it out.")
        if self.same_date and not self.all:
            raise BadValue("'same_date' joins the events of all of the tasks. Add all: true, or leave it out.")
        if self.same_date and self.type == "scheduled":
            raise BadValue("the event 'scheduled' comes from no run, so it has no business date. Leave out same_date.")
        return self

    def describe(self) -> str:
        happened = _HAPPENED.get(self.type, self.type.replace("_", " "))
        if not self.all or len(self.tasks) == 1:
            return f"When {listed(self.tasks, 'or')} has {happened}"
        within = f" within {format_duration(self.within)}" if self.within else ""
        day = " for the same business date" if self.same_date else ""
        return f"When {listed(self.tasks)} have {'both' if len(self.tasks) == 2 else 'all'} {happened}{day}{within}"


class ScheduleKind(NamedTuple):
    """What sets one kind of schedule apart. Its name is also its key in a schedule."""

    describe: Callable[[Any], str]
    """Puts the key's value into plain words."""
    is_timed: bool = True
    """False for a trigger that waits for something other than the clock, and has a file in `transitions/triggers`."""
    is_flag: bool = False
    """The key's value is `true`, and its name alone is a short form."""
    overlap: Overlap = "skip"
    max_queued: int | None = 100


KINDS = {
    "every": ScheduleKind("Every {}".format),
    "cron": ScheduleKind(cron_words),
    "once": ScheduleKind(lambda _: "Once", is_flag=True),
    "at_startup": ScheduleKind(lambda _: "At startup", is_timed=False, is_flag=True),
    **dict.fromkeys(("daily", "weekly", "monthly"), ScheduleKind(lambda pattern: pattern.describe())),
    "event": ScheduleKind(EventSpec.describe, is_timed=False, overlap="queue", max_queued=None),
    "file": ScheduleKind(FileSpec.describe, is_timed=False, overlap="queue"),
    "webhook": ScheduleKind(WebhookSpec.describe, is_timed=False, overlap="queue", max_queued=None),
}
