"""Taking queued runs out of the claimable set, and putting them back. No statement here waits for a locked row."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.model.runs.blockers import Blocker
from duly.model.runs.options import RunOptions
from duly.store.batches import batch_update
from duly.store.runs.queue import IS_QUEUED, QUEUE_ORDER
from duly.store.sql import NOW, InList, Param, indexed_by
from duly.store.tables.runs import IS_DELAYED, runs
from duly.store.transaction import Tx
from duly.timing.instants import Micros

_BLOCK = batch_update(runs, ("id", "blocked_by"))
_NO_LIMIT = 2**62
_UNBLOCKED = sa.case((runs.c.blocked_by == Blocker.APPROVAL, runs.c.blocked_by))


class Unblocked(NamedTuple):
    id: int
    required_locks: str | None


def block(tx: Tx, rows: Sequence[tuple[int, str]]) -> None:
    """Block locked runs. Each row is (id, blocker)."""
    tx.write_many(_BLOCK, rows)


def any_blocked_by(tx: Tx, blocker: str, *, before_id: int | None = None) -> bool:
    return bool(tx.prepared(lambda: _waiters().limit(1), blocker=blocker, before=before_id or _NO_LIMIT))


def options_of(tx: Tx, blocker: str) -> dict[int, RunOptions]:
    """Return the options of the runs that wait for this, by id."""

    def build() -> sa.Executable:
        query = sa.select(runs.c.id, runs.c.options).where(runs.c.blocked_by == Param("blocker"))
        return indexed_by(query, runs, "runs_blocked")

    return dict(map(tuple, tx.prepared(build, blocker=blocker)))


def shorten_condition_waits(tx: Tx, now: Micros, tasks: Collection[str]) -> None:
    waits = sa.select(runs.c.id).where(tx.among(runs.c.task, tasks), runs.c.ended_at.is_(None))
    waits = waits.where(runs.c.reason == "condition", runs.c.blocked_by == Blocker.DELAY, runs.c.not_before > now)
    tx.execute(sa.update(runs).where(runs.c.id.in_(waits.with_for_update(skip_locked=True))).values(not_before=now))


def unblock_first(tx: Tx, blocker: str, limit: int, *, before_id: int | None = None) -> list[Unblocked]:
    """Unblock the first runs that wait for this, in the order in which they are to start."""
    params = {"blocker": blocker, "before": before_id or _NO_LIMIT, "most": limit}
    return _rows(tx.prepared(lambda: _unblock(_waiters().limit(Param("most"))), **params))


def unblock_due(tx: Tx, now: Micros, limit: int) -> list[Unblocked]:
    """Unblock the runs whose time has come, earliest first."""

    def build() -> sa.Executable:
        due = indexed_by(sa.select(runs.c.id), runs, "runs_delayed").where(IS_DELAYED, runs.c.not_before <= NOW)
        return _unblock(due.order_by(runs.c.not_before).limit(Param("most")))

    return _rows(tx.prepared(build, now=now, most=limit))


def unblock(tx: Tx, ids: Collection[int]) -> list[Unblocked]:
    """Unblock those of the runs that are queued, and return them. Only an answer ends a wait for an approval."""

    def build() -> sa.Executable:
        return _unblock(sa.select(runs.c.id).where(InList(runs.c.id, "ids"), runs.c.state.concat("") == "queued"))

    return _rows(tx.prepared(build, ids=list(ids))) if ids else []


def release_from_the_future(tx: Tx, now: Micros, beyond: Micros) -> None:
    """Make due the runs that were written while the clock was ahead. One that was asked for later keeps its time."""
    written_ahead = sa.and_(runs.c.ended_at.is_(None), IS_QUEUED, runs.c.due_at > beyond, runs.c.origin != "hand")
    change, is_external = sa.update(runs).where(written_ahead), runs.c.blocked_by == Blocker.PING
    tx.execute(change.where(is_external).values(due_at=now, not_before=runs.c.not_before - runs.c.due_at + now))
    tx.execute(change.values(due_at=now, not_before=None, blocked_by=_UNBLOCKED))


def delay_blocker(now: Micros, due_at: Micros, not_before: Micros | None) -> Blocker | None:
    """Return what blocks a run that may not start before a time, if that time is ahead."""
    if not_before is None or not_before <= now:
        return None
    return Blocker.DUE if due_at > now else Blocker.DELAY


def _waiters() -> sa.Select[*tuple[Any, ...]]:
    query = sa.select(runs.c.id).where(runs.c.blocked_by == Param("blocker"), runs.c.id + 0 < Param("before"))
    return indexed_by(query, runs, "runs_blocked").order_by(*QUEUE_ORDER)


def _unblock(ids: sa.Select[*tuple[Any, ...]]) -> sa.Executable:
    # Materialized, or PostgreSQL may run the limited query again for each row.
    chosen = ids.with_for_update(skip_locked=True).cte("chosen").prefix_with("MATERIALIZED")
    change = sa.update(runs).where(runs.c.id.in_(sa.select(chosen.c.id))).values(blocked_by=_UNBLOCKED)
    return change.returning(runs.c.id, sa.case((runs.c.blocked_by.is_(None), runs.c.required_locks)))


def _rows(rows: Sequence[Sequence[Any]]) -> list[Unblocked]:
    return list(map(Unblocked._make, rows))
