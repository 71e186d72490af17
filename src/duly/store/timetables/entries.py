"""The entries of timetables' periods. One whose run has not been seen to end is stored as `queued`."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from duly.store.tables.runs import runs
from duly.store.tables.timetables import entries
from duly.store.transaction import Row, Tx, Updates
from duly.timing.instants import Micros

_FROM_RUN = ("state", "reason", "message", "started_at", "ended_at")
_IS_WAITING = sa.text("state = 'waiting'")
_COPY = Updates(entries, ("id",), _FROM_RUN)
_WITH_RUNS = entries.outerjoin(runs, runs.c.id == entries.c.run_id)
_LIVE = sa.select(
    *(column for column in entries.c if column.name not in _FROM_RUN),
    *(sa.case((runs.c.id.is_(None), entries.c[name]), else_=runs.c[name]).label(name) for name in _FROM_RUN),
    runs.c.id.is_not(None).label("run_kept"),
).select_from(_WITH_RUNS)


def add(tx: Tx, rows: Sequence[Mapping[str, Any]]) -> None:
    if rows:
        tx.execute(sa.insert(entries), rows)


def update(tx: Tx, entry_id: int, **values: Any) -> None:
    tx.execute(sa.update(entries).where(entries.c.id == entry_id).values(values))


def waiting(tx: Tx, timetable: str, until: Micros | None = None) -> Sequence[Row]:
    query = sa.select(entries).where(entries.c.timetable == timetable, _IS_WAITING)
    if until is not None:
        query = query.where(entries.c.due_at <= until)
    return tx.all(query.order_by(entries.c.due_at, entries.c.id))


def earliest_waiting(tx: Tx, timetable: str) -> Micros | None:
    sql = "SELECT min(due_at) FROM duly_entries WHERE timetable = :name AND state = 'waiting'"
    found: Micros | None = tx.query(sql, name=timetable)[0][0]
    return found


def of_periods(tx: Tx, timetable: str, first: int, last: int) -> Sequence[Row]:
    """With the state of their runs, for as long as those are kept."""
    within = sa.and_(entries.c.timetable == timetable, entries.c.last_period_id >= first, entries.c.period_id <= last)
    return tx.all(_LIVE.where(within).order_by(entries.c.due_at, entries.c.id))


def of_task(tx: Tx, task: str, since: Micros, until: Micros, limit: int = 100) -> Sequence[Row]:
    """Latest first, with the state of their runs."""
    query = _LIVE.where(entries.c.task == task, entries.c.due_at.between(since, until))
    return tx.all(query.order_by(entries.c.due_at.desc(), entries.c.id.desc()).limit(limit))


def run_of(tx: Tx, task: str, occurrence: Micros, source: str) -> int | None:
    query = sa.select(runs.c.id).where(runs.c.task == task, runs.c.occurrence == occurrence, runs.c.source == source)
    found: int | None = tx.value(query)
    return found


def copy_endings(tx: Tx, timetable: str, *, retried_too: bool = False) -> None:
    """`retried_too` also looks at the entries that had ended, whose runs may have been retried by hand since."""
    retried = "OR (e.state <> r.state AND r.id IS NOT NULL)" if retried_too else ""
    sql = f"""
        SELECT e.id, r.id, r.state, r.reason, r.message, r.started_at, r.ended_at
        FROM duly_entries e LEFT JOIN duly_runs r ON r.id = e.run_id
        WHERE e.timetable = :name AND (e.state = 'queued' {retried})
    """
    changes: list[tuple[Any, ...]] = []
    for entry_id, run_id, *ending in tx.query(sql, name=timetable):
        if run_id is None:
            changes.append((entry_id, "unknown", "purged", "Its run was purged before its end was noted.", None, None))
        elif ending[-1] is not None:
            changes.append((entry_id, *ending))
        elif retried_too:
            changes.append((entry_id, "queued", None, None, None, None))
    tx.update_many(_COPY, changes)


def carry_over(tx: Tx, timetable: str, old: int, new: int, turnaround: Micros) -> None:
    ended_later = sa.and_(entries.c.started_at.is_not(None), entries.c.ended_at > turnaround)
    pending = sa.exists().where(runs.c.id == entries.c.run_id, runs.c.ended_at.is_(None))
    unfinished = sa.and_(entries.c.last_period_id == old, sa.or_(pending, ended_later))
    tx.execute(sa.update(entries).where(entries.c.timetable == timetable, unfinished).values(last_period_id=new))
