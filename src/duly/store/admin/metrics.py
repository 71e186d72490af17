"""Sums for monitoring. Each uses an index over pending or recent runs, never through all history."""

from typing import NamedTuple

import sqlalchemy as sa

from duly.model.permissions import Visibility
from duly.model.runs.state import RunState
from duly.store.sql import select_fields
from duly.store.tables.definitions import tasks
from duly.store.tables.runs import runs, task_status
from duly.store.transaction import Tx
from duly.store.visibility import is_visible
from duly.timing.instants import Micros


class RunCount(NamedTuple):
    project: str
    state: RunState
    runs: int
    ready_at: Micros
    """The earliest time from which one of them could have started."""


class TaskMetrics(NamedTuple):
    name: str
    project: str
    last_success_at: Micros | None
    failures: int
    watermark: Micros | None


def count_runs(tx: Tx, visible: Visibility, *, ended_since: Micros | None = None) -> list[RunCount]:
    """Count the pending runs, or else those that have ended since then, by project and state."""
    ready_at = sa.func.min(sa.func.coalesce(runs.c.not_before, runs.c.occurrence))
    when = runs.c.ended_at.is_(None) if ended_since is None else runs.c.ended_at.between(ended_since, 2**62)
    query = select_fields(RunCount, runs, runs=sa.func.count(), ready_at=ready_at)
    query = query.where(when, is_visible(tx, runs, visible))
    return tx.all(RunCount, query.group_by(runs.c.project, runs.c.state))


def earliest_due(tx: Tx, visible: Visibility) -> Micros | None:
    query = sa.select(tasks.c.next_due).where(tasks.c.next_due.is_not(None), is_visible(tx, tasks, visible))
    return tx.integer(query.order_by(tasks.c.next_due).limit(1))


def task_metrics(tx: Tx, visible: Visibility) -> list[TaskMetrics]:
    watermark = sa.case((tasks.c.windowed, task_status.c.watermark))
    query = select_fields(TaskMetrics, tasks, task_status, watermark=watermark)
    query = query.join_from(tasks, task_status, task_status.c.task == tasks.c.name)
    return tx.all(TaskMetrics, query.where(is_visible(tx, tasks, visible)))
