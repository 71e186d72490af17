"""The pauses that begin or end at a set time. A row is deleted once its task has been resumed."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from duly.store.batches import batch_insert, batch_update
from duly.store.sql import NOW, Param
from duly.store.tables.definitions import TimedPauseRecord, tasks, timed_pauses
from duly.store.transaction import Tx
from duly.timing.instants import Micros


class PauseColumns(NamedTuple):
    """What a task's row says of its pauses."""

    name: str
    paused_at: Micros | None
    paused_until: Micros | None
    paused_by: str | None
    pause_reason: str | None
    resumed_at: Micros | None
    pause_changes_at: Micros | None
    pause_holds_all: bool
    hold_ended_at: Micros | None
    next_due: Micros | None
    next_run: Micros | None


_ADD = batch_insert(timed_pauses, TimedPauseRecord._fields[1:])
_SET_COLUMNS = batch_update(tasks, PauseColumns._fields)


def add(tx: Tx, pauses: Sequence[TimedPauseRecord]) -> None:
    """Insert pauses. The store gives them their ids."""
    tx.write_many(_ADD, [pause[1:] for pause in pauses])


def by_task(tx: Tx, names: Collection[str] | None = None) -> dict[str, list[TimedPauseRecord]]:
    """Return the pauses of these tasks, or of all, the earliest first. A task with none is left out."""
    found = defaultdict(list)
    query = sa.select(timed_pauses).where(tx.among(timed_pauses.c.task, names))
    for pause in tx.all(TimedPauseRecord, query.order_by(timed_pauses.c.begins_at, timed_pauses.c.id)):
        found[pause.task].append(pause)
    return dict(found)


def delete(tx: Tx, ids: Collection[int]) -> None:
    if ids:
        tx.execute(sa.delete(timed_pauses).where(tx.among(timed_pauses.c.id, ids)))


def forget(tx: Tx, names: Collection[str]) -> None:
    tx.execute(sa.delete(timed_pauses).where(tx.among(timed_pauses.c.task, names)))


def save_columns(tx: Tx, rows: Sequence[PauseColumns]) -> None:
    tx.write_many(_SET_COLUMNS, rows)


def lock_changing(tx: Tx, now: Micros, limit: int) -> list[str]:
    """Lock the tasks on which a pause should have begun or ended by now, and that nobody else has locked."""

    def build() -> sa.Executable:
        query = sa.select(tasks.c.name).where(tasks.c.pause_changes_at <= NOW)
        query = query.order_by(tasks.c.pause_changes_at).limit(Param("most"))
        return query.with_for_update(skip_locked=True)

    return [name for (name,) in tx.prepared(build, now=now, most=limit)]


def next_change(tx: Tx) -> Micros | None:
    column = tasks.c.pause_changes_at
    found: Micros | None = tx.prepared(lambda: sa.select(sa.func.min(column)).where(column.is_not(None)))[0][0]
    return found
