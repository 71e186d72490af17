"""Counts the statements and commits that a run costs on a real node."""

import time
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

import duly
from bench import stopwatch
from bench.with_duly import IN_THREAD, daily_at, define


def _count_per_run(url: str, count: int, spacing: float, concurrency: int) -> dict[str, float]:
    """Count for each run, with maintenance and idle polling. BEGIN is not counted, and COMMIT only as a commit."""
    counts: Counter[str] = Counter()

    def counted(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            counts[name] += 1
            return method(*arguments, **keywords)

        return call

    due = stopwatch.whole_second_in(4)
    spread = {"every": "1d"}
    schedules = [{**spread, "start": _iso(due + n * spacing)} if spacing else daily_at(due) for n in range(count)]
    define(url, {f"task-{n:06}": {**IN_THREAD, "schedule": schedule} for n, schedule in enumerate(schedules)})
    scheduler = duly.Scheduler(url, concurrency=concurrency)
    dialect = scheduler._store.dialect
    for method, name in ("query", "statements"), ("lock", "statements"), ("commit", "commits"):
        setattr(dialect, method, counted(name, getattr(dialect, method)))
    sa.event.listen(sa.Engine, "before_cursor_execute", counted("statements", lambda *_: None))
    with scheduler:
        stopwatch.check_ready_before(due)
        time.sleep(due - 0.1 - time.time())
        counts.clear()
        stopwatch.wait_for_starts(count)
        time.sleep(0.05)  # for the last result
        return {name: total / count for name, total in counts.items()}


def _iso(instant: float) -> str:
    return datetime.fromtimestamp(instant, UTC).isoformat()


def in_a_burst(url: str, count: int) -> dict[str, float]:
    return _count_per_run(url, count, 0, 256)


def one_by_one(url: str, count: int) -> dict[str, float]:
    return _count_per_run(url, count, 0.025, 16)
