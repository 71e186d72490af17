"""The status of each file and webhook trigger."""

from collections.abc import Collection
from typing import TypedDict, Unpack

import sqlalchemy as sa

from duly.store.tables.definitions import tasks
from duly.store.tables.triggers import TriggerRecord, triggers
from duly.store.transaction import Tx
from duly.timing.instants import Micros


class StatusChanges(TypedDict, total=False):
    node: str | None
    token: str | None
    waiting: str | None
    problem: str | None
    problem_since: Micros | None
    alerted: bool


def get(tx: Tx, task: str, *, lock: bool = False) -> TriggerRecord | None:
    query = sa.select(triggers).where(triggers.c.task == task)
    return tx.first(TriggerRecord, query.with_for_update() if lock else query)


def lock_or_add(tx: Tx, task: str) -> TriggerRecord:
    while (found := get(tx, task, lock=True)) is None:
        tx.execute(tx.dialect.insert(triggers).values(task=task).on_conflict_do_nothing())
    return found


def by_task(tx: Tx) -> dict[str, TriggerRecord]:
    return {row.task: row for row in map(TriggerRecord._make, tx.prepared(lambda: sa.select(triggers))) if row.task}


def update(tx: Tx, trigger_id: int, **changes: Unpack[StatusChanges]) -> None:
    tx.execute(sa.update(triggers).where(triggers.c.id == trigger_id).values(dict(changes)))


def forget(tx: Tx, names: Collection[str]) -> None:
    """Part the triggers from their tasks. Their files may be many, and are deleted later in batches."""
    tx.execute(sa.update(triggers).where(tx.among(triggers.c.task, names)).values(task=None, unused_since=0))


def mark_unused(tx: Tx, now: Micros) -> None:
    """Note since when each trigger has had no task that uses it."""
    is_used = sa.exists().where(tasks.c.name == triggers.c.task, tasks.c.kind.in_(["file", "webhook"]))
    for wrong, values in (
        (triggers.c.unused_since.is_(None) & ~is_used, {"unused_since": now, "problem": None, "alerted": False}),
        (triggers.c.unused_since.is_not(None) & is_used, {"unused_since": None}),
    ):
        ids = tx.values(sa.select(triggers.c.id).where(wrong).with_for_update(of=triggers, skip_locked=True))
        if ids:
            tx.execute(sa.update(triggers).where(tx.among(triggers.c.id, ids)).values(values))


def lock_unused(tx: Tx, before: Micros) -> int | None:
    """Lock one trigger that has been unused since before then."""
    query = sa.select(triggers.c.id).where(triggers.c.unused_since < before).limit(1)
    return tx.integer(query.with_for_update(skip_locked=True))


def any_stored(tx: Tx) -> bool:
    return bool(tx.prepared(lambda: sa.select(triggers.c.id).limit(1)))


def delete(tx: Tx, trigger_id: int) -> None:
    tx.execute(sa.delete(triggers).where(triggers.c.id == trigger_id))
