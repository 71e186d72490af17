"""Events on their way to the tasks that wait for them, and the boots that tasks have seen."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from duly.store.batches import batch_insert
from duly.store.sql import Param
from duly.store.tables.coordination import BootRecord, EventRecord, boots, events
from duly.store.transaction import Tx
from duly.timing.instants import Micros


class Event(NamedTuple):
    type: str
    task: str
    run_id: int | None = None
    result: str | None = None
    window_start: Micros | None = None
    window_end: Micros | None = None


_ADD = batch_insert(events, ("subscriber", "at", "parked", *Event._fields))


def add(tx: Tx, now: Micros, rows: Sequence[tuple[str, Event]]) -> None:
    tx.write_many(_ADD, [(subscriber, now, False, *event) for subscriber, event in rows])


def subscribers_with_new_events(tx: Tx, limit: int) -> set[str]:
    def build() -> sa.Executable:
        return sa.select(events.c.subscriber).where(~events.c.parked).order_by(events.c.id).limit(Param("most"))

    return {subscriber for (subscriber,) in tx.prepared(build, most=limit)}


def waiting_for(tx: Tx, subscribers: Collection[str]) -> list[EventRecord]:
    query = sa.select(events).where(tx.among(events.c.subscriber, subscribers))
    return tx.all(EventRecord, query.order_by(events.c.id))


def park(tx: Tx, ids: Collection[int]) -> None:
    if ids:
        tx.execute(sa.update(events).where(tx.among(events.c.id, ids)).values(parked=True))


def remove(tx: Tx, ids: Collection[int]) -> None:
    tx.execute(sa.delete(events).where(tx.among(events.c.id, ids)))


def forget(tx: Tx, subscribers: Collection[str]) -> None:
    tx.execute(sa.delete(events).where(tx.among(events.c.subscriber, subscribers)))


def add_boot(tx: Tx, boot: BootRecord) -> bool:
    """Record that a task has seen a host's boot. Returns False if it had already."""
    insert = tx.dialect.insert(boots).values(boot._asdict())
    upsert = insert.on_conflict_do_update(
        index_elements=list(boots.primary_key), set_={"boot_id": boot.boot_id}, where=boots.c.boot_id != boot.boot_id
    )
    return tx.value(upsert.returning(boots.c.task)) is not None


def boots_seen(tx: Tx) -> set[BootRecord]:
    return set(tx.all(BootRecord, sa.select(boots)))
