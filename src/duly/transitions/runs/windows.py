"""Windows and watermarks. Each successful window starts where the last one ended, so they tile time."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, NamedTuple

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
    basis: dict[str, int]
    """Kept with the run: the `watermark` and its count of `moves`, and the way `from` and `goal` of all chunks."""


def seed(spec: WindowSpec, now: Micros, timezone: str | None) -> Micros:
    return to_micros(parse_moment(spec.start, now=from_micros(now), zone=zone(timezone or "UTC")))


def choose(tx: Tx, now: Micros, order: ClaimedRun, task: Task, extras: Mapping[str, Any]) -> Window | str:
    """The window of a run that starts now, or why it has none."""
    if order.origin == "backfill":
        return _next_backfill_chunk(tx, task, extras["backfill"])
    earlier = extras.get("window")
    had_one = order.window_start is not None and order.window_end is not None
    if had_one and earlier and extras.get("undo_only"):
        return Window(order.window_start or 0, order.window_end or 0, earlier)
    standing = task_status.get(tx, order.task)
    watermark, moves = (standing.watermark, standing.moves) if standing else (None, 0)
    if earlier and earlier["moves"] != moves:
        earlier = None
    if had_one and earlier and earlier["watermark"] == watermark:  # a retry
        return Window(order.window_start or 0, order.window_end or 0, earlier)
    return upcoming(now, task, watermark, moves, earlier if order.origin == "catch_up" else None)


def upcoming(
    now: Micros, task: Task, watermark: Micros | None, moves: int = 0, way: Mapping[str, int] | None = None
) -> Window | str:
    spec, local = task.window or WindowSpec(), zone(task.timezone or "UTC")
    if watermark is None:
        watermark = seed(spec, now, task.timezone)
    goal = way["goal"] if way else horizon(spec, now, local)
    if goal <= watermark:
        return f"There was nothing new to read: the watermark stands at {iso(watermark)}."
    basis = {"watermark": watermark, "moves": moves, "from": way["from"] if way else watermark, "goal": goal}
    return Window(watermark - span(spec.lookback), chunk_end(spec, watermark, goal, local), basis)


def _next_backfill_chunk(tx: Tx, task: Task, backfill_id: int) -> Window | str:
    backfill = backfills.get(tx, backfill_id)
    if backfill is None or backfill.reached >= backfill.span_end:
        return "The backfill had nothing left to do."
    spec = task.window or WindowSpec()
    if backfill.chunk:
        spec = spec.model_copy(update={"max": timedelta(microseconds=backfill.chunk)})
    end = chunk_end(spec, backfill.reached, backfill.span_end, zone(task.timezone or "UTC"))
    basis = {"watermark": backfill.reached, "moves": 0, "from": backfill.span_start, "goal": backfill.span_end}
    return Window(backfill.reached, end, basis)


def keep_positions(tx: Tx, order: ClaimedRun, extras: Mapping[str, Any], positions: Mapping[str, Micros]) -> None:
    standing = task_status.get(tx, order.task, lock=True)
    if standing and standing.moves == extras.get("window", {}).get("moves", standing.moves):
        task_status.set_positions(tx, order.task, positions)


def close(tx: Tx, now: Micros, order: ClaimedRun, extras: Mapping[str, Any]) -> None:
    """After a success: move on, and queue the next chunk if there is one."""
    basis, end = extras["window"], order.window_end or 0
    if order.origin == "backfill":
        moved = backfills.advance(tx, extras["backfill"], basis["watermark"], end)
    else:
        moved = task_status.advance_watermark(tx, order.task, basis["watermark"], end, basis["moves"])
    if not moved:
        text = "The watermark was moved by hand while this run worked, and stays where it was put."
        line = LogRow(order.id, order.claims, None, order.attempt, order.task, order.project, now, "notice", text)
        progress.add_lines(tx, [line])
    row = tasks.get(tx, order.task) if moved and end < basis["goal"] else None
    if row is None or not row.windowed or row.revision is None:
        return
    origin = "backfill" if order.origin == "backfill" else "catch_up"
    occasion = RunTrigger(origin, None, now, now, order.nominal_at, order.pausable)
    carried = {key: extras[key] for key in ("window", "backfill", "by", "force", "verbatim") if key in extras}
    carried["follows"] = extras.get("follows", order.id)
    enqueue(tx, now, tasks.run_template(row), occasion, params=from_json(order.own_params), extras=carried)
