"""The queries behind `doctor`. Each returns `MAX_ROWS` rows at most."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from duly.store.runs.queue import IS_QUEUED, IS_RUNNING
from duly.store.tables.definitions import tasks
from duly.store.tables.runs import RunRecord, runs, task_status
from duly.store.transaction import Tx
from duly.timing.instants import Micros

MAX_ROWS = 1000

Projects = Collection[str] | None


def _names(tx: Tx, projects: Projects, *conditions: Any) -> list[str]:
    query = sa.select(tasks.c.name).where(*conditions, tx.among(tasks.c.project, projects))
    return sorted(tx.values(query.limit(MAX_ROWS)))


def overdue_schedules(tx: Tx, projects: Projects, before: Micros) -> list[str]:
    return _names(tx, projects, tasks.c.next_due < before)


def drafts(tx: Tx, projects: Projects) -> list[str]:
    return _names(tx, projects, tasks.c.draft.is_not(None))


def watermarks_after(tx: Tx, projects: Projects, instant: Micros) -> list[str]:
    return _names(tx, projects, tasks.c.windowed, task_status.c.task == tasks.c.name, task_status.c.watermark > instant)


def relying_on_default(tx: Tx, projects: Projects) -> list[str]:
    """Return the deployed tasks that name no channel."""
    return _names(tx, projects, tasks.c.revision.is_not(None), ~tasks.c.names_channels)


def placements(tx: Tx, projects: Projects) -> list[tuple[str | None, str]]:
    """Return each pair of host and category that a deployed task has."""
    query = sa.select(tasks.c.host, tasks.c.category).where(tasks.c.revision.is_not(None))
    return [
        (host, category) for host, category in tx.execute(query.where(tx.among(tasks.c.project, projects)).distinct())
    ]


def placed_at(tx: Tx, projects: Projects, host: str | None, category: str) -> list[str]:
    return _names(tx, projects, tasks.c.revision.is_not(None), tasks.c.host == host, tasks.c.category == category)


def running_since(tx: Tx, projects: Projects, before: Micros) -> list[RunRecord]:
    query = sa.select(runs).where(IS_RUNNING, runs.c.started_at < before, tx.among(runs.c.project, projects))
    return tx.all(RunRecord, query.order_by(runs.c.started_at).limit(MAX_ROWS))


def queued_since(tx: Tx, projects: Projects, before: Micros) -> list[RunRecord]:
    """Return long-queued runs, without paused ones and backfills. A wait for a retry or a condition does not count."""
    paused = sa.exists().where(tasks.c.name == runs.c.task, tasks.c.paused_at.is_not(None))
    since = sa.func.coalesce(runs.c.not_before, runs.c.occurrence)
    query = sa.select(runs).where(IS_QUEUED, since < before, ~sa.and_(runs.c.pausable, paused))
    query = query.where(runs.c.origin != "backfill", tx.among(runs.c.project, projects))
    return tx.all(RunRecord, query.order_by(since).limit(MAX_ROWS))
