"""API routes for watermarks and backfills."""

from typing import Any

from fastapi import APIRouter

from duly.service.tasks.backfills import StartedBackfill
from duly.service.tasks.show import BackfillView
from duly.service.tasks.watermarks import WatermarkView
from duly.web.api.common import Items, OptionalReason, Paging, ReasonBody, RequestBody, invalid_field
from duly.web.auth import Caller

router = APIRouter(tags=["data"])


class SetWatermark(ReasonBody):
    """Where to move a watermark."""

    to: Any
    """An instant, or a relative time such as `*-2d`. With `position`, its new value, which need not be text."""
    skip_data: bool = False
    """Confirms a move forward, which skips data permanently."""
    position: str | None = None
    """Move the position of this key, and not the watermark."""


class ResetPositions(ReasonBody):
    """Which positions to forget."""

    position: str | None = None
    """By default all."""


class Backfill(RequestBody):
    """The span to backfill, and the size of its chunks."""

    start: str
    end: str
    chunk: str | None = None
    downstream: bool = False
    """Take the tasks whose window follows this one through the same chunks."""


@router.get("/tasks/{name}/watermark")
def show_watermark(service: Caller, name: str) -> WatermarkView:
    return service.watermark(name)


@router.put("/tasks/{name}/watermark")
def set_watermark(service: Caller, name: str, body: SetWatermark) -> WatermarkView:
    if body.position is None and not isinstance(body.to, str):
        raise invalid_field("to", "Give a time as text, or name a position in `position`")
    return service.set_watermark(name, body.to, position=body.position, skip_data=body.skip_data, reason=body.reason)


@router.post("/tasks/{name}/reset-positions")
def reset_positions(service: Caller, name: str, body: ResetPositions) -> WatermarkView:
    """Forget a task's positions, so that the next run reads from the start."""
    return service.reset_positions(name, body.position, reason=body.reason)


@router.get("/tasks/{name}/backfills")
def list_backfills(service: Caller, name: str, paging: Paging) -> Items[BackfillView]:
    """List a task's unfinished backfills."""
    return paging.of(service.show(name).backfills)


@router.post("/tasks/{name}/backfills", status_code=201)
def start_backfill(service: Caller, name: str, body: Backfill) -> StartedBackfill:
    """Run `[start, end)` in chunks, without moving the watermark. Repeat the call to continue a stopped one."""
    return service.backfill(name, body.start, body.end, chunk=body.chunk, downstream=body.downstream)


@router.post("/tasks/{name}/backfills/{backfill_id}/cancel")
def cancel_backfill(service: Caller, name: str, backfill_id: int, body: OptionalReason) -> BackfillView:
    """Give up a backfill that has stopped. What it has loaded stays."""
    return service.cancel_backfill(name, backfill_id, reason=body.reason)
