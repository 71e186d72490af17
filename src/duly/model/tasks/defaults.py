"""The `defaults` of a task file. They are merged as it is read, so a stored task stands on its own."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, get_args, get_origin

from pydantic import BaseModel, Field, ValidationError, create_model
from pydantic.fields import FieldInfo

from duly.model.schedules.fields import one_of
from duly.model.schedules.keys import Misfire, long_form
from duly.model.schedules.kinds import Overlap
from duly.model.schedules.spec import ScheduleSpec
from duly.model.tasks.task import Task
from duly.model.validation.fields import Definition

_SCHEDULE_KEYS = ("misfire", "overlap")
# These say what one task does. Every other key of a task can be a default.
_OWN_KEYS = {*Task.ACTION_FIELDS, "description", "for_each", "undo", "registered", "signature"}
_TASK_FIELDS = {name: field for name, field in Task.model_fields.items() if name not in _OWN_KEYS}
_MERGED_BY_KEY = {"expect"} | {name for name, field in _TASK_FIELDS.items() if get_origin(field.annotation) is dict}


def _optional(field: FieldInfo) -> Any:
    annotation: Any = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
    return annotation | None, Field(default=None, alias=field.alias, description=field.description)


if TYPE_CHECKING:
    _TaskKeys = Definition
else:
    _TaskKeys = create_model(
        "TaskKeys", __base__=Definition, **{name: _optional(field) for name, field in _TASK_FIELDS.items()}
    )


class Defaults(_TaskKeys):
    """Default values for the tasks in this file. A task can override a default, or turn it off with an empty value."""

    misfire: Annotated[Misfire, one_of(*get_args(Misfire))] | None = None
    """What each schedule does about overdue occurrences."""
    overlap: Annotated[Overlap, one_of(*get_args(Overlap))] | None = None
    """What each schedule does while an earlier run has not ended. `allow` is ignored for tasks with a window."""


class DefaultsMerger:
    """Adds one file's defaults to its tasks, and validates equal schedules once."""

    def __init__(self, defaults: Defaults) -> None:
        given = {key: value for key, value in written_keys(defaults).items() if value not in (None, "")}
        self._for_schedule = {key: given.pop(key) for key in _SCHEDULE_KEYS if key in given}
        self._for_task = given
        self._merged_by_key = _MERGED_BY_KEY & given.keys()
        self._schedules: dict[tuple[str, bool], Any] = {}

    def task(self, own: Mapping[str, Any]) -> dict[str, Any]:
        """Return the task's keys with the defaults added. Bad values stay, for validation to find."""
        task = {**self._for_task, **own}
        if task.get("window") is False:
            del task["window"]
        for name in self._merged_by_key:
            if isinstance(own.get(name), dict):
                default = self._for_task[name]
                default = default if isinstance(default, dict) else written_keys(default)
                # To a parameter, null is a value. An exit code is a number in the defaults, and may be text here.
                empty = {str(key) for key, value in own[name].items() if value is None and name != "params"}
                off = empty.intersection(map(str, default))
                task[name] = {key: value for key, value in (default | own[name]).items() if str(key) not in off}
        if (schedule := task.get("schedule")) is not None:
            key = (repr(schedule), task.get("window") is not None)
            if key not in self._schedules:
                self._schedules[key] = self._schedule(schedule, has_window=key[1])
            task["schedule"] = self._schedules[key]
        return task

    def misfits(self, task: Mapping[str, Any], own: Mapping[str, Any]) -> list[str]:
        """Return the defaults that a merged task cannot have, such as `stdin` for a function.

        The task's own rules decide: a default does not fit if adding it gives an error that was not there before.
        """
        added = [key for key in self._for_task if key in task and key not in own]
        fitting = {key: value for key, value in task.items() if key not in added}
        errors, misfits = _errors(fitting) if added else set(), []
        for key in added:
            if (after := _errors({**fitting, key: task[key]})) <= errors:
                fitting[key], errors = task[key], after
            else:
                misfits.append(key)
        return misfits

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


def _errors(task: Mapping[str, Any]) -> set[tuple[object, str]]:
    try:
        Task.model_validate(task)
    except ValidationError as error:
        return {(each["loc"], each["msg"]) for each in error.errors()}
    return set()
