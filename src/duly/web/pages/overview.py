"""The home page: the report, what is running, and the next deadlines."""

import shlex
from typing import Any, NamedTuple

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from duly.errors import BadValue, NotFound
from duly.service.explain.deadlines import DeadlineService
from duly.service.explain.report import ReportItem
from duly.service.facade import Service, context_of
from duly.service.runs.queries import RunView
from duly.service.tasks.list import TaskListService
from duly.web.auth import Caller
from duly.web.pages.rendering import PAGE_SIZE, link, render

router = APIRouter()
_SCHEDULES_QUERY = frozenset(("text", "state", "project", "category", "sort", "range", "open", "page"))
_SPANS = {"12h": "12 hours", "24h": "24 hours", "3d": "3 days", "7d": "7 days"}
_MAX_ITEMS = 50
_MAX_RUNNING = 12
_MAX_DEADLINES = 12


class Finding(NamedTuple):
    """An item of the report, with what the page needs for its buttons."""

    item: ReportItem
    command: list[str]
    """The words of the report's command after `duly`. The page offers the control that does the same."""
    run: RunView | None
    """The run that waits for an approval."""


@router.get("/")
def overview_page(
    request: Request, service: Caller, last: str = "24h", within: str = "", all: bool = False, find: str = ""
) -> Response:
    if not _SCHEDULES_QUERY.isdisjoint(request.query_params):  # a link from when the schedules were the home page
        return RedirectResponse(f"{link(request, 'schedules')}?{request.url.query}")
    if service.actor.role == "starter":
        return _starters_page(request, service, find)
    if last not in _SPANS:
        raise BadValue(f"The overview covers one of these spans: {', '.join(_SPANS)}.")
    project, most = within or None, None if all else _MAX_ITEMS
    report = service.report(since=f"*-{last}", project=project)
    running = service.runs(state="running", project=project, limit=_MAX_RUNNING + 1)
    return render(
        request,
        "overview",
        report=report,
        findings=[_finding(service, item) for item in report.needs_attention[:most]],
        most=most,
        running=running[:_MAX_RUNNING],
        spans=_SPANS,
        last=last,
        projects=TaskListService(context_of(service)).choices().projects,
        **_deadlines(service, project, predicted=False),
    )


@router.get("/deadlines")
def deadlines_part(request: Request, service: Caller, within: str = "") -> Response:
    """The Overview loads this afterwards and less often, since a prediction can take seconds."""
    return render(request, "parts/deadlines", **_deadlines(service, within or None, predicted=True))


def _deadlines(service: Service, project: str | None, *, predicted: bool) -> dict[str, Any]:
    found, total = DeadlineService(context_of(service)).next_deadlines(project, _MAX_DEADLINES, predicted=predicted)
    return {"deadlines": found, "total_deadlines": total, "predicted": predicted}


def _finding(service: Service, item: ReportItem) -> Finding:
    try:
        run = service.show_run(item.run_id) if item.kind == "approval" and item.run_id else None
    except NotFound:  # answered and pruned since the report was read
        run = None
    return Finding(item, shlex.split(item.command or "")[1:], run)


def _starters_page(request: Request, service: Service, find: str) -> Response:
    found = TaskListService(context_of(service)).task_page(find.strip() or None, limit=PAGE_SIZE)
    startable = [service.show(task.name) for task in found.items if task.revision]
    return render(
        request, "start", startable=startable, more=found.total - len(found.items), runs=service.runs(limit=10)
    )
