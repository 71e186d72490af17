"""API routes with which the console's task and schedule editors validate and save."""

from typing import Any

from fastapi import APIRouter
from pydantic import BaseModel, Field

from duly.errors import BadValue, InvalidDefinition, Refused
from duly.service.definitions.edit import EditService, SavedTask, ScheduleReview
from duly.service.facade import context_of
from duly.text import format_instant
from duly.timing.presets import Preset, PresetKind, to_cron
from duly.timing.relative_times import parse_time_of_day
from duly.web.api.common import RequestBody
from duly.web.auth import Caller
from duly.web.errors import ErrorDetail
from duly.web.pages.forms.form import Form, Row
from duly.web.pages.task_fields import TASK

router = APIRouter(prefix="/editor", tags=["Editor"])


class CronPreset(RequestBody):
    """The fields of the cron builder, as typed."""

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


class ScheduleForm(RequestBody):
    """The contents of the schedule editor."""

    task: str
    schedule: dict[str, Any] | None
    """The keys of a schedule; null for none."""
    preset: CronPreset | None = None
    """Builds the schedule's `cron`."""
    data_start: str | None = None
    """Where to move the watermark, absolute or relative."""

    def to_schedule(self) -> dict[str, Any] | None:
        return {**(self.schedule or {}), "cron": self.preset.cron()} if self.preset else self.schedule


class SaveSchedule(ScheduleForm):
    """A schedule to save."""

    version: int
    skip_data: bool = False
    paused: bool | None = None
    """Null leaves it as it is."""
    overwrite: bool = False
    reason: str | None = None


class ScheduleCheck(BaseModel):
    """The result of reviewing a schedule."""

    problems: list[ErrorDetail] = []
    review: ScheduleReview | None = None
    cron: str | None = None
    times: list[str] = []
    """The review's times as text, in the schedule's zone."""
    counts_from: str | None = None
    """The day, or the time, from which a cycle counts."""


class FormRow(RequestBody):
    """One row of a list, such as a step."""

    was: int | None = None
    """Its index in `yaml`; null for a new row."""
    fields: dict[str, str] = Field(default={})
    """Those that were changed."""


class YamlForm(RequestBody):
    """A definition as it was loaded, and what a form has changed in it."""

    name: str
    yaml: str
    """Its keys, as they stand under its name in a task file."""
    fields: dict[str, str] = Field(default={})
    """The form's fields that were changed, by their dotted keys. They are merged into `yaml`."""
    rows: dict[str, list[FormRow]] = Field(default={})
    """The lists that were changed, with all their rows."""

    def merged(self, form: Form) -> str:
        rows = {key: [Row(row.was, row.fields) for row in listed] for key, listed in self.rows.items()}
        return form.merged(self.yaml, self.fields, rows)


class FormCheck(BaseModel):
    """The result of reviewing a form."""

    problems: list[ErrorDetail] = []
    yaml: str | None = None
    """With the fields merged in; null where that cannot be done."""
    fields: dict[str, str] | None = None
    rows: dict[str, list[dict[str, str]] | None] = {}

    def read(self, body: YamlForm, form: Form) -> str:
        """Fill in both views of the definition, and return its YAML."""
        self.yaml = body.merged(form)
        self.fields, self.rows = form.values(self.yaml), form.rows(self.yaml)
        return self.yaml


class TaskForm(YamlForm):
    """The contents of the task editor."""

    version: int | None = None
    """Null for a new task."""
    overwrite: bool = False


class SaveTask(TaskForm):
    """A task to save."""

    draft: bool = False
    reason: str | None = None


class TaskCheck(FormCheck):
    """The result of reviewing a task."""

    review: SavedTask | None = None


@router.post("/schedule/review")
def review_schedule(body: ScheduleForm, service: Caller) -> ScheduleCheck:
    """Describe a schedule, with its next times and warnings. Invalid input is reported in `problems`."""
    service.actor.require("editor")
    check = ScheduleCheck()
    try:
        schedule = body.to_schedule()
        check.cron = str(schedule["cron"]) if schedule and body.preset else None
        check.review = EditService(context_of(service)).review_schedule(body.task, schedule, data_start=body.data_start)
        check.times = [f"{at:%a} {format_instant(at, check.review.timezone, short=True)}" for at in check.review.times]
        if start := check.review.counts_from:
            is_interval = isinstance(schedule, dict) and "every" in schedule
            check.counts_from = f"{start:%a %Y-%m-%d %H:%M}" if is_interval else f"{start:%a %Y-%m-%d}"
    except (BadValue, InvalidDefinition, Refused) as error:
        check.problems = error_details(error, f"tasks.{body.task}")
    return check


@router.post("/schedule")
def save_schedule(body: SaveSchedule, service: Caller) -> SavedTask:
    """Deploy a schedule, move the watermark, and pause or resume, in one transaction."""
    service.actor.require("editor")
    options = body.model_dump(exclude={"task", "schedule", "preset"})
    return EditService(context_of(service)).save_schedule(body.task, body.to_schedule(), **options)


@router.post("/task/review")
def review_task(body: TaskForm, service: Caller) -> TaskCheck:
    """Return the task as YAML and as fields, and what saving would change. Invalid input is reported in `problems`."""
    service.actor.require("editor")
    check = TaskCheck()
    try:
        check.review = EditService(context_of(service)).save_task(
            body.name, check.read(body, TASK), version=body.version, overwrite=body.overwrite, dry_run=True
        )
    except (BadValue, InvalidDefinition, Refused) as error:
        check.problems = error_details(error, f"tasks.{body.name.strip()}")
    return check


@router.post("/task")
def save_task(body: SaveTask, service: Caller) -> SavedTask:
    """Add or replace one task, or save a draft of it."""
    service.actor.require("editor")
    options = body.model_dump(exclude={"name", "yaml", "fields", "rows"})
    return EditService(context_of(service)).save_task(body.name, body.merged(TASK), **options)


def error_details(error: Exception, within: str) -> list[ErrorDetail]:
    """List an error's problems, with their paths as seen from the definition at `within`."""
    if not isinstance(error, InvalidDefinition):
        return [ErrorDetail(message=str(error))]
    return [
        ErrorDetail(message=each.message, path=each.path.removeprefix(within).lstrip("."), line=each.line)
        for each in error.problems
    ]
