"""The queries behind the report: what has ended since some time, and what is waiting now."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from duly.model.permissions import Visibility
from duly.model.runs.blockers import Blocker
from duly.model.runs.state import RunState
from duly.store.runs.queue import IS_QUEUED
from duly.store.sql import indexed_by
from duly.store.tables.alerts import BreachRecord, breaches
from duly.store.tables.definitions import HAS_LIMITS, IS_REPAIR, TaskRecord, audit, tasks
from duly.store.tables.runs import RunRecord, parts, runs, task_status
from duly.store.transaction import Tx
from duly.store.visibility import is_visible
from duly.timing.instants import Micros


class EndedRuns(NamedTuple):
    """A task's records that ended in one way."""

    task: str
    state: RunState
    reason: str | None
    records: int
    occurrences: int
    last_id: int


def ended_since(tx: Tx, visible: Visibility, since: Micros) -> list[EndedRuns]:
    """Count what has ended, without drafts."""
    group = runs.c.task, runs.c.state, runs.c.reason
    occurrences = sa.cast(sa.func.sum(runs.c.occurrences), sa.BigInteger)
    query = sa.select(*group, sa.func.count(), occurrences, sa.func.max(runs.c.id)).group_by(*group)
    query = query.where(runs.c.ended_at >= since, ~runs.c.draft, is_visible(tx, runs, visible))
    return sorted(tx.all(EndedRuns, indexed_by(query, runs, "runs_ended")), key=lambda each: (each.task, each.last_id))


def latest(
    tx: Tx, task: str, project: str, states: Collection[RunState], since: Micros, limit: int, reason: str | None = None
) -> list[RunRecord]:
    """Return a task's runs that have ended since then in one of the states, newest first."""
    query = sa.select(runs).where(runs.c.task == task, runs.c.project == project, ~runs.c.draft)
    query = query.where(runs.c.ended_at + 0 >= since, runs.c.state.concat("").in_(sorted(states)))
    query = query if reason is None else query.where(runs.c.reason == reason)
    return tx.all(RunRecord, query.order_by(runs.c.occurrence.desc()).limit(limit))


def waiting_for_approval(tx: Tx, visible: Visibility) -> list[RunRecord]:
    query = sa.select(runs).where(runs.c.blocked_by == Blocker.APPROVAL, is_visible(tx, runs, visible))
    return sorted(tx.all(RunRecord, indexed_by(query, runs, "runs_blocked")), key=lambda run: run.id)


def first_waiting(tx: Tx, visible: Visibility, due_by: Micros) -> list[tuple[RunRecord, int]]:
    """Return each task's oldest queued run that was due by then, with how many such it has."""
    has_come = runs.c.not_before.is_(None) | (runs.c.not_before <= due_by) | (runs.c.reason == "condition")
    query = sa.select(sa.func.min(runs.c.id + 0), sa.func.count()).group_by(runs.c.task)
    query = query.where(runs.c.ended_at.is_(None), IS_QUEUED, runs.c.occurrence <= due_by, has_come)
    counts = tx.pairs(indexed_by(query.where(is_visible(tx, runs, visible), ~runs.c.draft), runs, "runs_pending"))
    found = tx.all(RunRecord, sa.select(runs).where(tx.among(runs.c.id, counts)).order_by(runs.c.id))
    return [(run, counts[run.id]) for run in found]


def count_pending(tx: Tx, visible: Visibility, now: Micros) -> dict[RunState, int]:
    """Count the running runs, and the queued ones that are due."""
    query = sa.select(runs.c.state, sa.func.count()).group_by(runs.c.state)
    query = query.where(runs.c.ended_at.is_(None), runs.c.blocked_by.is_distinct_from(Blocker.DUE), ~runs.c.draft)
    query = query.where(runs.c.due_at <= now, is_visible(tx, runs, visible))
    return tx.pairs(indexed_by(query, runs, "runs_pending"))


def breaches_since(tx: Tx, visible: Visibility, since: Micros) -> list[BreachRecord]:
    """Return the breaches of the tasks that still exist, oldest first."""
    query = sa.select(breaches).join_from(breaches, tasks, tasks.c.name == breaches.c.task)
    query = query.where(breaches.c.at >= since, breaches.c.at >= tasks.c.created_at, is_visible(tx, tasks, visible))
    return tx.all(BreachRecord, query.order_by(breaches.c.at))


def overdue_tasks(tx: Tx, visible: Visibility, due_by: Micros) -> list[str]:
    """Return the tasks whose next run should have been queued by then."""
    query = sa.select(tasks.c.name).where(tasks.c.next_run <= due_by, is_visible(tx, tasks, visible))
    return tx.values(query.order_by(tasks.c.next_run, tasks.c.name))


def failed_before(tx: Tx, visible: Visibility, since: Micros) -> list[RunRecord]:
    """Return the runs that failed before then, and are still the latest of a task that is not paused."""
    joined = task_status.join(tasks, tasks.c.name == task_status.c.task).join(
        runs, runs.c.id == task_status.c.last_run_id
    )
    query = sa.select(runs).select_from(joined).where(task_status.c.last_state == RunState.FAILED)
    query = query.where(runs.c.ended_at < since, tasks.c.paused_at.is_(None), is_visible(tx, tasks, visible))
    return tx.all(RunRecord, query.order_by(runs.c.task))


def paused_since(tx: Tx, visible: Visibility, since: Micros) -> list[TaskRecord]:
    """Return the tasks that are paused, or have been since then."""
    query = sa.select(tasks).where(tasks.c.paused_at.is_not(None) | (tasks.c.resumed_at >= since))
    return tx.all(TaskRecord, query.where(is_visible(tx, tasks, visible)).order_by(tasks.c.name))


def held_retries(tx: Tx, visible: Visibility) -> list[RunRecord]:
    """Return the runs of paused tasks that have failed and wait for their retry."""
    query = sa.select(runs).join_from(runs, tasks, tasks.c.name == runs.c.task).where(tasks.c.paused_at.is_not(None))
    query = query.where(IS_QUEUED, runs.c.ended_at.is_(None), runs.c.failures > 0, is_visible(tx, runs, visible))
    return tx.all(RunRecord, query.order_by(runs.c.id + 0))


def with_failed_steps(tx: Tx, visible: Visibility, since: Micros) -> list[EndedRuns]:
    """Count the runs that have succeeded although a step failed."""
    has_failed = sa.exists().where(parts.c.run_id == runs.c.id, parts.c.state == "failed", parts.c.item == "")
    counted = sa.func.count(), sa.func.count(), sa.func.max(runs.c.id)
    query = sa.select(runs.c.task, runs.c.state, sa.null(), *counted).group_by(runs.c.task, runs.c.state)
    query = query.where(runs.c.ended_at >= since, ~runs.c.draft, is_visible(tx, runs, visible))
    query = query.where(runs.c.state.concat("") == RunState.SUCCEEDED, runs.c.reason.is_(None), has_failed)
    return sorted(tx.all(EndedRuns, indexed_by(query, runs, "runs_ended")), key=lambda each: each.task)


def repairs_since(tx: Tx, visible: Visibility, since: Micros) -> list[str]:
    """Return the audit trail's details of marks and retries, oldest first. Each begins with `run ID`."""
    query = sa.select(audit.c.detail).where(sa.text(IS_REPAIR), audit.c.at >= since, is_visible(tx, audit, visible))
    return tx.values(query.order_by(audit.c.at))


def shortest_retention(tx: Tx, visible: Visibility) -> Micros | None:
    """Return the shortest of the tasks' own `keep_runs_for`."""
    return tx.integer(sa.select(sa.func.min(tasks.c.keep_runs_for)).where(HAS_LIMITS, is_visible(tx, tasks, visible)))
