"""The page that searches the logs of all runs."""

from typing import Any

from fastapi import APIRouter, Request, Response

from duly.errors import BadValue, NotFound
from duly.model.runs.state import LEVELS, USUAL_LEVELS
from duly.web.auth import Caller
from duly.web.pages.rendering import render
from duly.web.pages.runs import filter_choices

router = APIRouter()
_LINES = 200
_FILTERS = ("task", "step", "project", "since", "until", "levels", "text", "before")


@router.get("/logs")
def logs_page(request: Request, service: Caller, run: str = "", levels: str = "") -> Response:
    wanted: dict[str, Any] = {key: request.query_params.get(key, "").strip() or None for key in _FILTERS}
    lines, filter_error = [], None
    try:
        lines = service.logs(run=_run_number(run), limit=_LINES + 1, **wanted)
    except (NotFound, BadValue) as error:  # as while a name is half typed
        filter_error = str(error)
    return render(
        request,
        "logs",
        lines=lines[:_LINES],
        more=len(lines) > _LINES,
        filter_error=filter_error,
        levels=LEVELS,
        chosen=LEVELS if levels == "all" else levels.split(",") if levels else USUAL_LEVELS,
        **filter_choices(service),
    )


def _run_number(typed: str) -> int | None:
    digits = typed.strip().removeprefix("#")
    if digits and not (digits.isdecimal() and len(digits) < 19):
        raise BadValue(f"{typed!r} is not a run's number. Type its digits, such as 1042.")
    return int(digits) if digits else None
