"""Loading a past span beside the live schedule."""

from collections.abc import Sequence
from datetime import timedelta

from pydantic import Field

from duly.errors import BadValue, Forbidden, NotFound, Refused
from duly.model.runs.options import RunOptions
from duly.service.context import TopicService, When, instant
from duly.service.runs.parameters import check_stored_params
from duly.service.runs.queries import RunView
from duly.service.tasks.show import BackfillView
from duly.service.tasks.watermarks import require_window, span_text
from duly.service.transactions import retried
from duly.store.definitions import tasks
from duly.store.runs import backfills
from duly.store.runs.new_runs import RunTrigger
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.runs import BackfillRecord
from duly.store.transaction import Tx
from duly.text import command_line, format_instant
from duly.timing.durations import parse_duration
from duly.timing.instants import SECOND, Micros, iso, span
from duly.transitions.runs import backfill_chunks, followers
from duly.transitions.runs.enqueue import enqueue


class StartedBackfill(BackfillView):
    """A backfill that was just started or resumed."""

    resumed: bool
    run: RunView
    """Its next chunk. Each chunk that succeeds queues the one after it."""
    downstream: list[BackfillView] = Field(default_factory=list)
    """The backfills of the followers that go along with it, in their order."""


class BackfillService(TopicService):
    @retried
    def backfill(
        self, task: str, start: When, end: When, *, chunk: timedelta | str | None = None, downstream: bool = False
    ) -> StartedBackfill:
        """Run exactly `[start, end)` in chunks, without moving the watermark. Repeat the call to continue it.

        With `downstream`, the tasks whose window follows this one take each chunk after it.
        """
        size = span(parse_duration(chunk) if isinstance(chunk, str) else chunk) if chunk is not None else None
        with self.ctx.write("operator") as tx:
            row = require_window(self.ctx.task(tx, task, lock=True))
            first, last = instant(start, tx.now, row.timezone), instant(end, tx.now, row.timezone)
            if not first < last <= tx.now or (size is not None and size < SECOND):
                raise BadValue(
                    f"A backfill runs from an earlier time to a later one, both past, in chunks of 1s or more. "
                    f"This one is {span_text(first, last, row)}."
                )
            known = _unfinished(tx, row.name, first, last)
            root = known[0] if known else backfills.add(tx, row.name, first, last, size)
            if known and size:
                backfills.set_chunk(tx, root.id, size)
            if downstream:
                _add_followers(tx, root)
            group = backfill_chunks.group_of(tx, root)
            rows = self._tasks_of(tx, group)
            _check_limits(tx, group, row)
            for each_row in rows.values():
                check_stored_params(tx, each_row, None)
            run_id = backfill_chunks.pending_chunk(tx, group) or self._queue_chunk(tx, group, rows)
            run = RunView.from_run(self.ctx.run(tx, run_id))
            along = [BackfillView.of(each) for each in group[1:]]
            return StartedBackfill.of(root, resumed=bool(known), run=run, downstream=along)

    @retried
    def cancel_backfill(self, task: str, backfill_id: int, *, reason: str | None = None) -> BackfillView:
        """Give up a backfill that has stopped, with those that go along with it. What it has loaded stays."""
        with self.ctx.write("operator") as tx:
            row = self.ctx.task(tx, task, lock=True)
            chosen = next((each for each in backfills.unfinished(tx, row.name) if each.id == backfill_id), None)
            if chosen is None:
                raise NotFound(f"{row.name} has no unfinished backfill {backfill_id}.")
            group = backfill_chunks.group_of(tx, chosen)
            rows = self._tasks_of(tx, group)
            if run_id := backfill_chunks.pending_chunk(tx, group):
                raise Refused(f"The backfill is still running. Cancel its run {run_id} first.")
            left = [each for each in group if each.reached < each.span_end]
            backfills.end_where_reached(tx, [each.id for each in left])
            for each in left:
                detail = f"{iso(each.reached)} to {iso(each.span_end)} is not loaded"
                self.ctx.audit(tx, "cancel backfill", "task", each.task, rows[each.task].project, detail, reason=reason)
            return BackfillView.of(chosen, stopped=True)

    def _tasks_of(self, tx: Tx, group: Sequence[BackfillRecord]) -> dict[str, TaskRecord]:
        rows = tasks.named(tx, [each.task for each in group])
        if not all(self.ctx.actor.sees(each.project, each.name) for each in rows.values()):
            raise Forbidden("This backfill would run a task in a project that you have no access to. Ask an admin.")
        return rows

    def _queue_chunk(self, tx: Tx, group: Sequence[BackfillRecord], rows: dict[str, TaskRecord]) -> int:
        for each in group:
            if each.reached < each.span_end:
                detail = f"{iso(each.reached)} to {iso(each.span_end)}"
                self.ctx.audit(tx, "backfill", "task", each.task, rows[each.task].project, detail)
        backfill = backfill_chunks.next_in_turn(tx, group)
        assert backfill is not None, "all are finished"
        trigger = RunTrigger("backfill", None, tx.now, tx.now, tx.now, pausable=False)
        options = RunOptions(started_by=self.ctx.actor.name, backfill_id=backfill.id)
        return enqueue(tx, tx.now, tasks.run_template(rows[backfill.task]), trigger, options) or 0


def _unfinished(tx: Tx, task: str, start: Micros, end: Micros) -> list[BackfillRecord]:
    """Return the task's backfill of this span with those that go along, if any of them has something left to do."""
    for backfill in backfills.of_span(tx, [task], start, end):
        group = backfill_chunks.group_of(tx, backfill)
        if any(each.reached < each.span_end for each in (group if group[0].task == task else [backfill])):
            return group
    return []


def _add_followers(tx: Tx, root: BackfillRecord) -> None:
    present = {each.task for each in backfill_chunks.group_of(tx, root)}
    for name in followers.downstream_of(tx, root.task):
        if name not in present:
            backfills.add(tx, name, root.span_start, root.span_end, None, root.id)


def _check_limits(tx: Tx, group: Sequence[BackfillRecord], row: TaskRecord) -> None:
    """Refuse a span that goes past the watermark of a followed task, unless that task is loaded along with it."""
    definitions = followers.deployed(tx, [each.task for each in group])
    for name, task in definitions.items():
        limit = followers.limit_of(tx, set(task.window.follows if task.window else ()) - definitions.keys())
        if limit and limit.watermark < group[0].span_end:
            raise Refused(
                f"{name} follows {limit.task}, which has read only through "
                f"{format_instant(limit.watermark, row.timezone)}. End the span there, or let that task catch up: "
                f"{command_line('run', limit.task)}"
            )
