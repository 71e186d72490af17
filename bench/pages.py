"""Times the console's pages over HTTP, on a store with 10,000 tasks and a long history.

The history is written by SQL, since running it would take hours: evenly spread over 30 days, with one run in 199
failed, a log line for one in seven, and the trends that the rollup would have made of it.
"""

import random
import time

import httpx

import duly
from bench import stopwatch
from bench.with_duly import IN_THREAD, define
from duly.model.history.trends import KEPT_FOR
from duly.store.database import Store
from duly.timing.instants import DAY
from duly.web.server import web_server

TASKS = 10_000
REQUESTS = 100
PAGES = {
    "schedules": "/schedules?page={page}",
    "schedules by errors": "/schedules?sort=-errors",
    "trends": "/api/v1/tasks/{task}/trends?range=30d",
    "logs": "/logs",
    "logs of a task": "/logs?task={task}",
    "why": "/api/v1/tasks/{task}/why",
}


def _add_history(store: Store, first: int, last: int, total: int, now: int) -> None:
    """Insert the runs `first` to `last` of `total`."""
    gap = 30 * DAY // total
    name = f"'task-' || substr(CAST(1000000 + n % {TASKS} AS TEXT), 2)"
    due, failed = f"{now - 30 * DAY - 10**6} + n * {gap}", "n % 199 = 0"
    if store.dialect.name == "postgresql":
        date = f"to_char(to_timestamp(({due}) / 1000000), 'YYYY-MM-DD')"
    else:
        date = f"date(({due}) / 1000000, 'unixepoch')"
    with store.write() as tx:
        tx.dialect.extend_idle_timeout(tx.raw, total)
        tx.connection.exec_driver_sql(
            f"""
            WITH RECURSIVE numbers (n) AS (
                SELECT CAST({first} AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n < {last})
            INSERT INTO duly_runs (task, revision, project, category, priority, registered, serial, pausable, origin,
                source, occurrence, due_at, nominal_at, state, reason, attempt, fencing_token, worker, started_at,
                ended_at, business_date)
            SELECT {name}, 1, 'default', 'default', 0, false, true, true, 'schedule', 'past', {due}, {due}, {due},
                CASE WHEN {failed} THEN 'failed' ELSE 'succeeded' END, CASE WHEN {failed} THEN 'exception' END,
                1, 1, 'worker', {due} + 2000, {due} + 50000, {date}
            FROM numbers
            """.replace("%", "%%" if tx.dialect.name == "postgresql" else "%")
        )


def _add_logs_and_trends(store: Store, now: int) -> None:
    statements = [
        """INSERT INTO duly_logs (run_id, fencing_token, line, attempt, task, project, at, level, text)
        SELECT id, 1, 0, 1, task, project, started_at + 1000, 'info', 'Wrote the rows' FROM duly_runs
        WHERE id / 7 * 7 = id""",
        """UPDATE duly_task_status SET (last_run_id, last_state, last_run_at) = (SELECT id, state, started_at
        FROM duly_runs r WHERE r.task = duly_task_status.task ORDER BY occurrence DESC LIMIT 1)""",
        *(
            f"""INSERT INTO duly_buckets (width, start, task, runs, errors, duration)
            SELECT {width}, ended_at / {width} * {width}, task, count(*), count(reason), sum(ended_at - started_at)
            FROM duly_runs WHERE ended_at >= {now - length} GROUP BY 2, 3 ORDER BY 2, 3"""
            for width, length in KEPT_FOR.items()
        ),
    ]
    with store.dialect.engine.connect() as connection:
        for statement in (*statements, *(["ANALYZE"] if store.dialect.name == "postgresql" else [])):
            connection.exec_driver_sql(statement)


def p95(url: str, runs: int) -> dict[str, float]:
    define(url, {f"task-{n:06}": {**IN_THREAD, "schedule": "0 0 1 1 *"} for n in range(TASKS)})
    store, now = Store(url), time.time_ns() // 1000
    for first in range(0, runs, 500_000):
        _add_history(store, first, min(first + 500_000, runs) - 1, runs, now)
    _add_logs_and_trends(store, now)
    service = duly.Scheduler(url, port=0)
    service.create_user("admin", "a password for the benchmark", role="admin")
    headers = {"Authorization": f"Bearer {service.create_token('bench', role='admin').secret}"}
    choose = random.Random(1).randrange
    seconds: dict[str, list[float]] = {name: [] for name in PAGES}
    with (
        web_server(service, dict) as base,
        httpx.Client(base_url=base, headers=headers, timeout=60, trust_env=False) as web,
    ):
        for _ in range(1 + REQUESTS):
            for name, path in PAGES.items():
                began = time.perf_counter()
                web.get(path.format(task=f"task-{choose(TASKS):06}", page=1 + choose(100))).raise_for_status()
                seconds[name].append(time.perf_counter() - began)
    return {name: stopwatch.percentile(times[1:], 0.95) for name, times in seconds.items()}  # the first compiles
