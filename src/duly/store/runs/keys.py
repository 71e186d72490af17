"""Finding runs by the keys that their callers gave them. A unique index allows one pending run for each key."""

from collections.abc import Collection

import sqlalchemy as sa

from duly.store.runs.queue import IS_QUEUED
from duly.store.sql import InList, indexed_by
from duly.store.tables.runs import RunRecord, runs
from duly.store.transaction import Tx

Taken = sa.exc.IntegrityError
"""What an update raises if it would give a key a second pending run."""

_HAS_KEY = runs.c.key.is_not(None)


def pending(tx: Tx, keys: Collection[str], *, lock_queued: bool = False) -> dict[str, RunRecord]:
    """Return the pending runs by key. `lock_queued` leaves a running one unlocked, so that it can still end."""

    def find(keys: Collection[str], lock: bool) -> dict[str, RunRecord]:
        def build() -> sa.Executable:
            query = sa.select(runs).where(InList(runs.c.key, "keys"), _HAS_KEY, runs.c.ended_at.is_(None))
            query = indexed_by(query, runs, "runs_key")
            return query.where(IS_QUEUED).order_by(runs.c.id + 0).with_for_update() if lock else query

        return {run.key or "": run for run in map(RunRecord._make, tx.prepared(build, keys=list(keys)) if keys else ())}

    locked = find(keys, True) if lock_queued else {}
    others = find([key for key in keys if key not in locked], False)
    # One that has come into the queue between the two looks is not locked.
    again = [key for key, run in others.items() if lock_queued and run.state == "queued"]
    return locked | {key: run for key, run in others.items() if key not in again} | find(again, True)


def has_key(key: str) -> sa.ColumnElement[bool]:
    """Match the runs with this key, pending or ended."""
    own = runs.alias("keyed")
    ids = sa.select(own.c.id).where(own.c.key == key, own.c.key.is_not(None))
    return runs.c.id.in_(sa.union_all(ids.where(own.c.ended_at.is_(None)), ids.where(own.c.ended_at.is_not(None))))
