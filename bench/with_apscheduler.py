"""The workloads on APScheduler 3, with ten threads and no occurrence dropped for being late."""

import pickle
import sqlite3
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from typing import Any

from apscheduler.jobstores.memory import MemoryJobStore
from apscheduler.jobstores.sqlalchemy import SQLAlchemyJobStore
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.interval import IntervalTrigger

from bench import stopwatch

_ROUNDS: Counter[float] = Counter()


def tick(first: float) -> None:
    """Record a start. APScheduler does not pass the due time, so the job counts its rounds."""
    stopwatch.record_start(first + 10 * _ROUNDS[first])
    _ROUNDS[first] += 1


def _paused_scheduler(url: str) -> tuple[Any, Any]:
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database:
            database.execute("PRAGMA journal_mode=WAL")
    store = (
        MemoryJobStore() if url == "memory" else SQLAlchemyJobStore(url.replace("postgresql:", "postgresql+psycopg:"))
    )
    never_drop = {"misfire_grace_time": None, "coalesce": False}
    scheduler = BackgroundScheduler(jobstores={"default": store}, job_defaults=never_drop, timezone="UTC")
    scheduler.start(paused=True)
    return scheduler, store


def _daily_at(instant: float) -> Any:
    at = datetime.fromtimestamp(instant, UTC)
    return CronTrigger(hour=at.hour, minute=at.minute, second=at.second, timezone="UTC")


def _serve(url: str, function: Callable[[float], None], jobs: list[tuple[float, Any]]) -> None:
    """Add the jobs and start. Setup is not timed and add_job commits each job, so rows are inserted in bulk."""
    scheduler, store = _paused_scheduler(url)
    if url == "memory":
        for due, trigger in jobs:
            scheduler.add_job(function, trigger, [due])
    else:
        model = scheduler.add_job(function, jobs[0][1], [0]).__getstate__()
        scheduler.remove_all_jobs()
        rows = []
        for number, (due, trigger) in enumerate(jobs):
            own = {
                "id": str(number),
                "trigger": trigger,
                "args": (due,),
                "next_run_time": datetime.fromtimestamp(due, UTC),
            }
            rows.append({"id": own["id"], "next_run_time": due, "job_state": pickle.dumps(model | own)})
        with store.engine.begin() as connection:
            connection.execute(store.jobs_t.insert(), rows)
    stopwatch.check_ready_before(jobs[0][0])
    scheduler.resume()


def burst(url: str, count: int) -> float:
    due = stopwatch.whole_second_in(4)
    _serve(url, stopwatch.record_start, [(due, _daily_at(due))] * count)
    return stopwatch.p99_lateness(count)


def steady(url: str, count: int) -> float:
    first = stopwatch.whole_second_in(2)
    starts = [first + 10 * n / count for n in range(count)]
    _serve(url, tick, [(at, IntervalTrigger(seconds=10, start_date=datetime.fromtimestamp(at, UTC))) for at in starts])
    return stopwatch.p99_lateness(2 * count)


def create(url: str, count: int) -> float:
    scheduler, _ = _paused_scheduler(url)
    first, began = time.time() + 7200, time.perf_counter()
    for number in range(count):
        scheduler.add_job(stopwatch.record_start, _daily_at(first + number), [0], id=str(number))
    return time.perf_counter() - began
