"""Windows and watermarks. Each successful window starts where the last one ended, so they tile time."""

from datetime import timedelta
from typing import NamedTuple

from duly.model.runs.options import RunOptions, WindowBasis
from duly.model.tasks.task import Task
from duly.model.tasks.window import WindowSpec, chunk_end, horizon
from duly.store.definitions import tasks
from duly.store.runs import backfills, progress, task_status
from duly.store.runs.new_runs import RunTrigger
from duly.store.runs.progress import LogRow
from duly.store.runs.queue import ClaimedRun
from duly.store.tables.base import from_json
from duly.store.transaction import Tx
from duly.timing.instants import Micros, from_micros, iso, span, to_micros
from duly.timing.relative_times import parse_moment
from duly.timing.zones import zone
from duly.transitions.runs.enqueue import enqueue


class Window(NamedTuple):
    start: Micros
    end: Micros
    basis: WindowBasis


def first_watermark(spec: WindowSpec, now: Micros, timezone: str | None) -> Micros:
    return to_micros(parse_moment(spec.start, now=from_micros(now), zone=zone(timezone or "UTC")))


def choose(tx: Tx, now: Micros, run: ClaimedRun, task: Task) -> Window | str:
    """Return the window of a run that starts now, or why it has none."""
    if run.options.backfill_id:
        return _next_backfill_chunk(tx, task, run.options.backfill_id)
    basis, earlier = run.options.window, None
    if basis and run.window_start is not None and run.window_end is not None:
        earlier = Window(run.window_start, run.window_end, basis)
    if earlier and run.options.undo_only:
        return earlier
    status = task_status.get(tx, run.task)
    watermark, moves = (status.watermark, status.moves) if status else (None, 0)
    if basis is None or basis.moves != moves:
        return upcoming(now, task, watermark, moves)
    if earlier and basis.watermark == watermark:  # a retry
        return earlier
    return upcoming(now, task, watermark, moves, basis if run.origin == "catch_up" else None)


def upcoming(
    now: Micros, task: Task, watermark: Micros | None, moves: int = 0, chunk_of: WindowBasis | None = None
) -> Window | str:
    """Return the window that follows a watermark, or why there is none."""
    spec, local = task.window or WindowSpec(), zone(task.timezone or "UTC")
    if watermark is None:
        watermark = first_watermark(spec, now, task.timezone)
    start, goal = (chunk_of.start, chunk_of.goal) if chunk_of else (watermark, horizon(spec, now, local))
    if goal <= watermark:
        return f"There was nothing new to read: the watermark stands at {iso(watermark)}."
    basis = WindowBasis(watermark, moves, start, goal)
    return Window(watermark - span(spec.lookback), chunk_end(spec, watermark, goal, local), basis)


def _next_backfill_chunk(tx: Tx, task: Task, backfill_id: int) -> Window | str:
    backfill = backfills.get(tx, backfill_id)
    if backfill is None or backfill.reached >= backfill.span_end:
        return "The backfill had nothing left to do."
    spec = task.window or WindowSpec()
    if backfill.chunk:
        spec = spec.model_copy(update={"max": timedelta(microseconds=backfill.chunk)})
    end = chunk_end(spec, backfill.reached, backfill.span_end, zone(task.timezone or "UTC"))
    return Window(backfill.reached, end, WindowBasis(backfill.reached, 0, backfill.span_start, backfill.span_end))


def advance(tx: Tx, now: Micros, run: ClaimedRun, basis: WindowBasis) -> None:
    """Move the watermark or the backfill past a successful window, and queue the next chunk if there is one."""
    options, end = run.options, run.window_end or 0
    if options.backfill_id:
        moved = backfills.advance(tx, options.backfill_id, basis.watermark, end)
    else:
        moved = task_status.advance_watermark(tx, run.task, basis.watermark, end, basis.moves)
    if not moved:
        text = "The watermark was moved by hand while this run worked, and stays where it was put."
        line = LogRow(run.id, run.fencing_token, None, run.attempt, run.task, run.project, now, "notice", text)
        progress.add_lines(tx, [line])
    task = tasks.get(tx, run.task) if moved and end < basis.goal else None
    if task is None or not task.windowed or task.revision is None:
        return
    trigger = RunTrigger(
        "backfill" if options.backfill_id else "catch_up", None, now, now, run.nominal_at, run.pausable
    )
    carried = RunOptions(
        started_by=options.started_by,
        literal_params=options.literal_params,
        window=basis,
        backfill_id=options.backfill_id,
        first_chunk_id=options.first_chunk_id or run.id,
    )
    enqueue(tx, now, tasks.run_template(task), trigger, carried, params=from_json(run.own_params), force=run.force)
