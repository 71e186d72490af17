"""Watermarks and backfills."""

from fastapi import APIRouter

from duly.service.tasks.show import BackfillView
from duly.service.tasks.watermarks import StartedBackfill, WatermarkView
from duly.web.api.common import Items, Order, Paging, Reasoned
from duly.web.auth import Caller

router = APIRouter(tags=["data"])


class Move(Reasoned):
    to: str
    """An instant, or a relative time such as `*-2d`."""
    skip_data: bool = False
    """Confirms a move forward, which skips data for good."""


class Backfill(Order):
    start: str
    end: str
    chunk: str | None = None


@router.get("/tasks/{name}/watermark")
def show_watermark(service: Caller, name: str) -> WatermarkView:
    return service.watermark(name)


@router.put("/tasks/{name}/watermark")
def set_watermark(service: Caller, name: str, body: Move) -> WatermarkView:
    return service.set_watermark(name, body.to, skip_data=body.skip_data, reason=body.reason)


@router.get("/tasks/{name}/backfills")
def list_backfills(service: Caller, name: str, paging: Paging) -> Items[BackfillView]:
    """Those that are not finished."""
    return paging.of(service.show(name).backfills)


@router.post("/tasks/{name}/backfills", status_code=201)
def start_backfill(service: Caller, name: str, body: Backfill) -> StartedBackfill:
    """Run `[start, end)` in chunks, leaving the watermark alone. The same span again goes on with it."""
    return service.backfill(name, body.start, body.end, chunk=body.chunk)
