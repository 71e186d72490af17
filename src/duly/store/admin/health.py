"""The queries behind `doctor`. Each returns `MAX_ROWS` rows at most."""

from collections.abc import Collection
from typing import Any

import sqlalchemy as sa

from duly.model.permissions import Visibility
from duly.store.runs.queue import IS_RUNNING, is_waiting
from duly.store.tables.definitions import tasks
from duly.store.tables.runs import RunRecord, runs, task_status
from duly.store.transaction import Tx
from duly.store.visibility import is_visible
from duly.timing.instants import Micros

MAX_ROWS = 1000
_NEEDS_WORKER = tasks.c.revision.is_not(None) & tasks.c.report_within.is_(None)


def _names(tx: Tx, visible: Visibility, *conditions: Any) -> list[str]:
    query = sa.select(tasks.c.name).where(*conditions, is_visible(tx, tasks, visible))
    return sorted(tx.values(query.limit(MAX_ROWS)))


def overdue_schedules(tx: Tx, visible: Visibility, before: Micros) -> list[str]:
    return _names(tx, visible, tasks.c.next_due < before)


def drafts(tx: Tx, visible: Visibility) -> list[str]:
    return _names(tx, visible, tasks.c.draft.is_not(None))


def written_by(tx: Tx, visible: Visibility, sources: Collection[str]) -> list[tuple[str, str]]:
    """Return the name and source of each task that one of these sources saved last."""
    query = sa.select(tasks.c.name, tasks.c.written_by).where(tx.among(tasks.c.written_by, sources))
    query = query.where(is_visible(tx, tasks, visible)).limit(MAX_ROWS)
    return sorted((name, source) for name, source in tx.execute(query))


def watermarks_after(tx: Tx, visible: Visibility, instant: Micros) -> list[str]:
    return _names(tx, visible, tasks.c.windowed, task_status.c.task == tasks.c.name, task_status.c.watermark > instant)


def relying_on_default(tx: Tx, visible: Visibility) -> list[str]:
    """Return the deployed tasks that name no channel."""
    return _names(tx, visible, tasks.c.revision.is_not(None), ~tasks.c.names_channels)


def placements(tx: Tx, visible: Visibility) -> list[tuple[str | None, str]]:
    """Return each pair of host and category that a deployed task needs a worker for."""
    query = sa.select(tasks.c.host, tasks.c.category).where(_NEEDS_WORKER)
    return [(host, category) for host, category in tx.execute(query.where(is_visible(tx, tasks, visible)).distinct())]


def placed_at(tx: Tx, visible: Visibility, host: str | None, category: str) -> list[str]:
    return _names(tx, visible, _NEEDS_WORKER, tasks.c.host == host, tasks.c.category == category)


def running_since(tx: Tx, visible: Visibility, before: Micros) -> list[RunRecord]:
    """Return the runs that workers have had since before then."""
    query = sa.select(runs).where(IS_RUNNING, runs.c.started_at < before, is_visible(tx, runs, visible))
    query = query.where(runs.c.worker.is_not(None))
    return tx.all(RunRecord, query.order_by(runs.c.started_at).limit(MAX_ROWS))


def queued_since(tx: Tx, visible: Visibility, before: Micros) -> list[RunRecord]:
    """Return long-queued runs, without paused ones and backfills. A wait for a retry or a condition does not count."""
    since = sa.func.coalesce(runs.c.not_before, runs.c.occurrence)
    query = sa.select(runs).where(is_waiting(tx.now), since < before)
    query = query.where(runs.c.origin != "backfill", is_visible(tx, runs, visible))
    return tx.all(RunRecord, query.order_by(since).limit(MAX_ROWS))
