"""Events on their way to the tasks that wait for them."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from duly.store.tables.coordination import boots, events
from duly.store.transaction import Inserts, Row, Tx
from duly.timing.instants import Micros


class Event(NamedTuple):
    type: str
    task: str
    run_id: int | None = None
    result: str | None = None


_ADD = Inserts(events, ("subscriber", "at", "parked", *Event._fields))


def add(tx: Tx, now: Micros, rows: Sequence[tuple[str, Event]]) -> None:
    tx.insert_many(_ADD, [(subscriber, now, False, *event) for subscriber, event in rows])


def subscribers_with_news(tx: Tx, limit: int) -> set[str]:
    return {
        row[0]
        for row in tx.query("SELECT subscriber FROM duly_events WHERE NOT parked ORDER BY id LIMIT :most", most=limit)
    }


def waiting_for(tx: Tx, subscribers: Collection[str]) -> Sequence[Row]:
    return tx.all(sa.select(events).where(tx.among(events.c.subscriber, subscribers)).order_by(events.c.id))


def park(tx: Tx, ids: Collection[int]) -> None:
    if ids:
        tx.execute(sa.update(events).where(tx.among(events.c.id, ids)).values(parked=True))


def remove(tx: Tx, ids: Collection[int]) -> None:
    tx.execute(sa.delete(events).where(tx.among(events.c.id, ids)))


def note_boot(tx: Tx, task: str, host: str, boot_id: str) -> bool:
    """Whether this boot is news to the task."""
    insert = tx.dialect.insert(boots).values(task=task, host=host, boot_id=boot_id)
    upsert = insert.on_conflict_do_update(
        index_elements=list(boots.primary_key), set_={"boot_id": boot_id}, where=boots.c.boot_id != boot_id
    )
    return tx.first(upsert.returning(boots.c.task)) is not None


def boots_seen(tx: Tx) -> set[tuple[str, str, str]]:
    return {(row.task, row.host, row.boot_id) for row in tx.all(sa.select(boots))}
