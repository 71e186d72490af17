"""The pages of the task editor and the schedule editor."""

from dataclasses import asdict
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from duly.formats.export import as_written, dump_yaml
from duly.model.schedules.kinds import KINDS
from duly.service.facade import Service, context_of
from duly.service.tasks.list import TaskListService
from duly.text import format_instant
from duly.timing.names import MONTHS, WEEKDAYS
from duly.timing.presets import Preset, from_cron
from duly.timing.relative_times import format_time_of_day
from duly.web.auth import Caller
from duly.web.pages import task_fields, task_form
from duly.web.pages.rendering import PAGE_SIZE, link, render

router = APIRouter()


@router.get("/new-task")
def new_task(request: Request, service: Caller) -> Response:
    service.actor.require("editor")
    own = service.actor.projects
    return _task_editor(request, service, None, dump_yaml({"command": None, "project": min(own)}) if own else "")


@router.get("/tasks/{name}/edit")
def edit_task(request: Request, service: Caller, name: str) -> Response:
    service.actor.require("editor")
    task = service.show(name)
    return _task_editor(request, service, task, dump_yaml(as_written("task", task.draft_definition or task.definition)))


@router.get("/tasks/{name}/schedule")
def edit_schedule(request: Request, service: Caller, name: str) -> Response:
    service.actor.require("editor")
    task = service.show(name)
    if task.revision is None:
        return RedirectResponse(link(request, "tasks", name, "edit"), 303)
    schedule = task.definition.get("schedule") or {}
    others = TaskListService(context_of(service)).task_page(limit=500)
    return render(
        request,
        "schedule_editor",
        task=task,
        schedule=schedule,
        kind=_kind(schedule),
        preset=_preset(schedule.get("cron")),
        calendars={each.name: each.name for each in service.definitions("calendar")},
        watermark=format_instant(task.data_through, task.timezone),
        task_names=[each.name for each in others.items if each.name != task.name],
        many_tasks=others.total > PAGE_SIZE,
        zones=_zones(),
        weekdays=WEEKDAYS,
        months=MONTHS,
    )


def _task_editor(request: Request, service: Service, task: object, yaml: str) -> Response:
    facets = TaskListService(context_of(service)).facets()
    names = {"project": facets.projects, "category": facets.categories}
    for each in service.definitions():
        if each.kind in ("connection", "channel", "lock"):
            names.setdefault(each.kind, []).append(each.name)
    values = task_form.values(yaml)
    return render(request, "task_editor", task=task, yaml=yaml, values=values, layout=task_fields, names=names)


def _kind(schedule: dict[str, Any]) -> str:
    return next((kind for kind in KINDS if kind in schedule), "cron")


def _preset(cron: str | None) -> dict[str, Any]:
    preset = from_cron(cron) if cron else Preset("daily")
    return {**asdict(preset), "at": format_time_of_day(preset.at), "expression": cron or ""}


@cache
def _zones() -> list[str]:
    return sorted(name for name in available_timezones() if "/" in name or name == "UTC")
