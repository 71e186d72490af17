"""Finding ended runs, and deleting them with all that they have left behind."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from duly.model.history.retention import TIMETABLE_RUNS_STAY
from duly.model.runs.state import FAILURES, RunState
from duly.store.sql import indexed_by, select_fields
from duly.store.tables.definitions import HAS_LIMITS, tasks
from duly.store.tables.runs import attempts, logs, notes, parts, runs, task_status
from duly.store.transaction import Tx
from duly.timing.instants import Micros

Key = tuple[Micros, int]
"""Where a page of runs ended: an instant and an id."""

_MAX_ROWS = 5000


class PastRun(NamedTuple):
    occurrence: Micros
    id: int
    project: str
    state: RunState
    ended_at: Micros
    removable: bool


class AgeGroup(NamedTuple):
    """Runs that are kept equally long."""

    tasks: frozenset[str]
    all_others: bool
    """It is those of every task but these."""
    failures_too: bool


def _is_removable(now: Micros) -> sa.ColumnElement[bool]:
    is_latest = sa.exists().where(task_status.c.task == runs.c.task, task_status.c.last_run_id == runs.c.id)
    return ((runs.c.origin != "timetable") | (runs.c.ended_at < now - TIMETABLE_RUNS_STAY)) & ~is_latest


def own_limits(tx: Tx) -> dict[str, tuple[int | None, Micros | None]]:
    """Return the `keep_runs` and `keep_runs_for` of the tasks that have either."""
    query = sa.select(tasks.c.name, tasks.c.keep_runs, tasks.c.keep_runs_for).where(HAS_LIMITS)
    rows = tx.execute(indexed_by(query, tasks, "tasks_limited"))
    return {name: (keep, keep_for) for name, keep, keep_for in rows if keep or keep_for}


def runs_of(tx: Tx, now: Micros, task: str, before: Key, limit: int) -> list[PastRun]:
    """Return a page of a task's ended runs, newest first."""
    at, run_id = before
    query = indexed_by(select_fields(PastRun, runs, removable=_is_removable(now)), runs, "runs_occurrence")
    query = query.where(runs.c.task == task, runs.c.occurrence <= at, (runs.c.occurrence < at) | (runs.c.id < run_id))
    query = query.where((runs.c.ended_at + 0).is_not(None))
    return tx.all(PastRun, query.order_by(runs.c.occurrence.desc(), runs.c.id.desc()).limit(limit))


def next_task(tx: Tx, after: str) -> str | None:
    """Return the next name that has runs, whether or not its task still exists."""
    task: str | None = tx.value(sa.select(sa.func.min(runs.c.task)).where(runs.c.task > after))
    return task


def ended_between(tx: Tx, now: Micros, after: Key, until: Micros, limit: int, group: AgeGroup) -> list[Key]:
    """Return the removable runs that ended in a span, as (ended_at, id), oldest first."""
    at, run_id = after
    query = indexed_by(sa.select(runs.c.ended_at, runs.c.id), runs, "runs_ended").where(_is_removable(now))
    query = query.where(runs.c.ended_at.between(at, until), (runs.c.ended_at > at) | (runs.c.id > run_id))
    is_named = tx.among(runs.c.task.concat(""), group.tasks)
    query = query.where(~is_named if group.all_others else is_named)
    query = query if group.failures_too else query.where(runs.c.state.not_in(FAILURES))
    return [(ended_at, each) for ended_at, each in tx.execute(query.order_by(runs.c.ended_at, runs.c.id).limit(limit))]


def remove(tx: Tx, now: Micros, ids: Collection[int], ended_by: Micros) -> tuple[int, list[int]]:
    """Delete as many runs as a short transaction allows. Returns how many, and those that need another call.

    One that has been retried since it was chosen stays.
    """
    query = sa.select(runs.c.id).where(tx.among(runs.c.id, ids), runs.c.ended_at + 0 <= ended_by, _is_removable(now))
    expired = tx.values(query.order_by(runs.c.id).with_for_update(of=runs, skip_locked=True))
    going = _with_few_parts(tx, expired)
    if lines := tx.values(sa.select(logs.c.id).where(tx.among(logs.c.run_id, going)).limit(_MAX_ROWS)):
        tx.execute(sa.delete(logs).where(tx.among(logs.c.id, lines)))
    if len(lines) == _MAX_ROWS:
        return 0, expired
    for column in (parts.c.run_id, notes.c.run_id, attempts.c.run_id, runs.c.id):
        tx.execute(sa.delete(column.table).where(tx.among(column, going)))
    return len(going), expired[len(going) :]


def _with_few_parts(tx: Tx, ids: Sequence[int]) -> list[int]:
    """A run's parts go all at once, since a retry that found some missing would repeat their work."""
    query = sa.select(parts.c.run_id).where(tx.among(parts.c.run_id, ids)).order_by(parts.c.run_id)
    last = tx.value(query.limit(1).offset(_MAX_ROWS))
    return [each for each in ids if last is None or each <= last]
