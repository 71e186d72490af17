"""The pages that list tasks, show one with its revisions, and import them."""

from typing import Any

from fastapi import APIRouter, Request, Response

from duly.formats.export import as_written
from duly.model.history.trends import RangeName
from duly.service.definitions.diff import diff
from duly.service.facade import context_of
from duly.timing.instants import from_micros
from duly.web.auth import Caller
from duly.web.pages.rendering import PAGE_SIZE, offset_of, render
from duly.web.pages.schedules import task_listing, trend_panel

router = APIRouter()


@router.get("/tasks")
def tasks_page(
    request: Request, service: Caller, text: str = "", project: str = "", category: str = "", page: int = 1
) -> Response:
    return render(request, "tasks", **task_listing(service, text, page, project=project, category=category))


@router.get("/tasks/{name}")
def task_page(request: Request, service: Caller, name: str, range: RangeName = "24h") -> Response:
    task = service.show(name)
    written = as_written("task", task.definition)
    pending = diff(task.definition if task.revision else None, task.draft_definition) if task.draft else ""
    runs, insight = service.runs(name, limit=8), trend_panel(service, name, range)
    shown: dict[str, Any] = {"written": written, "pending": pending, "runs": runs, "insight": insight, "range": range}
    return render(request, "task", task=task, store_now=from_micros(context_of(service).now()), **shown)


@router.get("/tasks/{name}/history")
def history_page(request: Request, service: Caller, name: str, page: int = 1) -> Response:
    revisions = service.history(name)
    shown = revisions[offset_of(page) :][:PAGE_SIZE]
    return render(request, "history", name=name, revisions=shown, total=len(revisions), page=page)


@router.get("/import")
def import_page(request: Request, service: Caller) -> Response:
    service.actor.require("editor")
    return render(request, "import")
