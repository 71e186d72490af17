"""Queueing one-off runs, beside Procrastinate, and the lateness of one among many that are delayed."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import psycopg

import duly
from bench import stopwatch
from bench.with_duly import IN_THREAD, serving

_WARM_UP = 20
_BATCH = 50_000
_PROBES = 60
_LATER = timedelta(days=3)


def remind(user_id: int) -> None:
    """A job that never comes due."""


def _scheduler(url: str) -> duly.Scheduler:
    scheduler = duly.Scheduler(url)
    scheduler.task(remind, concurrency=8)
    scheduler.apply_declared()
    return scheduler


@contextmanager
def _procrastinate(url: str) -> Iterator[Any]:
    import procrastinate

    app = procrastinate.App(connector=procrastinate.SyncPsycopgConnector(conninfo=url))
    task = app.task(name="remind")(remind)
    with app.open():
        app.schema_manager.apply_schema()
        yield task


def _median_seconds(count: int, queue: Callable[[int], object]) -> float:
    took = []
    for number in range(_WARM_UP + count):
        began = time.perf_counter()
        queue(number)
        took.append(time.perf_counter() - began)
    return statistics.median(took[_WARM_UP:])


def _seconds_of_second_call(count: int, queue: Callable[[range], object]) -> float:
    queue(range(-_WARM_UP, 0))
    began = time.perf_counter()
    queue(range(count))
    return time.perf_counter() - began


def run(url: str, count: int) -> float:
    scheduler = _scheduler(url)
    return _median_seconds(count, lambda n: scheduler.run(remind, params={"user_id": n}, due=_LATER, key=f"remind:{n}"))


def defer(url: str, count: int) -> float:
    with _procrastinate(url) as task:
        later = {"days": _LATER.days}
        return _median_seconds(
            count, lambda n: task.configure(schedule_in=later, queueing_lock=f"remind:{n}").defer(user_id=n)
        )


def run_many(url: str, count: int) -> float:
    scheduler = _scheduler(url)
    return _seconds_of_second_call(
        count, lambda users: scheduler.run_many(remind, [{"params": {"user_id": n}} for n in users])
    )


def batch_defer(url: str, count: int) -> float:
    with _procrastinate(url) as task:
        return _seconds_of_second_call(count, lambda users: task.batch_defer(*({"user_id": n} for n in users)))


def lateness_among_delayed(url: str, count: int) -> float:
    """The median lateness of runs that come due 100 ms apart, beside `count` of the same task that are days ahead."""
    scheduler = duly.Scheduler(url)
    scheduler.define({"tasks": {"remind": {**IN_THREAD, "concurrency": 8}}})
    for first in range(0, count, _BATCH):
        users = range(first, min(count, first + _BATCH))
        scheduler.run_many("remind", [{"due": _LATER + timedelta(seconds=n), "key": f"remind:{n}"} for n in users])
    if url.startswith("postgres"):  # an application stores them over days, so the server has long since done this
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE duly_runs")
            connection.execute("CHECKPOINT")
    with serving(url):
        scheduler.run_many("remind", [{"due": timedelta(seconds=2 + n / 10)} for n in range(_PROBES)])
        return statistics.median(started - due for due, started in stopwatch.wait_for_starts(_PROBES))
