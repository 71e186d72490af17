"""The entries of timetables' periods. One whose run has not been seen to end is stored as `queued`."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.store.batches import batch_insert, batch_update
from duly.store.sql import InList, Param, has_state, select_fields
from duly.store.tables.runs import runs
from duly.store.tables.timetables import EntryRecord, entries
from duly.store.transaction import Tx
from duly.timing.instants import Micros

WITH_RUNS = entries.outerjoin(runs, runs.c.id == entries.c.run_id)

_FROM_RUN = ("state", "reason", "message", "started_at", "ended_at")
_IS_WAITING = has_state(entries, "waiting")
_COPY = batch_update(entries, ("id", *_FROM_RUN))


class NewEntry(NamedTuple):
    """A waiting entry as its period opens. `spec` is JSON text."""

    name: str
    task: str
    project: str | None
    spec: str | None
    due_at: Micros
    closed_day: str | None


class Settled(NamedTuple):
    """An entry that waits no longer."""

    id: int
    state: str
    run_id: int | None
    reason: str | None = None
    message: str | None = None
    ended_at: Micros | None = None


_ADD = batch_insert(entries, ("timetable", "period_id", "last_period_id", "state", *NewEntry._fields))
_SETTLE = batch_update(entries, Settled._fields)


def add(tx: Tx, timetable: str, period_id: int, rows: Sequence[NewEntry]) -> None:
    tx.write_many(_ADD, [(timetable, period_id, period_id, "waiting", *row) for row in rows])


def settle(tx: Tx, rows: Sequence[Settled]) -> None:
    tx.write_many(_SETTLE, rows)


def cancel_waiting(tx: Tx, now: Micros, timetable: str, reason: str, message: str) -> None:
    change = sa.update(entries).where(entries.c.timetable == timetable, _IS_WAITING)
    tx.execute(change.values(state="cancelled", reason=reason, message=message, ended_at=now))


def reopen(tx: Tx, task: str, run_id: int) -> None:
    """Make the entry of a run that is retried copy its result again."""
    change = sa.update(entries).where(entries.c.task == task, entries.c.run_id == run_id)
    tx.execute(change.values(**dict.fromkeys(_FROM_RUN[1:]), state="queued"))


def update(tx: Tx, entry_id: int, **values: Any) -> None:
    tx.execute(sa.update(entries).where(entries.c.id == entry_id).values(values))


def waiting(tx: Tx, timetable: str, until: Micros | None = None, limit: int | None = None) -> list[EntryRecord]:
    query = sa.select(entries).where(entries.c.timetable == timetable, _IS_WAITING)
    if until is not None:
        query = query.where(entries.c.due_at <= until)
    return tx.all(EntryRecord, query.order_by(entries.c.due_at, entries.c.id).limit(limit))


def named(tx: Tx, timetable: str, period_id: int, name: str) -> EntryRecord | None:
    """Return an entry of the latest period, with the current state of its run."""
    own = entries.c.timetable == timetable, entries.c.last_period_id == period_id, entries.c.period_id == period_id
    return tx.first(EntryRecord, _select_live().where(*own, entries.c.name == name))


def names_among(tx: Tx, timetable: str, period_id: int, names: Collection[str]) -> set[str]:
    """Return those of the names that the latest period has entries for."""

    def build() -> sa.Executable:
        own = entries.c.last_period_id == Param("period"), entries.c.period_id == Param("period")
        query = sa.select(entries.c.name).where(entries.c.timetable == Param("timetable"), *own)
        return query.where(InList(entries.c.name, "names"))

    return {name for (name,) in tx.prepared(build, timetable=timetable, period=period_id, names=list(names))}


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


def copy_results(tx: Tx, timetable: str) -> None:
    """Copy how the entries' runs ended."""
    is_over = runs.c.id.is_(None) | runs.c.ended_at.is_not(None)
    query = sa.select(entries.c.id, runs.c.id, sa.type_coerce(runs.c.state, sa.Text), *runs.c[_FROM_RUN[1:]])
    query = query.select_from(WITH_RUNS).where(entries.c.timetable == timetable, has_state(entries, "queued"), is_over)
    purged = ("unknown", "purged", "Its run was purged before its end was noted.", None, None)
    rows = tx.execute(query).all()
    tx.write_many(_COPY, [(entry_id, *(result if run_id else purged)) for entry_id, run_id, *result in rows])


def carry_over(tx: Tx, timetable: str, old: int, new: int, turnaround: Micros) -> None:
    """Let the new period also show the entries whose runs were unfinished at the turnaround."""
    ended_later = sa.and_(entries.c.started_at.is_not(None), entries.c.ended_at > turnaround)
    # With `ended_at` in the WHERE, PostgreSQL may walk the index of pending runs for each entry.
    pending = sa.select(runs.c.ended_at.is_(None)).where(runs.c.id == entries.c.run_id).scalar_subquery()
    unfinished = sa.and_(entries.c.last_period_id == old, sa.or_(pending, ended_later))
    tx.execute(sa.update(entries).where(entries.c.timetable == timetable, unfinished).values(last_period_id=new))
