"""Writing how attempts ended. Callers first ask which claims are still in force: that is the fence."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, fields
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.model.runs.outcome import Measures
from duly.store.tables.runs import attempts, runs, samples
from duly.store.transaction import Inserts, Row, Tx, Updates
from duly.timing.instants import Micros

MEASURES = tuple(field.name for field in fields(Measures))


class RunningRun(NamedTuple):
    id: int
    claims: int
    started_at: Micros
    stop: str | None


class Closing(NamedTuple):
    id: int
    state: str
    ended_at: Micros
    reason: str | None
    message: str | None
    exit_code: int | None
    result: str | None


_CLOSE = Updates(runs, Closing._fields[:1], Closing._fields[1:])
_MEASURE = Updates(runs, ("id",), MEASURES)
_SAMPLE = Inserts(samples, ("task", "at", "duration", "failed", *MEASURES[:5]))
_ATTEMPT = ("attempt", "revision", "state", "reason", "message", "worker", "exit_code", "started_at", "ended_at")


def in_force(tx: Tx, ids: Collection[int]) -> dict[int, RunningRun]:
    """Those that are running, locked for this transaction."""
    sql = """
        SELECT id, claims, started_at, stop, state FROM duly_runs WHERE id IN :ids ORDER BY id FOR UPDATE
    """
    return {row[0]: RunningRun._make(row[:4]) for row in tx.query(sql, ids=list(ids)) if row[4] == "running"}


def close(tx: Tx, closings: Sequence[Closing]) -> None:
    tx.update_many(_CLOSE, closings)


def measure(tx: Tx, rows: Sequence[tuple[int, Measures]]) -> None:
    tx.update_many(_MEASURE, [(run_id, *astuple(measures)) for run_id, measures in rows])


def sample(tx: Tx, rows: Sequence[tuple[str, Micros, int, bool, Measures | None]]) -> None:
    """Each row is (task, ended_at, duration, failed, measures)."""
    nothing = (None,) * 5
    tx.insert_many(_SAMPLE, [(*row[:4], *(astuple(row[4])[:5] if row[4] else nothing)) for row in rows])


def reopen(tx: Tx, run: Row, **values: Any) -> None:
    """Queue an ended run again. Its attempt, if it had one, moves to the table of earlier ones."""
    if run.started_at is not None:
        tx.execute(sa.insert(attempts).values(run_id=run.id, **{name: getattr(run, name) for name in _ATTEMPT}))
    cleared = dict.fromkeys(("worker", "stop", "started_at", "ended_at", "result", *MEASURES))
    tx.execute(sa.update(runs).where(runs.c.id == run.id).values({**cleared, "state": "queued", **values}))
