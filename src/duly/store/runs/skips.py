"""Finding the records around a skipped run, and making one record of several."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.model.runs.state import RunState
from duly.store.sql import InList, Param, select_fields
from duly.store.tables.runs import logs, runs
from duly.store.transaction import Tx
from duly.timing.instants import Micros


class SkipRecord(NamedTuple):
    id: int
    occurrence: Micros
    source: str
    due_at: Micros
    nominal_at: Micros
    occurrences: int
    last_due_at: Micros | None


def lock_alike(tx: Tx, run_id: int) -> list[SkipRecord]:
    """Lock a skipped run and those of its two neighbours that were skipped for the same cause, earliest first.

    A record that had an attempt, was retried or has parameters is left out. So is one that is locked elsewhere.
    """

    def build() -> sa.Executable:
        own = runs.alias("own")
        query = select_fields(SkipRecord, runs).join_from(own, runs, InList(runs.c.id, "ids"))
        query = query.where(
            own.c.id == Param("id"),
            runs.c.state.concat("") == RunState.SKIPPED,  # hides the state's index from the planner
            *(runs.c[name] == own.c[name] for name in ("origin", "revision", "reason", "message")),
            (runs.c.source == own.c.source) | (runs.c.origin == "event"),
            runs.c.attempt == 0,
            runs.c.pausable,  # a retry by hand clears it
            runs.c.params.is_(None),
        )
        return query.order_by(runs.c.occurrence, runs.c.source).with_for_update(of=runs, skip_locked=True)

    return [SkipRecord._make(row) for row in tx.prepared(build, id=run_id, ids=[run_id, *_neighbours(tx, run_id)])]


def _neighbours(tx: Tx, run_id: int) -> list[int]:
    def build() -> sa.Executable:
        other = runs.alias("other")
        key, own_key = (sa.tuple_(each.c.occurrence, each.c.source) for each in (other, runs))
        nearest = sa.select(other.c.id).where(other.c.task == runs.c.task).correlate(runs).limit(1)
        before = nearest.where(key < own_key).order_by(other.c.occurrence.desc(), other.c.source.desc())
        after = nearest.where(key > own_key).order_by(other.c.occurrence, other.c.source)
        return sa.select(before.scalar_subquery(), after.scalar_subquery()).where(runs.c.id == Param("id"))

    return [each for row in tx.prepared(build, id=run_id) for each in row if each]


def replace(tx: Tx, now: Micros, old: Sequence[SkipRecord], merged: SkipRecord) -> None:
    """Write `merged`, which has the id of one of the old records, and delete the others with their logs."""

    def update() -> sa.Executable:
        values: dict[str, Any] = {name: Param(name) for name in (*SkipRecord._fields[1:], "ended_at")}
        return sa.update(runs).where(runs.c.id == Param("id")).values(values)

    others = [each.id for each in old if each.id != merged.id]
    tx.prepared(lambda: sa.delete(logs).where(InList(logs.c.run_id, "ids")), ids=others)
    tx.prepared(lambda: sa.delete(runs).where(InList(runs.c.id, "ids")), ids=others)
    tx.prepared(update, **merged._asdict(), ended_at=now)
