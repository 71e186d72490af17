"""The entries of timetables' periods. One whose run has not been seen to end is stored as `queued`."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from duly.store.batches import batch_update
from duly.store.sql import has_state, select_fields
from duly.store.tables.runs import runs
from duly.store.tables.timetables import EntryRecord, entries
from duly.store.transaction import Tx
from duly.timing.instants import Micros

WITH_RUNS = entries.outerjoin(runs, runs.c.id == entries.c.run_id)

_FROM_RUN = ("state", "reason", "message", "started_at", "ended_at")
_IS_WAITING = has_state(entries, "waiting")
_COPY = batch_update(entries, ("id", *_FROM_RUN))


def add(tx: Tx, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        tx.execute(sa.insert(entries), rows)


def update(tx: Tx, entry_id: int, **values: Any) -> None:
    tx.execute(sa.update(entries).where(entries.c.id == entry_id).values(values))


def waiting(tx: Tx, timetable: str, until: Micros | None = None) -> list[EntryRecord]:
    query = sa.select(entries).where(entries.c.timetable == timetable, _IS_WAITING)
    if until is not None:
        query = query.where(entries.c.due_at <= until)
    return tx.all(EntryRecord, query.order_by(entries.c.due_at, entries.c.id))


def earliest_waiting(tx: Tx, timetable: str) -> Micros | None:
    query = sa.select(sa.func.min(entries.c.due_at)).where(entries.c.timetable == timetable, _IS_WAITING)
    return tx.integer(query)


def of_periods(tx: Tx, timetable: str, first: int, last: int) -> list[EntryRecord]:
    """Return the entries of these periods, with the current state of their runs."""
    within = sa.and_(entries.c.timetable == timetable, entries.c.last_period_id >= first, entries.c.period_id <= last)
    return tx.all(EntryRecord, _select_live().where(within).order_by(entries.c.due_at, entries.c.id))


def of_task(tx: Tx, task: str, since: Micros, until: Micros, limit: int = 100) -> list[EntryRecord]:
    """Return a task's entries, latest first, with the current state of their runs."""
    query = _select_live().where(entries.c.task == task, entries.c.due_at.between(since, until))
    return tx.all(EntryRecord, query.order_by(entries.c.due_at.desc(), entries.c.id.desc()).limit(limit))


def _select_live() -> sa.Select[*tuple[Any, ...]]:
    """Select entries with the state of their runs. `run_id` is None once the run has been pruned."""
    live = {name: sa.case((runs.c.id.is_(None), entries.c[name]), else_=runs.c[name]) for name in _FROM_RUN}
    return select_fields(EntryRecord, entries, run_id=runs.c.id, **live).select_from(WITH_RUNS)


def run_of(tx: Tx, task: str, occurrence: Micros, source: str | None) -> int | None:
    query = sa.select(runs.c.id).where(runs.c.task == task, runs.c.occurrence == occurrence, runs.c.source == source)
    return tx.integer(query)


def copy_results(tx: Tx, timetable: str, *, retried_too: bool = False) -> None:
    """Copy how the entries' runs ended. `retried_too` also looks at ended entries, whose runs may be retried."""
    is_open = has_state(entries, "queued")
    wanted = is_open | (entries.c.state != runs.c.state) if retried_too else is_open
    query = sa.select(entries.c.id, runs.c.id, sa.type_coerce(runs.c.state, sa.Text), *runs.c[_FROM_RUN[1:]])
    rows = tx.execute(query.select_from(WITH_RUNS).where(entries.c.timetable == timetable, wanted)).all()
    changes: list[tuple[Any, ...]] = []
    for entry_id, run_id, *result, ended_at in rows:
        if run_id is None:
            changes.append((entry_id, "unknown", "purged", "Its run was purged before its end was noted.", None, None))
        elif ended_at is not None:
            changes.append((entry_id, *result, ended_at))
        elif retried_too:
            changes.append((entry_id, "queued", None, None, None, None))
    tx.write_many(_COPY, changes)


def carry_over(tx: Tx, timetable: str, old: int, new: int, turnaround: Micros) -> None:
    """Let the new period also show the entries whose runs were unfinished at the turnaround."""
    ended_later = sa.and_(entries.c.started_at.is_not(None), entries.c.ended_at > turnaround)
    pending = sa.exists().where(runs.c.id == entries.c.run_id, runs.c.ended_at.is_(None))
    unfinished = sa.and_(entries.c.last_period_id == old, sa.or_(pending, ended_later))
    tx.execute(sa.update(entries).where(entries.c.timetable == timetable, unfinished).values(last_period_id=new))
