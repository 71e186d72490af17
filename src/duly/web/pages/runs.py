"""The pages that list runs, show one run with its log, and search the logs of all runs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response

from duly.errors import BadValue, NotFound, Refused
from duly.model.runs.state import LEVELS, USUAL_LEVELS
from duly.service.facade import Service, context_of
from duly.service.tasks.list import TaskListService
from duly.web.auth import Caller
from duly.web.pages.graph_layout import Drawing, draw_whole
from duly.web.pages.rendering import PAGE_SIZE, offset_of, render

router = APIRouter()
_SEARCH_LINES = 200
_LOG_LINES = 1000
_ITEMS_SHOWN = 200
_STEPS_DRAWN = 300


@router.get("/runs")
def runs_page(request: Request, service: Caller, page: int = 1) -> Response:
    filters = _filters(request, "state", "business_date", "key")
    found, error = _search(partial(service.runs, **filters, limit=PAGE_SIZE + 1, offset=offset_of(page)))
    shown: dict[str, Any] = {"runs": found[:PAGE_SIZE], "more": len(found) > PAGE_SIZE, "page": page}
    return render(request, "runs", **shown, filter_error=error, filters=filters, **filter_choices(service))


@router.get("/runs/{run_id}")
def run_page(request: Request, service: Caller, run_id: int, levels: str = "", step: str = "") -> Response:
    run = service.show_run(run_id)
    lines = service.logs(run=run_id, levels=levels or None, step=step or None, limit=_LOG_LINES + 1)
    items = sorted(run.items, key=lambda item: item.state == "succeeded")[:_ITEMS_SHOWN]
    log: dict[str, Any] = {"lines": lines[:_LOG_LINES][::-1], "cut": len(lines) > _LOG_LINES}
    return render(request, "run", run=run, items=items, drawing=_drawing(service, run_id), **log)


def _drawing(service: Service, run_id: int) -> Drawing | None:
    try:
        graph = service.run_graph(run_id)
    except Refused:  # its revision is no longer kept
        return None
    return draw_whole(graph) if 0 < len(graph.nodes) <= _STEPS_DRAWN else None


@router.get("/logs")
def logs_page(request: Request, service: Caller, run: str = "", levels: str = "") -> Response:
    filters = _filters(request, "step", "levels", "text", "before")
    found, error = _search(lambda: service.logs(run=_run_number(run), limit=_SEARCH_LINES + 1, **filters))
    if levels == "none":
        found, error = [], "No level is ticked."
    chosen = LEVELS if levels == "all" else levels.split(",") if levels else USUAL_LEVELS
    shown: dict[str, Any] = {"lines": found[:_SEARCH_LINES], "more": len(found) > _SEARCH_LINES}
    return render(request, "logs", **shown, filter_error=error, levels=LEVELS, chosen=chosen, **filter_choices(service))


def _filters(request: Request, *own: str) -> dict[str, Any]:
    """Read the filters that runs and logs share, and the page's own."""
    keys = "task", *own, "project", "since", "until"
    return {key: request.query_params.get(key, "").strip() or None for key in keys}


def _search(find: Callable[[], Sequence[Any]]) -> tuple[Sequence[Any], str | None]:
    """Return what is found, or else what is wrong with the filters, as while a name is half typed."""
    try:
        return find(), None
    except (NotFound, BadValue) as error:
        return [], str(error)


def _run_number(typed: str) -> int | None:
    digits = typed.strip().removeprefix("#")
    if digits and not (digits.isdecimal() and len(digits) < 19):
        raise BadValue(f"{typed!r} is not a run's number. Type its digits, such as 1042.")
    return int(digits) if digits else None


def filter_choices(service: Service) -> dict[str, Any]:
    """Return the projects and task names that the filters offer."""
    choices = TaskListService(context_of(service)).choices(max_tasks=200)
    return {"projects": choices.projects, "names": choices.tasks}
