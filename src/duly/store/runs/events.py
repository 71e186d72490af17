"""Events on their way to the tasks that wait for them, and the boots that tasks have seen."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from duly.store.batches import batch_insert
from duly.store.sql import Param, distinct_values, indexed_by, list_items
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
    business_date: str | None = None


_ADD = batch_insert(events, ("subscriber", "at", "parked", *Event._fields))
# Written as in the partial indexes, which SQLite would not match with `parked = 0`.
_IS_NEW = sa.text("NOT parked")
_IS_PARKED = sa.text("parked")
_IS_OWN = events.c.subscriber == Param("subscriber")


def add(tx: Tx, now: Micros, rows: Sequence[tuple[str, Event]]) -> None:
    tx.write_many(_ADD, [(subscriber, now, False, *event) for subscriber, event in rows])


def subscribers_with_new_events(tx: Tx, limit: int) -> set[str]:
    def build() -> sa.Executable:
        found = distinct_values(indexed_by(sa.select(events.c.subscriber).where(_IS_NEW), events, "events_fresh"))
        return sa.select(found.c.value).where(found.c.value.is_not(None)).limit(Param("most"))

    return {subscriber for (subscriber,) in tx.prepared(build, most=limit)}


def with_new_events(tx: Tx, subscribers: Collection[str]) -> set[str]:
    """Return those of the subscribers that have new events."""

    def build() -> sa.Executable:
        wanted = list_items("names")
        new = sa.select(events.c.id).where(events.c.subscriber == wanted.c.value, _IS_NEW)
        return sa.select(wanted.c.value).where(indexed_by(new, events, "events_fresh").exists())

    return {name for (name,) in tx.prepared(build, names=list(subscribers))} if subscribers else set()


def oldest_new(tx: Tx, subscriber: str, limit: int) -> list[EventRecord]:
    def build() -> sa.Executable:
        query = indexed_by(sa.select(events).where(_IS_OWN, _IS_NEW), events, "events_fresh")
        return query.order_by(events.c.id).limit(Param("most"))

    return list(map(EventRecord._make, tx.prepared(build, subscriber=subscriber, most=limit)))


def count_parked(tx: Tx, subscriber: str) -> int:
    def build() -> sa.Executable:
        query = sa.select(sa.func.count()).select_from(events).where(_IS_OWN, _IS_PARKED)
        return indexed_by(query, events, "events_parked")

    count: int = tx.prepared(build, subscriber=subscriber)[0][0]
    return count


def parked(tx: Tx, subscriber: str, of_tasks: Collection[str] | None) -> list[EventRecord]:
    query = sa.select(events).where(events.c.subscriber == subscriber, _IS_PARKED, tx.among(events.c.task, of_tasks))
    return sorted(tx.all(EventRecord, indexed_by(query, events, "events_parked")))


def parked_for_dates(tx: Tx, subscriber: str, dates: Collection[str]) -> list[EventRecord]:
    query = sa.select(events).where(events.c.subscriber == subscriber, _IS_PARKED)
    query = query.where(tx.among(events.c.business_date, dates))
    return sorted(tx.all(EventRecord, indexed_by(query, events, "events_parked")))


def drop_parked(tx: Tx, subscriber: str, before: Micros) -> None:
    tx.execute(sa.delete(events).where(events.c.subscriber == subscriber, _IS_PARKED, events.c.at < before))


def waiting_for(tx: Tx, subscribers: Collection[str]) -> list[EventRecord]:
    query = sa.select(events).where(tx.among(events.c.subscriber, subscribers))
    return tx.all(EventRecord, query.order_by(events.c.id))


def park(tx: Tx, ids: Collection[int]) -> None:
    if ids:
        tx.execute(sa.update(events).where(tx.among(events.c.id, ids)).values(parked=True))


def remove(tx: Tx, ids: Collection[int]) -> None:
    tx.execute(sa.delete(events).where(tx.among(events.c.id, ids)))


def withdraw(tx: Tx, run_id: int, event_type: str) -> list[str]:
    """Delete a run's event wherever it has not been acted on. Returns those subscribers."""
    raised = sa.delete(events).where(events.c.run_id == run_id, events.c.type == event_type)
    return sorted(set(tx.values(raised.returning(events.c.subscriber))))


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
