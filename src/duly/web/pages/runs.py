"""The pages that list runs and show one run with its log."""

from typing import Any

from fastapi import APIRouter, Request, Response

from duly.errors import BadValue, NotFound
from duly.service.facade import Service, context_of
from duly.service.tasks.list import TaskListService
from duly.web.auth import Caller
from duly.web.pages.rendering import PAGE_SIZE, offset_of, render

router = APIRouter()
_FILTERS = ("task", "state", "project", "since", "until")
_LOG_LINES = 1000
_ITEMS_SHOWN = 200


@router.get("/runs")
def runs_page(request: Request, service: Caller, page: int = 1) -> Response:
    filters: dict[str, Any] = {key: request.query_params.get(key, "").strip() or None for key in _FILTERS}
    found, filter_error = [], None
    try:
        found = service.runs(**filters, limit=PAGE_SIZE + 1, offset=offset_of(page))
    except (NotFound, BadValue) as error:  # as while a name is half typed
        filter_error = str(error)
    return render(
        request,
        "runs",
        runs=found[:PAGE_SIZE],
        more=len(found) > PAGE_SIZE,
        page=page,
        filter_error=filter_error,
        filters=filters,
        **filter_choices(service),
    )


@router.get("/runs/{run_id}")
def run_page(request: Request, service: Caller, run_id: int, levels: str = "", step: str = "") -> Response:
    run = service.show_run(run_id)
    lines = service.logs(run=run_id, levels=levels or None, step=step or None, limit=_LOG_LINES + 1)
    items = sorted(run.items, key=lambda item: item.state == "succeeded")[:_ITEMS_SHOWN]
    return render(request, "run", run=run, items=items, lines=lines[:_LOG_LINES][::-1], cut=len(lines) > _LOG_LINES)


def filter_choices(service: Service) -> dict[str, Any]:
    """Return the projects and task names that the filters of runs and logs offer."""
    tasks = TaskListService(context_of(service))
    return {"projects": tasks.facets().projects, "names": [task.name for task in tasks.task_page(limit=200).items]}
