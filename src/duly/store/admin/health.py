"""The questions that `doctor` asks of the store. Each answer is cut to `MOST` rows."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from duly.store.runs.runs import IS_QUEUED, IS_RUNNING
from duly.store.tables.definitions import revisions, tasks
from duly.store.tables.runs import runs, standings
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros

MOST = 1000
Projects = Collection[str] | None


def _names(tx: Tx, projects: Projects, *conditions: Any) -> list[str]:
    seen = () if projects is None else (tx.among(tasks.c.project, projects),)
    return sorted(tx.values(sa.select(tasks.c.name).where(*conditions, *seen).limit(MOST)))


def overdue_schedules(tx: Tx, projects: Projects, before: Micros) -> list[str]:
    return _names(tx, projects, tasks.c.next_due < before)


def drafts(tx: Tx, projects: Projects) -> list[str]:
    return _names(tx, projects, tasks.c.draft.is_not(None))


def watermarks_after(tx: Tx, projects: Projects, instant: Micros) -> list[str]:
    return _names(tx, projects, tasks.c.windowed, standings.c.task == tasks.c.name, standings.c.watermark > instant)


def relying_on_default(tx: Tx, projects: Projects) -> list[str]:
    """Deployed tasks that name no channel."""
    deployed = sa.and_(revisions.c.task == tasks.c.name, revisions.c.number == tasks.c.revision)
    return _names(tx, projects, deployed, revisions.c.work.not_like('%"notify":{"to":%'))


def running_since(tx: Tx, projects: Projects, before: Micros) -> Sequence[Row]:
    """Oldest first, each with its definition as `work`."""
    pinned = sa.and_(revisions.c.task == runs.c.task, revisions.c.number == runs.c.revision)
    query = sa.select(runs, revisions.c.work).where(IS_RUNNING, runs.c.started_at < before, pinned)
    if projects is not None:
        query = query.where(tx.among(runs.c.project, projects))
    return tx.all(query.order_by(runs.c.started_at).limit(MOST))


def queued_since(tx: Tx, projects: Projects, before: Micros) -> Sequence[Row]:
    """Leaving out those that a pause holds, and backfills. A wait for a retry or a condition counts from its end."""
    paused = sa.exists().where(tasks.c.name == runs.c.task, tasks.c.paused_at.is_not(None))
    since = sa.func.coalesce(runs.c.not_before, runs.c.occurrence)
    query = sa.select(runs).where(IS_QUEUED, since < before, ~sa.and_(runs.c.pausable, paused))
    query = query.where(runs.c.origin != "backfill")
    if projects is not None:
        query = query.where(tx.among(runs.c.project, projects))
    return tx.all(query.order_by(since).limit(MOST))
