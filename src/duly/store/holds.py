"""Who holds which lock."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from duly.store.tables.coordination import holds
from duly.store.transaction import Inserts, Tx
from duly.timing.instants import Micros

BY_HAND = -1


class Hold(NamedTuple):
    lock: str
    place: int
    exclusive: bool
    run_id: int | None
    holder: str
    reason: str | None
    since: Micros


_ADD = Inserts(holds, Hold._fields)


def everything(tx: Tx) -> list[Hold]:
    return list(map(Hold._make, tx.query(f"SELECT {', '.join(Hold._fields)} FROM duly_holds ORDER BY lock, place")))


def add(tx: Tx, new: Sequence[Hold]) -> None:
    tx.insert_many(_ADD, new)


def release(tx: Tx, run_ids: Collection[int]) -> bool:
    return bool(tx.query("DELETE FROM duly_holds WHERE run_id IN :ids RETURNING place", ids=list(run_ids)))


def remove(tx: Tx, hold: Hold) -> None:
    tx.execute(sa.delete(holds).where(holds.c.lock == hold.lock, holds.c.place == hold.place))
