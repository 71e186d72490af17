"""Who holds which lock."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from duly.store.batches import batch_insert
from duly.store.sql import InList
from duly.store.tables.coordination import LockHolder, lock_holders
from duly.store.transaction import Tx

BY_HAND = -1

_ADD = batch_insert(lock_holders, LockHolder._fields)


def everything(tx: Tx) -> list[LockHolder]:
    rows = tx.prepared(lambda: sa.select(lock_holders).order_by(lock_holders.c.lock, lock_holders.c.slot))
    return list(map(LockHolder._make, rows))


def add(tx: Tx, new: Sequence[LockHolder]) -> None:
    tx.write_many(_ADD, new)


def release(tx: Tx, run_ids: Collection[int]) -> set[str]:
    """Release all locks of these runs, and return their names."""

    def build() -> sa.Executable:
        return sa.delete(lock_holders).where(InList(lock_holders.c.run_id, "ids")).returning(lock_holders.c.lock)

    return {lock for (lock,) in tx.prepared(build, ids=list(run_ids))}


def remove(tx: Tx, holder: LockHolder) -> None:
    """Remove a holder, unless its worker is releasing it just now. That worker may be waiting for the caller."""
    is_it = sa.and_(lock_holders.c.lock == holder.lock, lock_holders.c.slot == holder.slot)
    if tx.values(sa.select(lock_holders.c.slot).where(is_it).with_for_update(skip_locked=True)):
        tx.execute(sa.delete(lock_holders).where(is_it))
