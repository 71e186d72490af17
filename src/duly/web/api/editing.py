"""What the console's two editors ask while someone types, and when they save."""

from datetime import datetime
from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from duly.errors import BadValue, InvalidDefinition, Refused
from duly.service.definitions.edit import EditService, SavedTask, ScheduleReview
from duly.service.facade import context_of
from duly.timing.presets import Preset, PresetKind, to_cron
from duly.timing.relative_times import parse_time_of_day
from duly.web.auth import Caller
from duly.web.errors import Fault
from duly.web.pages import task_form

router = APIRouter(prefix="/editor", tags=["Editor"])


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class CronPreset(_Body):
    kind: PresetKind
    every: str = "5"
    minute: str = "0"
    at: str = "00:00"
    weekdays: list[str] = Field(default=[], max_length=7)
    day: str = "1"
    expression: str = ""

    def cron(self) -> str:
        fields: dict[str, Any] = {**dict(self), "at": parse_time_of_day(self.at), "weekdays": tuple(self.weekdays)}
        return to_cron(Preset(**fields))


class ScheduleForm(_Body):
    task: str
    schedule: dict[str, Any] | None
    """The keys of a schedule; null for none."""
    preset: CronPreset | None = None
    """Builds the schedule's `cron`."""
    data_start: str | None = None
    """Where to move the watermark, absolute or relative."""

    def built(self) -> dict[str, Any] | None:
        return {**(self.schedule or {}), "cron": self.preset.cron()} if self.preset else self.schedule


class ScheduleSaving(ScheduleForm):
    version: int
    skip_data: bool = False
    paused: bool | None = None
    """Null leaves it as it is."""
    overwrite: bool = False
    reason: str | None = None


class ScheduleCheck(BaseModel):
    problems: list[Fault] = []
    review: ScheduleReview | None = None
    cron: str | None = None
    times: list[str] = []
    """The review's times as the schedule's zone reads them."""


class TaskForm(_Body):
    name: str
    yaml: str
    """The task's keys, as they stand under its name in a task file."""
    fields: dict[str, str] = {}
    """The form's fields that were changed, by their dotted keys. They are laid over `yaml`."""
    version: int | None = None
    """Null for a new task."""
    overwrite: bool = False


class TaskSaving(TaskForm):
    draft: bool = False
    reason: str | None = None


class TaskCheck(BaseModel):
    problems: list[Fault] = []
    yaml: str | None = None
    """With the fields laid over it; null where that cannot be done."""
    fields: dict[str, str] | None = None
    review: SavedTask | None = None


@router.post("/schedule/review")
def review_schedule(body: ScheduleForm, service: Caller) -> ScheduleCheck:
    """The sentence, the next times and the warnings. A fault in what was typed is part of the answer."""
    service.actor.require("editor")
    check = ScheduleCheck()
    try:
        schedule = body.built()
        check.cron = str(schedule["cron"]) if schedule and body.preset else None
        check.review = EditService(context_of(service)).review_schedule(body.task, schedule, data_start=body.data_start)
        check.times = [_reading(at) for at in check.review.times]
    except (BadValue, InvalidDefinition, Refused) as error:
        check.problems = _faults(error, body.task)
    return check


@router.post("/schedule")
def save_schedule(body: ScheduleSaving, service: Caller) -> SavedTask:
    """Deploy a schedule, move the watermark, and pause or resume, in one transaction."""
    service.actor.require("editor")
    terms = body.model_dump(exclude={"task", "schedule", "preset"})
    return EditService(context_of(service)).save_schedule(body.task, body.built(), **terms)


@router.post("/task/review")
def review_task(body: TaskForm, service: Caller) -> TaskCheck:
    """The task as YAML and as fields, and what saving it would change. A fault is part of the answer."""
    service.actor.require("editor")
    check = TaskCheck()
    try:
        check.yaml = task_form.merged(body.yaml, body.fields)
        check.fields = task_form.values(check.yaml)
        check.review = EditService(context_of(service)).save_task(
            body.name, check.yaml, version=body.version, overwrite=body.overwrite, dry_run=True
        )
    except (BadValue, InvalidDefinition, Refused) as error:
        check.problems = _faults(error, body.name.strip())
    return check


@router.post("/task")
def save_task(body: TaskSaving, service: Caller) -> SavedTask:
    """Add or replace one task, or save a draft of it."""
    service.actor.require("editor")
    terms = body.model_dump(exclude={"name", "yaml", "fields"})
    return EditService(context_of(service)).save_task(body.name, task_form.merged(body.yaml, body.fields), **terms)


def _reading(at: datetime) -> str:
    return f"{at:%a} {at.day} {at:%b %Y, %H:%M}" + (f":{at:%S}" if at.second else "") + f" {at:%Z}"


def _faults(error: Exception, task: str) -> list[Fault]:
    if not isinstance(error, InvalidDefinition):
        return [Fault(message=str(error))]
    return [
        Fault(message=each.message, path=each.path.removeprefix(f"tasks.{task}").lstrip("."), line=each.line)
        for each in error.problems
    ]
