"""Runs, and one run with its log."""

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
    found, fault = [], None
    try:
        found = service.runs(**filters, limit=PAGE_SIZE + 1, offset=offset_of(page))
    except (NotFound, BadValue) as error:  # as while a name is half typed
        fault = str(error)
    more = len(found) > PAGE_SIZE
    return render(
        request,
        "runs",
        runs=found[:PAGE_SIZE],
        more=more,
        page=page,
        fault=fault,
        filters=filters,
        **choices(service),
    )


@router.get("/runs/{run_id}")
def run_page(request: Request, service: Caller, run_id: int, levels: str = "", step: str = "") -> Response:
    run = service.show_run(run_id)
    lines = service.logs(run=run_id, levels=levels or None, step=step or None, limit=_LOG_LINES + 1)
    items = sorted(run.items, key=lambda item: item.state == "succeeded")[:_ITEMS_SHOWN]
    return render(
        request,
        "run",
        run=run,
        items=items,
        lines=lines[:_LOG_LINES][::-1],
        cut=len(lines) > _LOG_LINES,
    )


def choices(service: Service) -> dict[str, Any]:
    """What the filters of runs and logs offer."""
    return {
        "projects": TaskListService(context_of(service)).facets().projects,
        "names": [task.name for task in TaskListService(context_of(service)).task_page(limit=200).items],
    }
