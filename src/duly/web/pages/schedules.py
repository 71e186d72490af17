"""The list of every schedule, and the trends of the one that is expanded."""

from typing import Any

from fastapi import APIRouter, Request, Response

from duly.model.history.trends import RANGES, RangeName
from duly.service.facade import Service, context_of
from duly.service.tasks.list import TaskListService
from duly.timing.durations import parse_duration
from duly.timing.instants import from_micros
from duly.web.auth import Caller
from duly.web.pages.assets import plotly_version
from duly.web.pages.rendering import PAGE_SIZE, offset_of, render

router = APIRouter()


@router.get("/schedules")
def schedules_page(
    request: Request,
    service: Caller,
    text: str = "",
    state: str = "",
    project: str = "",
    category: str = "",
    sort: str = "name",
    range: RangeName = "24h",
    open: str = "",
    page: int = 1,
) -> Response:
    filters = {"state": state, "project": project, "category": category, "sort": sort}
    listing = task_listing(service, text, page, **filters, errors_within=parse_duration(range))
    since = from_micros(RANGES[range].first(context_of(service).now()))
    insight = trend_panel(service, open, range) if any(task.name == open for task in listing["found"].items) else None
    panel: dict[str, Any] = {"insight": insight, "opened": insight and service.show(open)}
    return render(request, "schedules", **listing, **panel, sort=sort, range=range, errors_since=since)


def task_listing(service: Service, text: str, page: int, **filters: Any) -> dict[str, Any]:
    """Return a page of tasks, and the choices of its filters. An empty filter does not count."""
    tasks, given = TaskListService(context_of(service)), {key: value for key, value in filters.items() if value}
    found = tasks.task_page(text.strip() or None, **given, limit=PAGE_SIZE, offset=offset_of(page))
    return {"found": found, "page": page, "facets": tasks.facets()}


def trend_panel(service: Service, task: str, range: RangeName) -> dict[str, Any]:
    return {
        "task": task,
        "trend": service.trends(task, range),
        "hints": service.hints(task),
        "why": service.why(task),
        "plotly": plotly_version(),
    }
