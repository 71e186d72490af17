"""The HTTP API. Each route parses the request, calls the service and returns its result."""

from typing import Any

from fastapi import APIRouter, Depends, Request

from duly.web.api import (
    accounts,
    admin,
    definitions,
    editing,
    editing_shared,
    explain,
    history,
    import_export,
    repair,
    runs,
    tasks,
    timetables,
    watermarks,
)
from duly.web.api.common import reject_lone_surrogates, reject_unknown_parameters
from duly.web.api.openapi import build_document
from duly.web.auth import prefix
from duly.web.errors import ErrorResponse

_TOPICS = (
    tasks,
    runs,
    repair,
    history,
    explain,
    watermarks,
    timetables,
    definitions,
    import_export,
    editing,
    editing_shared,
    admin,
    accounts,
)
_ERRORS: dict[int | str, str] = {"4XX": "The request was refused.", 503: "The store cannot be reached."}

router = APIRouter(
    prefix="/api/v1",
    dependencies=[Depends(reject_unknown_parameters), Depends(reject_lone_surrogates)],
    responses={status: {"model": ErrorResponse, "description": text} for status, text in _ERRORS.items()},
    generate_unique_id_function=lambda route: route.name,
)
for _topic in _TOPICS:
    router.include_router(_topic.router)


@router.get("/openapi.json", tags=["installation"])
def describe_api(request: Request) -> dict[str, Any]:
    """Return this OpenAPI document."""
    state = request.app.state
    if not hasattr(state, "openapi"):
        state.openapi = {**build_document(router.routes), "servers": [{"url": prefix(request) or "/"}]}
    described: dict[str, Any] = state.openapi
    return described
