"""Moving a watermark by hand, and loading a past span beside the live schedule."""

from datetime import datetime, timedelta
from typing import Any

from pydantic import Field

from duly.errors import BadValue, NeedsConfirmation, Refused
from duly.model.runs.options import RunOptions
from duly.model.tasks.task import Task
from duly.service.context import ServiceContext, TopicService, When, instant
from duly.service.runs.queries import RunView
from duly.service.tasks.positions import PositionValue, move_position, positions_of, reset_positions
from duly.service.tasks.show import BackfillView
from duly.service.views import Instant, View
from duly.store.definitions import revisions, tasks
from duly.store.runs import backfills, positions, runs, task_status
from duly.store.runs.new_runs import RunTrigger
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.runs import BackfillRecord
from duly.store.transaction import Tx
from duly.text import format_instant
from duly.timing.durations import parse_duration
from duly.timing.instants import SECOND, Micros, iso, span
from duly.transitions.runs.enqueue import enqueue


class WatermarkView(View):
    """Up to when a task has read its data."""

    task: str
    watermark: Instant | None
    """None for a task with no window."""
    previous: Instant | None = None
    """Where it stood before this move."""
    positions: dict[str, PositionValue]
    previous_positions: dict[str, PositionValue] = Field(default_factory=dict)
    """Where the positions that this call moved or reset stood before."""
    timezone: str


class StartedBackfill(BackfillView):
    """A backfill that was just started or resumed."""

    resumed: bool
    run: RunView
    """Its next chunk. Each chunk that succeeds queues the one after it."""


class WatermarkService(TopicService):
    def watermark(self, task: str) -> WatermarkView:
        """Return up to when the task has read its data."""
        with self.ctx.read() as tx:
            row = self.ctx.task(tx, task)
            return _view(tx, row if _keeps_positions(tx, row) else _windowed(row))

    def set_watermark(
        self, task: str, to: Any, *, position: str | None = None, skip_data: bool = False, reason: str | None = None
    ) -> WatermarkView:
        """Move the watermark, or the `position` of that key. In a task with no window, move its only position.

        Rewinding deletes no output. Moving forward skips data for good, and needs `skip_data`.
        """
        with self.ctx.write("operator") as tx:
            row = self.ctx.task(tx, task)
            if position is None and (row.windowed or not _keeps_positions(tx, row)):
                return move_watermark(self.ctx, tx, task, to, skip_data=skip_data, reason=reason)
            before = move_position(self.ctx, tx, row, position, to, skip_data=skip_data, reason=reason)
            return _view(tx, row, previous_positions=before)

    def reset_positions(self, task: str, position: str | None = None, *, reason: str | None = None) -> WatermarkView:
        """Forget the task's positions, or one of them, so that the next run reads from the start."""
        with self.ctx.write("operator") as tx:
            row = self.ctx.task(tx, task)
            return _view(tx, row, previous_positions=reset_positions(self.ctx, tx, row, position, reason=reason))

    def backfill(self, task: str, start: When, end: When, *, chunk: timedelta | str | None = None) -> StartedBackfill:
        """Run exactly `[start, end)` in chunks, leaving the watermark alone. The same span again goes on with it."""
        size = span(parse_duration(chunk) if isinstance(chunk, str) else chunk) if chunk is not None else None
        with self.ctx.write("operator") as tx:
            row = _windowed(self.ctx.task(tx, task, lock=True))
            first, last = instant(start, tx.now, row.timezone), instant(end, tx.now, row.timezone)
            if not first < last <= tx.now or (size is not None and size < SECOND):
                raise BadValue(
                    f"A backfill runs from an earlier time to a later one, both past, in chunks of 1s or more. "
                    f"This one is {_span_text(first, last, row)}."
                )
            known = [
                each for each in backfills.unfinished(tx, row.name) if (each.span_start, each.span_end) == (first, last)
            ]
            backfill = known[0] if known else backfills.add(tx, row.name, first, last, size)
            if known and size:
                backfills.set_chunk(tx, backfill.id, size)
            pending = [run.id for run in runs.pending_of(tx, [row.name]) if run.options.backfill_id == backfill.id]
            run_id = pending[0] if pending else self._queue_chunk(tx, row, backfill)
            return StartedBackfill.of(backfill, resumed=bool(known), run=RunView.from_run(self.ctx.run(tx, run_id)))

    def _queue_chunk(self, tx: Tx, row: TaskRecord, backfill: BackfillRecord) -> int:
        detail = f"{iso(backfill.reached)} to {iso(backfill.span_end)}"
        self.ctx.audit(tx, "backfill", "task", row.name, row.project, detail)
        trigger = RunTrigger("backfill", None, tx.now, tx.now, tx.now, pausable=False)
        options = RunOptions(started_by=self.ctx.actor.name, backfill_id=backfill.id)
        return enqueue(tx, tx.now, tasks.run_template(row), trigger, options) or 0


def move_watermark(
    ctx: ServiceContext, tx: Tx, task: str, to: When, *, skip_data: bool, reason: str | None
) -> WatermarkView:
    """Move the watermark within the caller's transaction, and audit that."""
    row = _windowed(ctx.task(tx, task))
    status = task_status.get(tx, row.name, lock=True)
    assert status is not None and status.watermark is not None
    if not isinstance(to, str | datetime):
        raise BadValue(f"A watermark is a time, not {to!r}. To move a position, name it with --position KEY.")
    target = instant(to, tx.now, row.timezone)
    if target > tx.now:
        raise Refused(f"{format_instant(target, row.timezone)} is in the future. A watermark stands at now or before.")
    unread_from = task_status.unread_from(tx, status)
    if target > unread_from and not skip_data:
        raise NeedsConfirmation(
            f"This would skip the data {_span_text(unread_from, target, row)} for good. "
            "Pass --skip-data if that is meant."
        )
    task_status.move_watermark(tx, row.name, target)
    detail = f"from {iso(status.watermark)} to {iso(target)}"
    ctx.audit(
        tx, "skip data" if target > unread_from else "rewind", "task", row.name, row.project, detail, reason=reason
    )
    return _view(tx, row, previous=status.watermark)


def _windowed(row: TaskRecord) -> TaskRecord:
    if not row.windowed or row.revision is None:
        raise Refused(f"{row.name} has no deployed window, and so no watermark. Add 'window' to its definition.")
    return row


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


def _span_text(start: Micros, end: Micros, row: TaskRecord) -> str:
    return f"from {format_instant(start, row.timezone)} to {format_instant(end, row.timezone)}"
