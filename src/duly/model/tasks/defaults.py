"""The `defaults` of a task file. They are merged as it is read, so a stored task stands on its own."""

from collections.abc import Mapping
from typing import Annotated, Any, get_args

from pydantic import BaseModel, Field

from duly.model.actions.spec import Environment, ProcessText
from duly.model.alerts.notify import NotifyField
from duly.model.schedules.fields import one_of
from duly.model.schedules.keys import Misfire, long_form
from duly.model.schedules.kinds import Overlap
from duly.model.schedules.spec import ScheduleSpec
from duly.model.tasks.task import RetriesField
from duly.model.validation.fields import Definition, PositiveDuration, ZoneName
from duly.model.validation.names import Name

_SCHEDULE_KEYS = ("misfire", "overlap")


class Defaults(Definition):
    """Values for each task of this file that does not give its own. An empty value in a task turns one off."""

    timezone: ZoneName | None = None
    """The zone of tasks and timetables."""
    project: Name | None = None
    """The group that the tasks belong to."""
    category: Name | None = None
    """Only workers that serve this category take the tasks."""
    env: Environment = Field(default_factory=dict)
    """Environment variables. A task's own are added to these."""
    cwd: ProcessText | None = None
    """The working folder."""
    timeout: PositiveDuration | None = None
    """How long one attempt may take. Left out for tasks that run in a thread."""
    retries: RetriesField | None = None
    """How often a failed run is tried again."""
    notify: NotifyField | None = None
    """Which channels get alerts, and for which events."""
    misfire: Annotated[Misfire, one_of(*get_args(Misfire))] | None = None
    """What each schedule does about overdue occurrences."""
    overlap: Annotated[Overlap, one_of(*get_args(Overlap))] | None = None
    """What each schedule does while an earlier run has not ended. `allow` is left out for tasks with a window."""


class DefaultsMerger:
    """Adds one file's defaults to its tasks, and validates equal schedules once."""

    def __init__(self, defaults: Defaults) -> None:
        given = {key: value for key, value in defaults if value}
        self._for_schedule = {key: given.pop(key) for key in _SCHEDULE_KEYS if key in given}
        self._for_task = given
        self._schedules: dict[tuple[str, bool], Any] = {}

    def task(self, own: Mapping[str, Any]) -> dict[str, Any]:
        """Return the task's keys with the defaults added. Bad values stay, for validation to find."""
        task = {**self._for_task, **own}
        if task.get("window") is False:
            del task["window"]
        if "env" in self._for_task and isinstance(own.get("env"), dict):
            task["env"] = self._for_task["env"] | own["env"]
        if "timeout" in self._for_task and "timeout" not in own and _uses_a_thread(own):
            del task["timeout"]
        if (schedule := own.get("schedule")) is not None:
            key = (repr(schedule), task.get("window") is not None)
            if key not in self._schedules:
                self._schedules[key] = self._schedule(schedule, has_window=key[1])
            task["schedule"] = self._schedules[key]
        return task

    def timetable(self, own: Mapping[str, Any]) -> dict[str, Any]:
        zone = self._for_task.get("timezone")
        return {"timezone": zone, **own} if zone else dict(own)

    def _schedule(self, written: Any, *, has_window: bool) -> Any:
        added = dict(self._for_schedule)
        if has_window and added.get("overlap") == "allow":
            del added["overlap"]
        try:
            own = written_keys(written) if isinstance(written, ScheduleSpec) else long_form(written)
            return ScheduleSpec.model_validate(added | own)
        except ValueError:
            return written


def written_keys(definition: BaseModel) -> dict[str, Any]:
    """Return the keys that were set. Unlike `to_data`, this keeps one that was set to its default value."""
    fields = type(definition).model_fields
    return {fields[name].alias or name: value for name, value in definition if name in definition.model_fields_set}


def _uses_a_thread(task: Mapping[str, Any]) -> bool:
    steps = task.get("steps")
    for work in (task, *(steps if isinstance(steps, list | tuple) else ())):
        isolation = work.get("isolation") if isinstance(work, Mapping) else getattr(work, "isolation", None)
        if isinstance(isolation, str) and isolation.strip().lower() == "thread":
            return True
    return False
