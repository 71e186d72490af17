"""Finding runs by the keys that their callers gave them. A unique index allows one pending run for each key."""

from collections.abc import Collection

import sqlalchemy as sa

from duly.model.runs.state import RunState
from duly.store.sql import InList, InRows, indexed_by
from duly.store.tables.runs import RunRecord, runs
from duly.store.transaction import Tx

Taken = sa.exc.IntegrityError
"""What an update raises if it would give a key a second pending run."""

_KEYED = runs.alias("keyed")
_IDS = sa.select(_KEYED.c.id).where(_KEYED.c.key.is_not(None))
_PENDING = indexed_by(_IDS.where(_KEYED.c.ended_at.is_(None)), _KEYED, "runs_key")
_ENDED = indexed_by(_IDS.where(_KEYED.c.ended_at.is_not(None)), _KEYED, "runs_ended_key")


def pending(tx: Tx, keys: Collection[str], *, lock_queued: bool = False) -> dict[str, RunRecord]:
    """Return the pending runs by key. `lock_queued` leaves a running one unlocked, so that it can still end."""

    def find(keys: Collection[str], lock: bool) -> dict[str, RunRecord]:
        def build() -> sa.Executable:
            # Only the keys' index gives this order. PostgreSQL might else read all pending runs.
            ids = _PENDING.where(InList(_KEYED.c.key, "keys")).order_by(_KEYED.c.key)
            query = sa.select(runs).where(InRows(runs.c.id, ids))
            is_queued = runs.c.state.concat("") == RunState.QUEUED
            return query.where(is_queued).order_by(runs.c.id).with_for_update() if lock else query

        return {run.key or "": run for run in map(RunRecord._make, tx.prepared(build, keys=list(keys)) if keys else ())}

    locked = find(keys, True) if lock_queued else {}
    others = find([key for key in keys if key not in locked], False)
    # One that has come into the queue between the two queries is not locked.
    again = [key for key, run in others.items() if lock_queued and run.state == "queued"]
    return locked | {key: run for key, run in others.items() if key not in again} | find(again, True)


def release(tx: Tx, run_id: int) -> None:
    """Remove a run's key, unless it has ended meanwhile."""
    tx.execute(sa.update(runs).where(runs.c.id == run_id, runs.c.ended_at.is_(None)).values(key=None))


def has_key(key: str) -> sa.ColumnElement[bool]:
    """Match the runs with this key, pending or ended."""
    return InRows(runs.c.id, sa.union_all(*(ids.where(_KEYED.c.key == key) for ids in (_PENDING, _ENDED))))
