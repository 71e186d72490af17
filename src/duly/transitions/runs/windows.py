"""Windows and watermarks. Each successful window starts where the last one ended, so they tile time."""

from collections.abc import Mapping
from graphlib import TopologicalSorter
from typing import NamedTuple

from duly.model.runs.options import RunOptions, WindowBasis
from duly.model.tasks.task import Task
from duly.model.tasks.window import WindowSpec, aligned, chunk_end, horizon
from duly.store.definitions import tasks
from duly.store.runs import backfills, progress, task_status
from duly.store.runs.new_runs import RunTrigger
from duly.store.runs.progress import LogRow
from duly.store.runs.queue import ClaimedRun
from duly.store.tables.base import from_json
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros, from_micros, iso, span, to_micros
from duly.timing.relative_times import parse_moment
from duly.timing.zones import zone
from duly.transitions.runs import backfill_chunks, followers
from duly.transitions.runs.enqueue import enqueue
from duly.transitions.runs.followers import Limit


class Window(NamedTuple):
    start: Micros
    end: Micros
    basis: WindowBasis


def first_watermark(spec: WindowSpec, now: Micros, timezone: str | None) -> Micros:
    return to_micros(parse_moment(spec.start, now=from_micros(now), zone=zone(timezone or "UTC")))


def seed_watermarks(tx: Tx, now: Micros, windowed: Mapping[str, tuple[WindowSpec, str]]) -> None:
    """Give a first watermark to those that have none. `windowed` holds each task's window and zone."""
    follows = {name: spec.follows for name, (spec, _) in windowed.items() if spec.follows}
    task_status.seed_watermarks(
        tx, [(name, first_watermark(spec, now, local)) for name, (spec, local) in windowed.items() if not spec.follows]
    )
    for name in filter(follows.__contains__, TopologicalSorter(follows).static_order()):
        spec, local = windowed[name]
        first, limit = first_watermark(spec, now, local), followers.limit_of(tx, spec.follows)
        if limit and spec.start == "*":  # or it would never see what the other has yet to load
            first = min(first, limit.watermark)
        task_status.seed_watermarks(tx, [(name, first)])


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
    limit = followers.limit_of(tx, task.window.follows) if task.window else None
    if basis is None or basis.moves != moves:
        return upcoming(now, task, watermark, limit, moves)
    if earlier and basis.watermark == watermark and (limit is None or earlier.end <= limit.watermark):  # a retry
        return earlier
    return upcoming(now, task, watermark, limit, moves, basis if run.origin == "catch_up" else None)


def upcoming(
    now: Micros,
    task: Task,
    watermark: Micros | None,
    limit: Limit | None,
    moves: int = 0,
    chunk_of: WindowBasis | None = None,
) -> Window | str:
    """Return the window that follows a watermark, or why there is none."""
    spec, local = task.window or WindowSpec(), zone(task.timezone or "UTC")
    if watermark is None:
        watermark = first_watermark(spec, now, task.timezone)
    start, goal = (chunk_of.start, chunk_of.goal) if chunk_of else (watermark, horizon(spec, now, local))
    nothing = f"There was nothing new to read: the watermark is at {iso(watermark)}."
    if limit and limit.watermark < goal:
        goal = aligned(spec, limit.watermark, local)
        nothing += f" It follows {limit.task}, which has read through {iso(limit.watermark)}."
    if goal <= watermark:
        return nothing
    basis = WindowBasis(watermark, moves, start, goal)
    return Window(watermark - span(spec.lookback), chunk_end(spec, watermark, goal, local), basis)


def _next_backfill_chunk(tx: Tx, task: Task, backfill_id: int) -> Window | str:
    backfill = backfills.get(tx, backfill_id)
    if backfill is None or backfill.reached >= backfill.span_end:
        return "The backfill had nothing left to do."
    group = backfill_chunks.group_of(tx, backfill)
    end = backfill_chunks.next_end(group, backfill, followers.deployed(tx, [group[0].task]) | {backfill.task: task})
    if other := backfill_chunks.waits_for(group, backfill, end):
        return f"The backfill of {other} has to reach {iso(end)} first."
    return Window(backfill.reached, end, WindowBasis(backfill.reached, 0, backfill.span_start, backfill.span_end))


def advance(tx: Tx, now: Micros, run: ClaimedRun | RunRecord, task: Task, basis: WindowBasis) -> None:
    """Move the watermark or the backfill past a successful window, and queue the next chunk if there is one."""
    end, backfill_id = run.window_end or 0, run.options.backfill_id
    if backfill_id:
        moved = backfills.advance(tx, backfill_id, basis.watermark, end)
    else:
        # A rewind of the followed task cannot see a claim that commits beside it.
        limit = followers.limit_of(tx, task.window.follows) if task.window else None
        is_within = limit is None or end <= limit.watermark
        moved = is_within and task_status.advance_watermark(tx, run.task, basis.watermark, end, basis.moves)
    if not moved:
        text = "The watermark was moved by hand while this run worked, and stays where it was put."
        line = LogRow(run.id, run.fencing_token, None, run.attempt, run.task, run.project, now, "notice", text)
        progress.add_lines(tx, [line])
    elif backfill_id:
        backfill = backfills.get(tx, backfill_id)
        if backfill and (following := backfill_chunks.next_in_turn(tx, backfill_chunks.group_of(tx, backfill))):
            _queue_chunk(tx, now, run, following.task, basis, following.id)
    elif end < basis.goal:
        _queue_chunk(tx, now, run, run.task, basis, None)


def _queue_chunk(
    tx: Tx, now: Micros, run: ClaimedRun | RunRecord, name: str, basis: WindowBasis, backfill_id: int | None
) -> None:
    task, options = tasks.get(tx, name), run.options
    if task is None or not task.windowed or task.revision is None:
        return
    trigger = RunTrigger("backfill" if backfill_id else "catch_up", None, now, now, run.nominal_at, run.pausable)
    carried = RunOptions(
        started_by=options.started_by,
        literal_params=options.literal_params,
        window=basis,
        backfill_id=backfill_id,
        first_chunk_id=options.first_chunk_id or run.id,
    )
    params = run.params if isinstance(run, RunRecord) else from_json(run.own_params)
    enqueue(tx, now, tasks.run_template(task), trigger, carried, params=params, force=run.force)
