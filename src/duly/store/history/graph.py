"""The queries behind the graph of tasks: which business date to show, and what is pending for it."""

from collections.abc import Collection

import sqlalchemy as sa

from duly.model.runs.business_date import BusinessDate
from duly.store.sql import indexed_by
from duly.store.tables.runs import RunRecord, runs, task_status
from duly.store.transaction import Tx

_IS_LIVE = ~runs.c.draft & (runs.c.origin != "backfill")


def latest_date(tx: Tx, tasks: Collection[str], at_most: BusinessDate) -> BusinessDate | None:
    """Return the latest business date among the tasks' last runs and those that have started."""
    latest = sa.select(sa.func.max(runs.c.business_date)).where(runs.c.business_date <= at_most, _IS_LIVE)
    ended = latest.where(runs.c.id.in_(sa.select(task_status.c.last_run_id).where(tx.among(task_status.c.task, tasks))))
    started = latest.where(tx.among(runs.c.task, tasks), runs.c.ended_at.is_(None), runs.c.attempt > 0)
    found = tx.value(ended), tx.value(indexed_by(started, runs, "runs_pending"))
    return max(filter(None, found), default=None)


def pending_of_date(tx: Tx, tasks: Collection[str], day: BusinessDate) -> list[RunRecord]:
    """Return each task's first queued and first running run of that date."""
    first = sa.select(sa.func.min(runs.c.id + 0)).group_by(runs.c.task, runs.c.state)
    first = first.where(tx.among(runs.c.task, tasks), runs.c.ended_at.is_(None), runs.c.business_date == day, _IS_LIVE)
    ids = tx.values(indexed_by(first, runs, "runs_pending"))
    return tx.all(RunRecord, sa.select(runs).where(tx.among(runs.c.id, ids)))
