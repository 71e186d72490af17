"""The runs that want a lock to themselves and wait for nothing but locks. Later shared uses wait behind them.

Only a transaction that has locked a run changes its reservations.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import sqlalchemy as sa

from duly.model.tasks.resources import reserved_locks
from duly.store.batches import batch_insert
from duly.store.runs import wakeups
from duly.store.sql import InList, InRows, Param, distinct_values, select_fields
from duly.store.tables.coordination import reservations
from duly.store.tables.runs import runs
from duly.store.transaction import Tx

_ADD = batch_insert(reservations, ("lock", "run_id"), "DO NOTHING")
_LARGEST_PAGE = 1000


class Reserver(NamedTuple):
    """A run with a reservation, and what decides whether it could use it."""

    id: int
    task: str
    project: str
    category: str
    host: str | None
    registered: bool
    serial: bool
    pausable: bool
    force: bool


def add(tx: Tx, rows: Iterable[tuple[int, str | None]]) -> None:
    """Reserve locks for those of the runs that want any exclusively. Each row is (id, required_locks)."""
    tx.write_many(_ADD, [(lock, run_id) for run_id, locks in rows if locks for lock in reserved_locks(locks)])


def remove(tx: Tx, run_ids: Collection[int], *, wake: bool = True) -> None:
    """Drop the runs' reservations, and wake those who waited behind them."""

    def build() -> sa.Executable:
        return sa.delete(reservations).where(InList(reservations.c.run_id, "ids")).returning(reservations.c.lock)

    locks = {lock for (lock,) in tx.prepared(build, ids=list(run_ids))} if run_ids else set()
    wakeups.for_locks(tx, locks if wake else ())


def pages(tx: Tx, lock: str) -> Iterator[list[Reserver]]:
    """Yield the runs that have reserved a lock, oldest first, in growing pages."""

    def build() -> sa.Executable:
        ids = sa.select(reservations.c.run_id).order_by(reservations.c.run_id).limit(Param("most"))
        ids = ids.where(reservations.c.lock == Param("lock"), reservations.c.run_id > Param("after"))
        # In a join, PostgreSQL may walk all runs by id.
        return select_fields(Reserver, runs).where(InRows(runs.c.id, ids)).order_by(runs.c.id)

    after, size = 0, 1
    while page := list(map(Reserver._make, tx.prepared(build, lock=lock, after=after, most=size))):
        yield page
        after, size = page[-1].id, min(10 * size, _LARGEST_PAGE)


def locks(tx: Tx) -> list[str]:
    """Return the locks that are reserved."""
    return [lock for (lock,) in tx.prepared(lambda: distinct_values(sa.select(reservations.c.lock)).select()) if lock]
