"""Sums for monitoring. Each goes by an index over pending or recent runs, never through all history."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from duly.store.tables.definitions import tasks
from duly.store.tables.runs import runs, standings
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros

Projects = Collection[str] | None


def pending_runs(tx: Tx, projects: Projects) -> Sequence[Row]:
    """Project, state, count, and the earliest time from which one could have started."""
    ready_at = sa.func.min(sa.func.coalesce(runs.c.not_before, runs.c.occurrence))
    query = sa.select(runs.c.project, runs.c.state, sa.func.count(), ready_at).group_by(runs.c.project, runs.c.state)
    return tx.all(query.where(runs.c.ended_at.is_(None), *_within(tx, runs, projects)))


def ended_runs(tx: Tx, since: Micros, projects: Projects) -> Sequence[Row]:
    """Project, state and count."""
    query = sa.select(runs.c.project, runs.c.state, sa.func.count()).group_by(runs.c.project, runs.c.state)
    return tx.all(query.where(runs.c.ended_at.between(since, 2**62), *_within(tx, runs, projects)))


def earliest_due(tx: Tx, projects: Projects) -> Micros | None:
    query = sa.select(tasks.c.next_due).where(tasks.c.next_due.is_not(None), *_within(tx, tasks, projects))
    found: Micros | None = tx.value(query.order_by(tasks.c.next_due).limit(1))
    return found


def task_standings(tx: Tx, projects: Projects) -> Sequence[Row]:
    """Name, project, last success, failures in a row and watermark, of the tasks that have run."""
    watermark = sa.case((tasks.c.windowed, standings.c.watermark))
    query = sa.select(tasks.c.name, tasks.c.project, standings.c.last_success_at, standings.c.failures, watermark)
    return tx.all(query.join(standings, standings.c.task == tasks.c.name).where(*_within(tx, tasks, projects)))


def _within(tx: Tx, table: sa.Table, projects: Projects) -> list[Any]:
    return [] if projects is None else [tx.among(table.c.project, projects)]
