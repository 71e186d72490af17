"""The queries that find what has not happened: runs that do not start or end, and tasks that do not succeed."""

from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.model.permissions import EVERYTHING, Visibility
from duly.model.runs.options import RunOptions, StopRequest
from duly.model.runs.overrides import MARKED
from duly.model.runs.state import RunState
from duly.store.definitions.revisions import IS_DEPLOYED
from duly.store.runs.come_due import has_come_due
from duly.store.runs.queue import IS_PINNED_REVISION, is_held_by_pause, is_waiting
from duly.store.sql import NOW, InList, Param, indexed_by, select_fields
from duly.store.tables.definitions import audit, revisions, tasks
from duly.store.tables.runs import runs, task_status
from duly.store.tables.timetables import periods, timetables
from duly.store.transaction import Tx
from duly.timing.instants import Micros


class PendingRun(NamedTuple):
    """A pending run, with what its expectations need of it and of its task."""

    id: int
    task: str
    project: str
    origin: str
    state: RunState
    attempt: int
    occurrence: Micros
    due_at: Micros
    business_date: str
    started_at: Micros | None
    peak_memory: int | None
    stop: StopRequest | None
    draft: bool
    expect: dict[str, Any] | None
    options: RunOptions
    serial: bool
    required_locks: str | None
    pausable: bool
    is_held: bool
    """A pause keeps it from starting."""
    resumed_at: Micros | None
    hold_ended_at: Micros | None
    timezone: str
    definition: str


class RunSummary(NamedTuple):
    """What an alert says of a run."""

    id: int
    task: str
    project: str
    source: str | None
    state: RunState
    reason: str | None
    message: str | None
    occurrences: int
    fencing_token: int
    due_at: Micros
    worker: str | None
    definition: str


class TaskHealth(NamedTuple):
    """A deployed task with its latest results."""

    task: str
    project: str
    timezone: str
    changed_at: Micros
    paused_at: Micros | None
    paused_by: str | None
    resumed_at: Micros | None
    last_run_id: int | None
    last_state: str | None
    last_success_at: Micros | None
    failures: int
    definition: str


class Backlog(NamedTuple):
    """Queued runs that need the same kind of worker."""

    category: str
    host: str | None
    registered_task: str | None
    project: str
    runs: int
    first_id: int
    due_at: Micros


def _select_pending() -> sa.Select[*tuple[Any, ...]]:
    joined = runs.join(tasks, tasks.c.name == runs.c.task).join(revisions, IS_PINNED_REVISION)
    return select_fields(PendingRun, runs, tasks, revisions, is_held=is_held_by_pause()).select_from(joined)


def watched_runs(tx: Tx) -> list[PendingRun]:
    """Return the pending runs that have expectations, and have come due."""

    def build() -> sa.Executable:
        return _select_pending().where(has_come_due(), tasks.c.watched | runs.c.expect.is_not(None))

    return list(map(PendingRun._make, tx.prepared(build, now=tx.now)))


def lock_pending(tx: Tx, ids: Collection[int]) -> list[PendingRun]:
    """Lock and return those of the runs that are still pending, and that nobody else has locked."""

    def build() -> sa.Executable:
        query = _select_pending().where(InList(runs.c.id, "ids"), runs.c.ended_at.is_(None)).order_by(runs.c.id)
        return query.with_for_update(of=runs, skip_locked=True)

    return list(map(PendingRun._make, tx.prepared(build, now=tx.now, ids=list(ids))))


def tasks_expecting_success(tx: Tx) -> list[str]:
    query = sa.select(tasks.c.name).where(tasks.c.watched, tasks.c.expects_success, tasks.c.paused_at.is_(None))
    return tx.values(indexed_by(query, tasks, "tasks_watched"))


def tasks_with_deadlines(tx: Tx, names: Collection[str] | None) -> list[tuple[str, str, str]]:
    """Return the name, zone and definition of each task that may have `finish_by`."""
    query = sa.select(tasks.c.name, tasks.c.timezone, revisions.c.definition).join_from(tasks, revisions, IS_DEPLOYED)
    query = query.where(tasks.c.watched, tx.among(tasks.c.name, names), revisions.c.definition.contains('"finish_by"'))
    return [(name, timezone, text) for name, timezone, text in tx.execute(indexed_by(query, tasks, "tasks_watched"))]


def task_health(tx: Tx, names: Collection[str]) -> dict[str, TaskHealth]:
    joined = tasks.join(task_status, task_status.c.task == tasks.c.name).join(revisions, IS_DEPLOYED)
    query = select_fields(TaskHealth, tasks, task_status, revisions).select_from(joined)
    return {each.task: each for each in tx.all(TaskHealth, query.where(tx.among(tasks.c.name, names)))}


def active_timetables(tx: Tx) -> dict[str, Micros]:
    """Return when each timetable was started or last resumed, without the suspended ones."""
    started = sa.select(periods.c.opened_at).where(periods.c.id == timetables.c.first_period_id)
    resumed = sa.select(sa.func.max(audit.c.at)).where(audit.c.name == timetables.c.name)
    resumed = resumed.where(audit.c.kind == "timetable", audit.c.action == "resume")
    query = sa.select(timetables.c.name, started.scalar_subquery(), resumed.scalar_subquery())
    rows = tx.execute(query.where(timetables.c.period_id.is_not(None), timetables.c.suspended_at.is_(None)))
    return {name: max(started_at or 0, resumed_at or 0) for name, started_at, resumed_at in rows}


def recent_durations(tx: Tx, task: str, among_last: int) -> list[Micros]:
    """Return how long the successes among a task's last runs took, newest first."""

    def build() -> sa.Executable:
        counts = (runs.c.state == RunState.SUCCEEDED) & (runs.c.origin != "backfill")
        counts &= sa.func.coalesce(runs.c.reason, "") != MARKED
        query = sa.select(runs.c.ended_at - runs.c.started_at, counts).where(runs.c.task == Param("task"))
        query = query.where(runs.c.occurrence <= NOW)
        return indexed_by(query, runs, "runs_occurrence").order_by(runs.c.occurrence.desc()).limit(Param("most"))

    return [took for took, counts in tx.prepared(build, now=tx.now, task=task, most=among_last) if counts]


def run_summaries(tx: Tx, ids: Collection[int]) -> dict[int, RunSummary]:
    def build() -> sa.Executable:
        definition = sa.select(revisions.c.definition).where(IS_PINNED_REVISION).scalar_subquery()
        query = select_fields(RunSummary, runs, definition=sa.func.coalesce(definition, "{}"))
        return query.where(InList(runs.c.id, "ids"))

    return {run.id: run for run in map(RunSummary._make, tx.prepared(build, ids=list(ids)) if ids else ())}


def backlogs(tx: Tx, now: Micros, visible: Visibility = EVERYTHING) -> list[Backlog]:
    """Group the runs that wait for a worker."""
    by_task = bool(visible.tasks)

    def build() -> sa.Executable:
        group = (runs.c.category, runs.c.host, sa.case((runs.c.registered, runs.c.task)), runs.c.project)
        query = sa.select(*group, sa.func.count(), sa.func.min(runs.c.id), sa.func.min(runs.c.due_at))
        query = query.where(is_waiting()).add_columns(sa.func.min(runs.c.task))
        return query.group_by(*group, *([runs.c.task] if by_task else []))

    found = ((Backlog._make(fields), task) for *fields, task in tx.prepared(build, now=now))
    return [each for each, task in found if visible.covers(each.project, task)]


def tasks_with_outdated_runs(tx: Tx, category: str) -> list[str]:
    """Return the tasks that have pending runs of this category on another revision than the deployed one."""
    query = sa.select(runs.c.task).distinct().join_from(runs, tasks, tasks.c.name == runs.c.task)
    query = query.where(runs.c.ended_at.is_(None), runs.c.category == category, runs.c.revision != tasks.c.revision)
    return tx.values(indexed_by(query, runs, "runs_pending"))


def waiting_definitions(
    tx: Tx, now: Micros, category: str, host: str | None, task: str | None, project: str | None
) -> list[str]:
    """Return the distinct definitions behind a backlog."""
    values = {"host": host, "task": task, "project": project}
    narrowed = tuple(name for name, value in values.items() if value)

    def build() -> sa.Executable:
        query = sa.select(revisions.c.definition).distinct().join_from(runs, revisions, IS_PINNED_REVISION)
        same = (runs.c[name].concat("") == Param(name) for name in ("category", *narrowed))
        return query.where(is_waiting(), *same)

    return [definition for (definition,) in tx.prepared(build, now=now, category=category, **values)]
