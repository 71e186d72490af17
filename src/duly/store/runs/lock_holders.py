"""Who holds which lock."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from duly.store.tables.coordination import holds
from duly.store.transaction import Inserts, Tx
from duly.timing.instants import Micros

BY_HAND = -1


class LockHolder(NamedTuple):
    lock: str
    place: int
    exclusive: bool
    run_id: int | None
    holder: str
    reason: str | None
    since: Micros


_ADD = Inserts(holds, LockHolder._fields)


def everything(tx: Tx) -> list[LockHolder]:
    return list(
        map(LockHolder._make, tx.query(f"SELECT {', '.join(LockHolder._fields)} FROM duly_holds ORDER BY lock, place"))
    )


def add(tx: Tx, new: Sequence[LockHolder]) -> None:
    tx.insert_many(_ADD, new)


def release(tx: Tx, run_ids: Collection[int]) -> bool:
    return bool(tx.query("DELETE FROM duly_holds WHERE run_id IN :ids RETURNING place", ids=list(run_ids)))


def remove(tx: Tx, hold: LockHolder) -> None:
    tx.execute(sa.delete(holds).where(holds.c.lock == hold.lock, holds.c.place == hold.place))
