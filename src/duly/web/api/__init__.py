"""The HTTP API. Each route parses, calls the service and shows its answer."""

from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.openapi.utils import get_openapi

from duly.version import __version__
from duly.web.api import (
    accounts,
    admin,
    definitions,
    editing,
    explain,
    history,
    import_export,
    metrics,
    runs,
    tasks,
    timetables,
    watermarks,
)
from duly.web.api.common import refuse_half_characters, refuse_unknown_parameters
from duly.web.auth import prefix
from duly.web.errors import Failure

_FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Failure, "description": "The request was refused."},
    503: {"model": Failure, "description": "The store cannot be reached."},
}

router = APIRouter(
    prefix="/api/v1",
    dependencies=[Depends(refuse_unknown_parameters), Depends(refuse_half_characters)],
    responses=_FAILURES,
    generate_unique_id_function=lambda route: route.name,
)
for _topic in (
    tasks,
    runs,
    history,
    explain,
    watermarks,
    timetables,
    definitions,
    import_export,
    editing,
    admin,
    accounts,
):
    router.include_router(_topic.router)


@router.get("/openapi.json", tags=["installation"])
def describe_api(request: Request) -> dict[str, Any]:
    """This document."""
    state = request.app.state
    if not hasattr(state, "openapi"):
        document = get_openapi(title="Duly", version=__version__, routes=router.routes)
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        state.openapi = {**document, "servers": [{"url": prefix(request) or "/"}], "security": [{"token": []}]}
    described: dict[str, Any] = state.openapi
    return described


def install(app: FastAPI) -> None:
    app.include_router(router)
    app.include_router(metrics.router)
