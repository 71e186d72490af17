"""The HTTP API. Each route parses, calls the service and shows its answer."""

from fastapi import APIRouter, FastAPI

router = APIRouter(prefix="/api/v1")


def install(app: FastAPI) -> None:
    app.include_router(router)
