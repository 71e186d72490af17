"""Where timetables stand, and the records of their periods."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from duly.store.tables.timetables import entries, periods, timetables
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros


def get(tx: Tx, name: str) -> Row | None:
    return tx.first(sa.select(timetables).where(timetables.c.name == name))


def everything(tx: Tx) -> dict[str, Row]:
    return {row.name: row for row in tx.all(sa.select(timetables))}


def lock(tx: Tx, name: str) -> Row:
    tx.execute(tx.dialect.insert(timetables).values(name=name).on_conflict_do_nothing())
    return tx.all(sa.select(timetables).where(timetables.c.name == name).with_for_update())[0]


def take(tx: Tx, names: Collection[str]) -> Sequence[Row]:
    """Those that nobody else is working on, locked."""
    query = sa.select(timetables).where(tx.among(timetables.c.name, names))
    return tx.all(query.with_for_update(skip_locked=True))


def outlook(tx: Tx) -> list[tuple[str, Micros | None, Micros, bool]]:
    """Each is (name, next_due, seen_at, whether one of its runs has ended since)."""
    sql = """
        SELECT t.name, t.next_due, t.seen_at, EXISTS (
            SELECT 1 FROM duly_entries e INDEXED BY duly_entries_under_way LEFT JOIN duly_runs r ON r.id = e.run_id
            WHERE e.timetable = t.name AND e.state = 'queued' AND (r.id IS NULL OR r.ended_at IS NOT NULL))
        FROM duly_timetables t WHERE t.seen_at IS NOT NULL
    """
    return tx.query(sql)


def update(tx: Tx, name: str, **values: Any) -> None:
    tx.execute(sa.update(timetables).where(timetables.c.name == name).values(values))


@contextmanager
def all_or_nothing(tx: Tx) -> Iterator[None]:
    """An error undoes the block's writes, and leaves the transaction usable."""
    tx.query("SAVEPOINT timetable")
    try:
        yield
    except Exception:
        tx.query("ROLLBACK TO SAVEPOINT timetable")
        raise
    tx.query("RELEASE SAVEPOINT timetable")


def add_period(tx: Tx, **values: Any) -> Row:
    return tx.all(sa.insert(periods).values(values).returning(periods))[0]


def period(tx: Tx, name: str, period_id: int) -> Row | None:
    if not 0 < period_id < 2**63:
        return None
    return tx.first(sa.select(periods).where(periods.c.timetable == name, periods.c.id == period_id))


def periods_of(tx: Tx, name: str, limit: int, offset: int = 0, *, opened_until: Micros | None = None) -> Sequence[Row]:
    """Newest first."""
    query = sa.select(periods).where(periods.c.timetable == name)
    if opened_until is not None:
        query = query.where(periods.c.opened_at <= opened_until)
    return tx.all(query.order_by(periods.c.id.desc()).limit(limit).offset(offset))


def oldest_period(tx: Tx, name: str) -> Row | None:
    return tx.first(sa.select(periods).where(periods.c.timetable == name).order_by(periods.c.id).limit(1))


def close_period(tx: Tx, period_id: int, at: Micros, by: str | None = None) -> None:
    tx.execute(sa.update(periods).where(periods.c.id == period_id).values(closed_at=at, closed_by=by))


def prune(tx: Tx, name: str, keep: int, closed_before: Micros) -> None:
    own = periods.c.timetable == name
    surplus = tx.value(sa.select(periods.c.id).where(own).order_by(periods.c.id.desc()).limit(1).offset(keep))
    stale = tx.value(sa.select(sa.func.max(periods.c.id)).where(own, periods.c.closed_at < closed_before))
    if last := max(surplus or 0, stale or 0):
        tx.execute(sa.delete(periods).where(own, periods.c.id <= last))
        tx.execute(sa.delete(entries).where(entries.c.timetable == name, entries.c.last_period_id <= last))
