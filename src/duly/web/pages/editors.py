"""The pages of the task editor and the schedule editor."""

from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from duly.formats.export import as_written, dump_yaml
from duly.model.schedules.kinds import KINDS
from duly.service.facade import Service
from duly.text import format_instant
from duly.timing.names import MONTHS, WEEKDAYS
from duly.timing.presets import Preset, from_cron
from duly.timing.relative_times import format_time_of_day
from duly.web.auth import Caller
from duly.web.pages import task_fields
from duly.web.pages.dialogs.common import versions_of
from duly.web.pages.rendering import link, render
from duly.web.pages.suggestions import suggestions

router = APIRouter()


@router.get("/new-task")
def new_task(request: Request, service: Caller) -> Response:
    service.actor.require("editor")
    own = service.actor.projects
    yaml = dump_yaml({"command": None, "project": min(own)}) if own else ""
    return _task_editor(request, service, yaml, task=None, versions=[])


@router.get("/tasks/{name}/edit")
def edit_task(request: Request, service: Caller, name: str) -> Response:
    service.actor.require("editor")
    versions = versions_of(service, task=name)
    task = service.show(name)
    yaml = dump_yaml(as_written("task", task.draft_definition or task.definition, sort=False))
    return _task_editor(request, service, yaml, task=task, versions=versions)


@router.get("/tasks/{name}/schedule")
def edit_schedule(request: Request, service: Caller, name: str) -> Response:
    service.actor.require("editor")
    version, pause_version = versions_of(service, task=name, pause=name)
    task = service.show(name)
    if task.revision is None:
        return RedirectResponse(link(request, "tasks", name, "edit"), 303)
    schedule = task.definition.get("schedule") or {}
    return render(
        request,
        "schedule_editor",
        task=task,
        version=version,
        pause_version=pause_version,
        schedule=schedule,
        kind=_kind(schedule),
        preset=_preset(schedule.get("cron")),
        watermark=format_instant(task.data_through, task.schedule_timezone or task.timezone),
        names=suggestions(service),
        weekdays=WEEKDAYS,
        months=MONTHS,
    )


def _task_editor(request: Request, service: Service, yaml: str, **values: Any) -> Response:
    form = task_fields.TASK
    shown: dict[str, Any] = {"yaml": yaml, "values": form.values(yaml), "rows": form.rows(yaml)}
    return render(request, "task_editor", layout=task_fields, names=suggestions(service), **shown, **values)


def _kind(schedule: dict[str, Any]) -> str:
    return next((kind for kind in KINDS if kind in schedule), "cron")


def _preset(cron: str | None) -> dict[str, Any]:
    preset = from_cron(cron) if cron else Preset("daily")
    return {**asdict(preset), "at": format_time_of_day(preset.at), "expression": cron or ""}
