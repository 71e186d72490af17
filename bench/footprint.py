"""What a node costs while it does little or nothing, and what a run costs the PostgreSQL server."""

import time
from collections.abc import Mapping
from typing import Any

import psutil

import duly
from bench import stopwatch, with_duly
from bench.with_duly import IN_CHILD, cpu_seconds, daily_at, define, serving

# A worker starts no child ahead for a task whose variables it has yet to resolve.
_NO_SPARE = {"env": {"FOLDER": "${env:PYTHONPATH}"}}
_QUERY = {"sql": {"connection": "sqlite://", "run": "SELECT 1"}}


def _first_job(url: str, action: Mapping[str, Any]) -> float:
    """Return the seconds from the due time to the end of a new worker's first run."""
    with serving(url):
        due = stopwatch.whole_second_in(2)
        define(url, {"first": {**action, "schedule": daily_at(due)}})
        stopwatch.check_ready_before(due)
        time.sleep(due + 2 - time.time())
    (run,) = duly.Scheduler(url).runs(state="succeeded")
    assert run.ended_at
    return run.ended_at.timestamp() - due


def first_function(url: str, spares: int) -> float:
    return _first_job(url, IN_CHILD if spares else IN_CHILD | _NO_SPARE)


def first_query(url: str, spares: int) -> float:
    return _first_job(url, _QUERY if spares else _QUERY | _NO_SPARE)


def idle_node(url: str, count: int) -> dict[str, float]:
    """Measure a node with all roles. Memory is the proportional set size, which counts a shared page once."""
    define(
        url,
        {name: {"command": "true", "schedule": it["schedule"]} for name, it in with_duly.not_due_soon(count).items()},
    )
    with serving(url, "--port", "0", roles="scheduler,worker,web") as service:
        time.sleep(2)
        processes = [service, *service.children(recursive=True)]
        before, began = cpu_seconds(processes), time.monotonic()
        time.sleep(15)
        share = (cpu_seconds(processes) - before) / (time.monotonic() - began)
        return {"cpu": share, "memory": sum(each.memory_full_info().pss for each in processes) / 2**20}


def _server_cpu(url: str) -> float:
    """Return the CPU seconds of all of the server's processes, also those that have ended."""
    import psycopg

    with psycopg.connect(url) as connection:
        server = psutil.Process(connection.info.backend_pid).parent()
        assert server
        return sum(server.cpu_times()[:4]) + cpu_seconds(server.children())


def _server_time(url: str, tasks: Mapping[str, Any], first: float, *flags: str) -> float:
    with serving(url, *flags):
        define(url, tasks)
        stopwatch.check_ready_before(first - 0.3)
        time.sleep(first - 0.3 - time.time())
        before = _server_cpu(url)
        stopwatch.wait_for_starts(len(tasks))
        time.sleep(0.3)
        return (_server_cpu(url) - before) / len(tasks)


def server_time_in_a_burst(url: str, count: int) -> float:
    due = stopwatch.whole_second_in(8)
    tasks = {f"task-{n:06}": {**with_duly.IN_THREAD, "schedule": daily_at(due)} for n in range(count)}
    return _server_time(url, tasks, due, *with_duly.HIGH_CONCURRENCY)


def server_time_one_by_one(url: str, count: int) -> float:
    first = stopwatch.whole_second_in(5)
    return _server_time(url, with_duly.spread(count, first), first)
