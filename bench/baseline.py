"""Baselines: the least work that the machine must do, with no scheduler."""

import os
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bench import stopwatch

BATCH = 128


class Connection:
    """A driver's connection, as durable as Duly's."""

    def __init__(self, url: str) -> None:
        self.is_sqlite = url.startswith("sqlite")
        self.connection: Any
        if self.is_sqlite:
            self.connection = sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level="IMMEDIATE")
            self.connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
        else:
            import psycopg

            self.connection = psycopg.connect(url)

    def run(self, sql: str, *values: Any) -> list[Any]:
        cursor = self.connection.execute(sql if self.is_sqlite else sql.replace("?", "%s"), values)
        return cursor.fetchall() if cursor.description else []

    def for_ids(self, sql: str, ids: list[int], *values: Any) -> None:
        """Run `sql` for those ids. It must end in `id`, to which this appends the comparison."""
        if self.is_sqlite:
            self.run(f"{sql} IN ({','.join('?' * len(ids))})", *values, *ids)
        else:
            self.run(f"{sql} = ANY(?)", *values, ids)


def burst(url: str, count: int) -> float:
    """Start jobs with three commits a batch (create, claim, finish), and no cron, lease, retry or history."""
    database, due = Connection(url), stopwatch.whole_second_in(2)
    key, skip = ("INTEGER", "") if database.is_sqlite else ("BIGSERIAL", "FOR UPDATE SKIP LOCKED")
    database.run("CREATE TABLE timers (id INTEGER PRIMARY KEY, due BIGINT)")
    database.run("CREATE INDEX timers_due ON timers (due)")
    database.run(
        f"CREATE TABLE jobs (id {key} PRIMARY KEY, timer INTEGER, due BIGINT, stage INTEGER, UNIQUE (timer, due))"
    )
    database.run("CREATE INDEX jobs_waiting ON jobs (id) WHERE stage = 0")
    for number in range(count):
        database.run("INSERT INTO timers VALUES (?, ?)", number, due)
    database.run("ANALYZE timers")
    database.connection.commit()
    stopwatch.check_ready_before(due)
    time.sleep(due - time.time())
    with ThreadPoolExecutor(4) as threads:
        while timers := [
            row[0] for row in database.run(f"SELECT id FROM timers WHERE due <= ? LIMIT {BATCH} {skip}", due)
        ]:
            database.for_ids("INSERT INTO jobs (timer, due, stage) SELECT id, due, 0 FROM timers WHERE id", timers)
            database.for_ids("UPDATE timers SET due = due + 86400 WHERE id", timers)
            database.connection.commit()
            jobs = database.run(f"SELECT id, due FROM jobs WHERE stage = 0 ORDER BY id LIMIT {BATCH} {skip}")
            database.for_ids("UPDATE jobs SET stage = 1 WHERE id", [job[0] for job in jobs])
            database.connection.commit()
            list(threads.map(stopwatch.record_start, [job[1] for job in jobs]))
            database.for_ids("UPDATE jobs SET stage = 2 WHERE id", [job[0] for job in jobs])
            database.connection.commit()
    return stopwatch.p99_lateness(count)


def commands(url: str, count: int) -> float:
    began = time.perf_counter()
    for _ in range(count):
        subprocess.run(["true"], check=True)
    return time.perf_counter() - began


def forks(url: str, count: int) -> float:
    began = time.perf_counter()
    for _ in range(count):
        if not (pid := os.fork()):
            os._exit(0)
        os.waitpid(pid, 0)
    return time.perf_counter() - began
