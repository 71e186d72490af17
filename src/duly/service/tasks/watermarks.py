"""Showing a watermark, and moving it by hand."""

from datetime import datetime
from typing import Any

from pydantic import Field

from duly.errors import BadValue, NeedsConfirmation, Refused
from duly.model.tasks.task import Task
from duly.service.context import ServiceContext, TopicService, When, instant
from duly.service.tasks.positions import PositionValue, move_position, positions_of, reset_positions
from duly.service.transactions import retried
from duly.service.views import Instant, View
from duly.store.definitions import revisions, tasks
from duly.store.runs import positions, task_status
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.text import format_instant
from duly.timing.instants import Micros, iso
from duly.transitions.runs import followers


class RewoundFollower(View):
    """A task that was rewound with the one that it follows."""

    task: str
    watermark: Instant
    previous: Instant


class WatermarkView(View):
    """Up to when a task has read its data."""

    task: str
    watermark: Instant | None
    """None for a task with no window."""
    previous: Instant | None = None
    """Where it was before this move."""
    positions: dict[str, PositionValue]
    previous_positions: dict[str, PositionValue] = Field(default_factory=dict)
    """Where the positions that this call moved or reset were before."""
    followers: list[RewoundFollower] = Field(default_factory=list)
    """The tasks that this move has rewound too."""
    timezone: str


class WatermarkService(TopicService):
    def watermark(self, task: str) -> WatermarkView:
        """Return up to when the task has read its data."""
        with self.ctx.read() as tx:
            row = self.ctx.task(tx, task)
            _require_window_or_positions(tx, row)
            return _view(tx, row)

    @retried
    def set_watermark(
        self, task: str, to: Any, *, position: str | None = None, skip_data: bool = False, reason: str | None = None
    ) -> WatermarkView:
        """Move the watermark, or the `position` of that key. In a task with no window, move its only position.

        Rewinding deletes no output, and takes the followers along. Moving forward skips data permanently, and needs
        `skip_data`.
        """
        with self.ctx.write("operator") as tx:
            row = self.ctx.task(tx, task)
            if position is None:
                _require_window_or_positions(tx, row)
                if row.windowed:
                    return move_watermark(self.ctx, tx, task, to, skip_data=skip_data, reason=reason)
            before = move_position(self.ctx, tx, row, position, to, skip_data=skip_data, reason=reason)
            return _view(tx, row, previous_positions=before)

    @retried
    def reset_positions(self, task: str, position: str | None = None, *, reason: str | None = None) -> WatermarkView:
        """Forget the task's positions, or one of them, so that the next run reads from the start."""
        with self.ctx.write("operator") as tx:
            row = self.ctx.task(tx, task)
            return _view(tx, row, previous_positions=reset_positions(self.ctx, tx, row, position, reason=reason))


def move_watermark(
    ctx: ServiceContext, tx: Tx, task: str, to: When, *, skip_data: bool, reason: str | None
) -> WatermarkView:
    """Move the watermark within the caller's transaction, and audit that."""
    row = require_window(ctx.task(tx, task))
    downstream = followers.downstream_of(tx, row.name)
    task_status.watermarks(tx, [row.name, *downstream], lock=True)
    status = task_status.get(tx, row.name)
    assert status is not None and status.watermark is not None
    if not isinstance(to, str | datetime):
        raise BadValue(f"A watermark is a time, not {to!r}. To move a position, give its key as `position`.")
    target = instant(to, tx.now, row.timezone)
    if target > tx.now:
        raise Refused(f"{format_instant(target, row.timezone)} is in the future. A watermark must be now or earlier.")
    unread_from = task_status.unread_from(tx, status)
    if target > unread_from and not skip_data:
        raise NeedsConfirmation(
            f"This would skip the data {span_text(unread_from, target, row)} permanently. To confirm, add --skip-data."
        )
    task_status.move_watermark(tx, row.name, target)
    detail = f"from {iso(status.watermark)} to {iso(target)}"
    ctx.audit(
        tx, "skip data" if target > unread_from else "rewind", "task", row.name, row.project, detail, reason=reason
    )
    rewound = followers.rewind(tx, row.name, target, downstream) if target < status.watermark else []
    rows = tasks.named(tx, [each.task for each in rewound])
    for each in rewound:
        detail = f"from {iso(each.previous)} to {iso(each.watermark)}, with {row.name}"
        ctx.audit(tx, "rewind", "task", each.task, rows[each.task].project, detail, reason=reason)
    shown = [RewoundFollower.of(each) for each in rewound if ctx.actor.sees(rows[each.task].project, each.task)]
    return _view(tx, row, previous=status.watermark, followers=shown)


def require_window(row: TaskRecord) -> TaskRecord:
    if not row.windowed or row.revision is None:
        raise Refused(f"{row.name} has no deployed window, and so no watermark. Add 'window' to its definition.")
    return row


def _require_window_or_positions(tx: Tx, row: TaskRecord) -> None:
    if not ((row.windowed and row.revision is not None) or _keeps_positions(tx, row)):
        raise Refused(
            f"{row.name} has no watermark, and no position yet. A position appears once a run that sets it has "
            "succeeded. A watermark needs 'window' in the deployed definition."
        )


def _keeps_positions(tx: Tx, row: TaskRecord) -> bool:
    if positions.of_task(tx, row.name):
        return True
    body = revisions.deployed(tx, [row.name]).get(row.name)
    actions = Task.model_validate(body.data()).actions() if body else ()
    return any(action.data_action and action.data_action.keeps_position for action in actions)


def _view(tx: Tx, row: TaskRecord, **before: Any) -> WatermarkView:
    status = task_status.get(tx, row.name) if row.windowed else None
    watermark, values = status.watermark if status else None, positions_of(tx, row.name)
    return WatermarkView.of(task=row.name, watermark=watermark, positions=values, timezone=row.timezone, **before)


def span_text(start: Micros, end: Micros, row: TaskRecord) -> str:
    return f"from {format_instant(start, row.timezone)} to {format_instant(end, row.timezone)}"
