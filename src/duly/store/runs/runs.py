"""Looking runs up, and the changes that are made to one run at a time.

The few runs that explain a task. Each look goes by an index, and reads a bounded number of rows.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from duly.store.runs.queue import HAS_COME_DUE
from duly.store.tables.runs import attempts, runs
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros

_TROUBLED = ("failed", "cancelled", "skipped", "missed")
_IS_TROUBLED = sa.text("state IN ('failed', 'cancelled', 'skipped', 'missed')")
IS_QUEUED = sa.text("state = 'queued'")
IS_RUNNING = sa.text("state = 'running'")


@dataclass(frozen=True, slots=True)
class RunFilter:
    task: str | None = None
    states: Collection[str] | None = None
    projects: Collection[str] | None = None
    since: Micros | None = None
    until: Micros | None = None


def get(tx: Tx, run_id: int, *, lock: bool = False) -> Row | None:
    if not 0 < run_id < 2**63:
        return None
    query = sa.select(runs).where(runs.c.id == run_id)
    return tx.first(query.with_for_update() if lock else query)


def search(tx: Tx, wanted: RunFilter, limit: int, offset: int = 0) -> Sequence[Row]:
    """Newest first."""
    query = sa.select(runs).where(*_conditions(tx, wanted))
    if wanted.task is not None:
        query = query.order_by(runs.c.occurrence.desc(), runs.c.id.desc())
    elif wanted.states and set(wanted.states) <= {"queued", "running"}:
        query = query.order_by((runs.c.id + 0).desc())  # or the planner walks all history by id to spare a sort
    else:
        query = query.order_by(runs.c.id.desc())
    return tx.all(query.limit(limit).offset(offset))


def _conditions(tx: Tx, wanted: RunFilter) -> list[Any]:
    conditions: list[Any] = []
    if wanted.task is not None:
        conditions.append(runs.c.task == wanted.task)
    if wanted.states:
        conditions.append(runs.c.state.in_(list(wanted.states)))
        if set(wanted.states) <= {"queued", "running"}:
            conditions.append(runs.c.ended_at.is_(None))
        elif wanted.task is None and set(wanted.states) <= set(_TROUBLED):
            conditions.append(_IS_TROUBLED)
    if wanted.projects is not None:
        conditions.append(tx.among(runs.c.project, wanted.projects))
    if wanted.since is not None:
        conditions.append(runs.c.occurrence >= wanted.since)
    if wanted.until is not None:
        conditions.append(runs.c.occurrence <= wanted.until)
    return conditions


def pending_of(tx: Tx, tasks: Collection[str], *, lock: bool = False) -> Sequence[Row]:
    """Oldest first."""
    query = sa.select(runs).where(tx.among(runs.c.task, tasks), runs.c.ended_at.is_(None))
    query = query.order_by(runs.c.task, runs.c.id)
    return tx.all(query.with_for_update() if lock else query)


def contended(tx: Tx, limit: int) -> Sequence[Row]:
    """Queued runs that need a lock, oldest first."""
    return tx.all(sa.select(runs).where(IS_QUEUED, runs.c.needs.is_not(None)).order_by(runs.c.id).limit(limit))


def earlier_attempts(tx: Tx, run_id: int) -> Sequence[Row]:
    return tx.all(sa.select(attempts).where(attempts.c.run_id == run_id).order_by(attempts.c.attempt))


def update(tx: Tx, run_id: int, **values: Any) -> None:
    tx.execute(sa.update(runs).where(runs.c.id == run_id).values(values))


def release_from_the_future(tx: Tx, now: Micros, beyond: Micros) -> None:
    """For runs that were written or delayed while the clock was wrong. One that was asked for later keeps its time."""
    written_ahead = sa.and_(runs.c.due_at > beyond, runs.c.origin != "hand")
    tx.execute(sa.update(runs).where(IS_QUEUED, written_ahead).values(due_at=now, not_before=None))


def first_chunk_after(tx: Tx, run: Row, first_id: int) -> int | None:
    """The run that carries on a window's way, which began with run `first_id`."""
    later = sa.and_(runs.c.task == run.task, runs.c.occurrence >= run.started_at, runs.c.id > run.id)
    query = sa.select(runs.c.id, runs.c.extras).where(later, runs.c.origin.in_(["catch_up", "backfill"]))
    rows = tx.all(query.order_by(runs.c.occurrence, runs.c.id).limit(20))
    return next((row.id for row in rows if (row.extras or {}).get("follows") == first_id), None)


def queued(tx: Tx, ids: Collection[int]) -> list[Row]:
    return [run for run in tx.all(sa.select(runs).where(tx.among(runs.c.id, ids))) if run.state == "queued"]


def running_of(tx: Tx, task: str, *, in_line: bool = False) -> int | None:
    sql = "SELECT min(id) FROM duly_runs INDEXED BY {} WHERE task = :task AND state = 'running' AND {}"
    where = ("duly_runs_one_at_a_time", "in_line") if in_line else ("duly_runs_pending", "ended_at IS NULL")
    found: int | None = tx.query(sql.format(*where), task=task)[0][0]
    return found


def first_pending(tx: Tx, task: str, now: Micros, *, paused: bool, in_line: bool = False) -> int | None:
    """The oldest that is due, and that no pause holds."""
    sql = f"""
        SELECT id FROM duly_runs o INDEXED BY duly_runs_pending
        WHERE task = :task AND ended_at IS NULL AND {HAS_COME_DUE}
        {"AND in_line" if in_line else ""} {"AND NOT pausable" if paused else ""} ORDER BY id LIMIT 1
    """
    found = tx.query(sql, task=task, now=now)
    return found[0][0] if found else None


def until(tx: Tx, task: str, instant: Micros, limit: int) -> Sequence[Row]:
    """Latest first."""
    query = sa.select(runs).where(runs.c.task == task, runs.c.occurrence <= instant)
    return tx.all(query.order_by(runs.c.occurrence.desc(), runs.c.id.desc()).limit(limit))


def since(tx: Tx, task: str, instant: Micros, limit: int, *, last: Micros = 2**62) -> Sequence[Row]:
    """Earliest first."""
    query = sa.select(runs).where(runs.c.task == task, runs.c.occurrence.between(instant, last))
    return tx.all(query.order_by(runs.c.occurrence, runs.c.id).limit(limit))


def projects_of(tx: Tx, ids: Collection[int]) -> dict[int, str]:
    return dict(tx.query("SELECT id, project FROM duly_runs WHERE id IN :ids", ids=list(ids)))
