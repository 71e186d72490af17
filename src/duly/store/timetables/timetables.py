"""Where timetables stand, and the records of their periods."""

from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.store.sql import has_state, indexed_by, select_fields
from duly.store.tables.runs import runs
from duly.store.tables.timetables import PeriodRecord, TimetableRecord, entries, periods, timetables
from duly.store.timetables.entries import WITH_RUNS
from duly.store.transaction import Tx
from duly.timing.instants import Micros


class TimetablePoll(NamedTuple):
    name: str
    next_due: Micros | None
    seen_at: Micros
    has_ended_runs: bool


def get(tx: Tx, name: str) -> TimetableRecord | None:
    return tx.first(TimetableRecord, sa.select(timetables).where(timetables.c.name == name))


def everything(tx: Tx) -> dict[str, TimetableRecord]:
    return {state.name: state for state in tx.all(TimetableRecord, sa.select(timetables))}


def lock(tx: Tx, name: str) -> TimetableRecord:
    """Lock a timetable's row, which is created if it is missing."""
    tx.execute(tx.dialect.insert(timetables).values(name=name).on_conflict_do_nothing())
    return tx.all(TimetableRecord, sa.select(timetables).where(timetables.c.name == name).with_for_update())[0]


def lock_existing(tx: Tx, names: Collection[str]) -> None:
    if names:
        query = sa.select(timetables.c.name).where(tx.among(timetables.c.name, names))
        tx.execute(query.order_by(timetables.c.name).with_for_update())


def try_lock(tx: Tx, names: Collection[str]) -> list[TimetableRecord]:
    """Lock those that nobody else is working on."""
    query = sa.select(timetables).where(tx.among(timetables.c.name, names))
    return tx.all(TimetableRecord, query.with_for_update(skip_locked=True))


def poll(tx: Tx) -> list[TimetablePoll]:
    """Return when each started timetable is due, and whether a run has ended that its entry does not show yet."""

    def build() -> sa.Executable:
        ended = sa.select(1).select_from(WITH_RUNS).where(entries.c.timetable == timetables.c.name)
        ended = ended.where(has_state(entries, "queued"), runs.c.id.is_(None) | runs.c.ended_at.is_not(None))
        has_ended_runs = indexed_by(ended, entries, "entries_under_way").exists()
        query = select_fields(TimetablePoll, timetables, has_ended_runs=has_ended_runs)
        return query.where(timetables.c.seen_at.is_not(None))

    return list(map(TimetablePoll._make, tx.prepared(build)))


def update(tx: Tx, name: str, **values: Any) -> None:
    tx.execute(sa.update(timetables).where(timetables.c.name == name).values(values))


def add_period(tx: Tx, **values: Any) -> PeriodRecord:
    return tx.all(PeriodRecord, sa.insert(periods).values(values).returning(periods))[0]


def period(tx: Tx, name: str, period_id: int | None) -> PeriodRecord | None:
    if period_id is None or not 0 < period_id < 2**63:
        return None
    return tx.first(PeriodRecord, sa.select(periods).where(periods.c.timetable == name, periods.c.id == period_id))


def periods_of(
    tx: Tx, name: str, limit: int, offset: int = 0, *, opened_until: Micros | None = None
) -> list[PeriodRecord]:
    """Return a timetable's periods, newest first."""
    query = sa.select(periods).where(periods.c.timetable == name)
    if opened_until is not None:
        query = query.where(periods.c.opened_at <= opened_until)
    return tx.all(PeriodRecord, query.order_by(periods.c.id.desc()).limit(limit).offset(offset))


def oldest_period(tx: Tx, name: str) -> PeriodRecord | None:
    return tx.first(PeriodRecord, sa.select(periods).where(periods.c.timetable == name).order_by(periods.c.id).limit(1))


def close_period(tx: Tx, period_id: int, at: Micros, by: str | None = None) -> None:
    tx.execute(sa.update(periods).where(periods.c.id == period_id).values(closed_at=at, closed_by=by))


def prune(tx: Tx, name: str, keep: int, closed_before: Micros, limit: int) -> None:
    """Delete up to `limit` of the periods that are too many or too old, with their entries."""
    own = periods.c.timetable == name
    surplus = tx.value(sa.select(periods.c.id).where(own).order_by(periods.c.id.desc()).limit(1).offset(keep))
    stale = tx.value(sa.select(sa.func.max(periods.c.id)).where(own, periods.c.closed_at < closed_before))
    oldest = sa.select(periods.c.id).where(own, periods.c.id <= max(surplus or 0, stale or 0)).order_by(periods.c.id)
    if last := max(tx.values(oldest.limit(limit)), default=0):
        tx.execute(sa.delete(periods).where(own, periods.c.id <= last))
        tx.execute(sa.delete(entries).where(entries.c.timetable == name, entries.c.last_period_id <= last))
