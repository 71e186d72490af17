"""The runs of external tasks. No worker has them, and `not_before` is the deadline of their next report."""

from typing import Any

import sqlalchemy as sa

from duly.model.runs.blockers import Blocker
from duly.model.runs.state import RunState
from duly.store.runs.queue import IS_RUNNING
from duly.store.sql import NOW, Param, indexed_by
from duly.store.tables.runs import RunRecord, logs, runs
from duly.store.transaction import Tx
from duly.timing.instants import Micros

_IS_WAITING = runs.c.blocked_by == Blocker.PING
_IS_STARTED = IS_RUNNING & runs.c.worker.is_(None)


def _waiting(*columns: Any) -> sa.Select[*tuple[Any, ...]]:
    return indexed_by(sa.select(*columns).where(_IS_WAITING), runs, "runs_blocked")


def _started(*columns: Any) -> sa.Select[*tuple[Any, ...]]:
    return indexed_by(sa.select(*columns).where(_IS_STARTED), runs, "runs_running")


def all_waiting(tx: Tx) -> list[RunRecord]:
    return tx.all(RunRecord, _waiting(runs).order_by(runs.c.id + 0))


def lock_pending(tx: Tx, task: str) -> list[RunRecord]:
    """Lock a task's runs that wait for a report of their start or their end, oldest first."""
    query = sa.select(runs).where(runs.c.task == task, runs.c.ended_at.is_(None), _IS_WAITING | _IS_STARTED)
    return tx.all(RunRecord, indexed_by(query, runs, "runs_pending").order_by(runs.c.id + 0).with_for_update())


def overdue(tx: Tx, now: Micros, limit: int) -> list[int]:
    """Return the runs whose report is overdue, and the started ones that were asked to stop."""

    def build() -> sa.Executable:
        is_late = runs.c.not_before < NOW
        found = sa.union_all(
            _waiting(runs.c.id).where(is_late), _started(runs.c.id).where(is_late | runs.c.stop.is_not(None))
        ).subquery()
        return sa.select(found.c.id).order_by(found.c.id).limit(Param("most"))

    return [run_id for (run_id,) in tx.prepared(build, now=now, most=limit)]


def latest_expected(tx: Tx, task: str, since: Micros, until: Micros) -> Micros | None:
    """Return the last occurrence in a span, whatever became of it."""
    query = sa.select(runs.c.occurrence).where(runs.c.task == task, runs.c.occurrence.between(since, until))
    return tx.integer(query.where(runs.c.origin != "ping").order_by(runs.c.occurrence.desc()).limit(1))


def mark_waiting(tx: Tx, run_id: int, deadline: Micros) -> None:
    change = sa.update(runs).where(runs.c.id == run_id)
    tx.execute(change.values(blocked_by=Blocker.PING, not_before=deadline, serial=False))


def mark_started(tx: Tx, now: Micros, run_id: int) -> None:
    change = sa.update(runs).where(runs.c.id == run_id).values(blocked_by=None, started_at=now)
    tx.execute(
        change.values(state=RunState.RUNNING, attempt=runs.c.attempt + 1, fencing_token=runs.c.fencing_token + 1)
    )


def set_deadline(tx: Tx, run_id: int, deadline: Micros | None) -> None:
    tx.execute(sa.update(runs).where(runs.c.id == run_id).values(not_before=deadline))


def log_size(tx: Tx, run_id: int) -> int:
    """Count the characters in a run's log, and one for each line."""
    return tx.integer(sa.select(sa.func.sum(sa.func.length(logs.c.text) + 1)).where(logs.c.run_id == run_id)) or 0


def last_line_number(tx: Tx, run_id: int) -> int:
    return tx.integer(sa.select(sa.func.max(logs.c.line)).where(logs.c.run_id == run_id)) or 0
