"""Counting a task's latest runs, for the rate limit of webhooks and pings."""

import sqlalchemy as sa

from duly.store.sql import indexed_by
from duly.store.tables.runs import runs
from duly.store.transaction import Tx
from duly.timing.instants import Micros


def nth_latest(tx: Tx, task: str, origin: str, since: Micros, until: Micros, n: int) -> Micros | None:
    """Return when the nth latest run of this origin came, if there were that many in the span."""
    query = sa.select(runs.c.occurrence).where(runs.c.task == task, runs.c.occurrence.between(since, until))
    query = indexed_by(query.where(runs.c.origin == origin), runs, "runs_occurrence")
    return tx.integer(query.order_by(runs.c.occurrence.desc()).offset(n - 1).limit(1))
