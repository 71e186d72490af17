"""The few runs that explain a task. Each look goes by an index, and reads a bounded number of rows."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from duly.store.queue import HAS_COME_DUE
from duly.store.tables.runs import runs
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros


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
