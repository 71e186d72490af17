"""Finding the schedules that are about to be due, and inserting their runs as already claimed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.model.runs.options import NO_OPTIONS
from duly.model.runs.state import RunState
from duly.store import meta
from duly.store.batches import batch_insert
from duly.store.definitions.revisions import IS_DEPLOYED
from duly.store.definitions.tasks import DueSchedule, due_schedule, first_due_after, select_due
from duly.store.runs import new_runs
from duly.store.runs.new_runs import RunTrigger
from duly.store.runs.queue import ClaimedRun, first_delay, last_result_of
from duly.store.sql import NOW, Param, indexed_by
from duly.store.tables.coordination import nodes, registrations, wakeups
from duly.store.tables.definitions import revisions, tasks
from duly.store.tables.runs import IS_READY, runs
from duly.store.tables.timetables import timetables
from duly.store.transaction import Tx
from duly.timing.instants import Micros

_CLAIM = ("state", "attempt", "fencing_token", "worker", "started_at")
_ADD = batch_insert(runs, (*new_runs.PLAIN_FIELDS, *_CLAIM), "DO NOTHING", returning="task, id")


class Upcoming(NamedTuple):
    """A schedule that is about to be due, with what its job would need."""

    schedule: DueSchedule
    is_idle: bool
    """Its task has no pending run."""
    is_registered_here: bool
    definition: str
    params: str | None
    previous_result: str | None

    def as_claimed(self, trigger: RunTrigger) -> ClaimedRun:
        """Return the run that a claim would read, but for its id."""
        it = self.schedule.template
        return ClaimedRun(
            id=0,
            task=it.task,
            revision=it.revision,
            project=it.project,
            host=it.host,
            priority=it.priority,
            origin=trigger.origin,
            due_at=trigger.due_at,
            nominal_at=trigger.nominal_at,
            business_date=new_runs.business_date(it, trigger),
            not_before=None,
            serial=it.serial,
            pausable=trigger.pausable,
            required_locks=it.required_locks,
            failures=0,
            window_start=None,
            window_end=None,
            force=False,
            draft=False,
            expect=None,
            options=NO_OPTIONS,
            attempt=1,
            fencing_token=1,
            may_be_held=False,
            definition=self.definition,
            params=self.params,
            own_params=None,
            previous_result=self.previous_result,
        )


class StoreState(NamedTuple):
    """What else there is to do, as of the same snapshot."""

    generation: str | None
    reloads: int | None
    """Of the worker, or None if it may not claim."""
    has_other_work: bool
    """A run is ready or may be unblocked, or a timetable is about to be due."""
    next_delayed: Micros | None
    next_due: Micros | None
    """Of the schedules after these."""


def lock_upcoming(tx: Tx, worker: str, until: Micros, limit: int) -> tuple[list[Upcoming], StoreState] | None:
    """Lock the schedules that are due by `until`, in one statement. Returns None if there are none."""
    has_one_writer = tx.dialect.has_one_writer

    def build() -> sa.Executable:
        pending = sa.select(1).where(runs.c.task == tasks.c.name, runs.c.ended_at.is_(None))
        is_own = sa.exists().where(registrations.c.node == Param("node"), registrations.c.task == tasks.c.name)
        query = select_due().join_from(tasks, revisions, IS_DEPLOYED)
        query = query.add_columns(~indexed_by(pending, runs, "runs_pending").exists(), is_own)
        query = query.add_columns(revisions.c.definition, revisions.c.params, last_result_of(tasks.c.name), *_state())
        query = indexed_by(query if has_one_writer else query.where(_is_unchanged()), tasks, "tasks_due")
        return query.order_by(tasks.c.next_due).limit(Param("most")).with_for_update(of=tasks, skip_locked=True)

    if not (rows := tx.prepared(build, now=until, node=worker, most=limit)):
        return None
    state_at = len(rows[0]) - len(StoreState._fields)
    task_at = state_at - len(Upcoming._fields[1:])
    upcoming = [Upcoming(due_schedule(row[:task_at]), *row[task_at:state_at]) for row in rows]
    return upcoming, StoreState(*rows[0][state_at:])


def _state() -> tuple[sa.ColumnElement[Any], ...]:
    reloads = sa.select(nodes.c.reloads).where(nodes.c.id == Param("node"), nodes.c.state == "active")
    is_ready = indexed_by(sa.select(1).select_from(runs).where(IS_READY), runs, "runs_queue").exists()
    has_other_work = is_ready | sa.exists().select_from(wakeups) | sa.exists().where(timetables.c.next_due <= NOW)
    return meta.GENERATION, reloads.scalar_subquery(), has_other_work, first_delay(), first_due_after(NOW)


def _is_unchanged() -> sa.ColumnElement[bool]:
    """PostgreSQL locks a row's newest version, which the rest of the statement may be too old for. Leave that out."""
    seen = tasks.alias("seen")
    version = sa.select(sa.literal_column("seen.xmin", sa.Integer)).select_from(seen).where(seen.c.name == tasks.c.name)
    return sa.literal_column(f"{tasks.name}.xmin") == version.scalar_subquery()


def add_running(tx: Tx, now: Micros, worker: str, rows: Sequence[tuple[DueSchedule, RunTrigger]]) -> dict[str, int]:
    """Insert one run for each task, started at its due time. Returns their ids, without those that a key refuses."""
    values = [
        (*new_runs.plain_values(due.template, trigger), RunState.RUNNING, 1, 1, worker, max(now, trigger.due_at))
        for due, trigger in rows
    ]
    return dict(tx.write_many(_ADD, values))
