"""The home page: every schedule, and the trends of the one that is expanded."""

from typing import Any

from fastapi import APIRouter, Request, Response

from duly.model.history.trends import RangeName
from duly.service.facade import Service, context_of
from duly.service.tasks.list import TaskListService
from duly.timing.durations import parse_duration
from duly.web.auth import Caller
from duly.web.pages.assets import plotly_version
from duly.web.pages.rendering import PAGE_SIZE, offset_of, render

router = APIRouter()


@router.get("/")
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
    found = TaskListService(context_of(service)).task_page(
        text.strip() or None,
        state=state or None,
        project=project or None,
        category=category or None,
        sort=sort or "name",
        errors_within=parse_duration(range),
        limit=PAGE_SIZE,
        offset=offset_of(page),
    )
    alive = service.live_roles()
    return render(
        request,
        "schedules",
        found=found,
        page=page,
        sort=sort,
        range=range,
        facets=TaskListService(context_of(service)).facets(),
        absent=[role for role in ("scheduler", "worker") if role not in alive],
        insight=trend_panel(service, open, range) if any(task.name == open for task in found.items) else None,
    )


def trend_panel(service: Service, task: str, range: RangeName) -> dict[str, Any]:
    return {
        "task": task,
        "trend": service.trends(task, range),
        "hints": service.hints(task),
        "why": service.why(task),
        "plotly": plotly_version(),
    }
