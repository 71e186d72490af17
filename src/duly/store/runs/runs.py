"""Looking runs up, and changing one at a time. Each query uses an index."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

import sqlalchemy as sa

from duly.model.permissions import EVERYTHING, Visibility
from duly.model.runs.options import RunOptions, StopRequest
from duly.model.runs.state import PENDING, RETRYABLE, RunState
from duly.store.runs.keys import has_key
from duly.store.runs.queue import IS_QUEUED, IS_RUNNING, QUEUE_ORDER, ClaimedRun
from duly.store.sql import NOW, Param, indexed_by
from duly.store.tables.runs import FOR_LATER, IS_DELAYED, IS_RETRYABLE, LINE, AttemptRecord, RunRecord, attempts, runs
from duly.store.transaction import Tx
from duly.store.visibility import is_visible
from duly.timing.instants import Micros


@dataclass(frozen=True, slots=True)
class RunFilter:
    task: str | None = None
    states: Collection[str] | None = None
    visible: Visibility = EVERYTHING
    since: Micros | None = None
    until: Micros | None = None
    business_date: str | None = None
    key: str | None = None


class PendingRunChanges(TypedDict, total=False):
    """The columns that may change while a run is pending."""

    options: RunOptions
    stop: StopRequest
    pausable: bool
    not_before: Micros | None
    blocked_by: str | None
    reason: str | None
    message: str | None
    window_start: Micros
    window_end: Micros
    business_date: str


def get(tx: Tx, run_id: int, *, lock: bool = False) -> RunRecord | None:
    if not 0 < run_id < 2**63:
        return None
    query = sa.select(runs).where(runs.c.id == run_id)
    return tx.first(RunRecord, query.with_for_update() if lock else query)


def highest_id(tx: Tx) -> int:
    return tx.integer(sa.select(sa.func.max(runs.c.id))) or 0


def search(tx: Tx, wanted: RunFilter, limit: int, offset: int = 0) -> list[RunRecord]:
    """Return the matching runs, newest first."""
    query = sa.select(runs).where(is_visible(tx, runs, wanted.visible))
    states = set(wanted.states or ())
    only_pending = bool(states) and states <= set(PENDING)
    if states:
        query = query.where(runs.c.state.in_(sorted(states)))
    if only_pending:
        query = query.where(runs.c.ended_at.is_(None))
    elif states and wanted.task is None and states <= set(RETRYABLE):
        query = query.where(sa.text(IS_RETRYABLE))
    if wanted.since is not None:
        query = query.where(runs.c.occurrence >= wanted.since)
    if wanted.until is not None:
        query = query.where(runs.c.occurrence <= wanted.until)
    if wanted.business_date is not None:
        query = query.where(runs.c.id.in_(_ids_of_date(wanted.business_date, wanted.task)))
    if wanted.key is not None:
        query = query.where(has_key(wanted.key)).order_by((runs.c.id + 0).desc())
        query = query if wanted.task is None else query.where(runs.c.task.concat("") == wanted.task)
    elif wanted.task is not None:
        query = query.where(runs.c.task == wanted.task).order_by(runs.c.occurrence.desc(), runs.c.id.desc())
    else:  # with `+ 0`, the planner cannot walk all history by id to spare a sort
        query = query.order_by((runs.c.id + 0 if only_pending else runs.c.id).desc())
    return tx.all(RunRecord, query.limit(limit).offset(offset))


def _ids_of_date(business_date: str, task: str | None) -> sa.CompoundSelect[Any]:
    """Select the runs of a date in two parts, since only the ended ones have an index for it."""
    dated = runs.alias("dated")
    query = sa.select(dated.c.id).where(dated.c.business_date == business_date)
    query = query if task is None else query.where(dated.c.task == task)
    ended = indexed_by(query.where(dated.c.ended_at.is_not(None)), dated, "runs_dated")
    return sa.union_all(ended, indexed_by(query.where(dated.c.ended_at.is_(None)), dated, "runs_pending"))


def latest_ended(tx: Tx, task: str, business_date: str) -> RunRecord | None:
    """Return the task's run for that date that ended last, leaving out drafts and backfills."""

    def build() -> sa.Executable:
        query = sa.select(runs).where(runs.c.business_date == Param("day"), runs.c.task == Param("task"))
        query = query.where(runs.c.ended_at.is_not(None), ~runs.c.draft, runs.c.origin != "backfill")
        return indexed_by(query, runs, "runs_dated").order_by(runs.c.ended_at.desc(), runs.c.id.desc()).limit(1)

    return next(map(RunRecord._make, tx.prepared(build, task=task, day=business_date)), None)


def since(tx: Tx, task: str, instant: Micros, limit: int, *, last: Micros = 2**62) -> list[RunRecord]:
    """Return a task's runs from an instant on, earliest first."""
    query = sa.select(runs).where(runs.c.task == task, runs.c.occurrence.between(instant, last))
    return tx.all(RunRecord, query.order_by(runs.c.occurrence, runs.c.id).limit(limit))


def pending_of(tx: Tx, tasks: Collection[str]) -> list[RunRecord]:
    """Return the queued and running runs of these tasks, oldest first."""
    query = sa.select(runs).where(tx.among(runs.c.task, tasks), runs.c.ended_at.is_(None))
    return tx.all(RunRecord, query.order_by(runs.c.id + 0))


def contended(tx: Tx, limit: int) -> list[RunRecord]:
    """Return the queued runs that need a lock, in the order of the queue."""
    query = sa.select(runs).where(IS_QUEUED, runs.c.required_locks.is_not(None))
    return tx.all(RunRecord, query.order_by(*QUEUE_ORDER).limit(limit))


def running_of(tx: Tx, task: str) -> int | None:
    """Return the id of the task's oldest running run."""

    def build() -> sa.Executable:
        query = sa.select(sa.func.min(runs.c.id + 0)).where(runs.c.task == Param("task"), IS_RUNNING)
        return indexed_by(query, runs, "runs_running")

    run_id: int | None = tx.prepared(build, task=task)[0][0]
    return run_id


def first_pending(tx: Tx, task: str, now: Micros, *, paused: bool) -> int | None:
    """Return the id of the task's oldest pending run that is due, and that no pause holds."""

    def build() -> sa.Executable:
        # `due_at` alone would not do: after a step back of the clock, a ready run may still be due in the future.
        has_come_due = (runs.c.due_at <= NOW) | runs.c.not_before.is_(None) | (runs.c.not_before <= NOW)
        query = sa.select(sa.func.min(runs.c.id + 0)).where(~runs.c.pausable if paused else sa.true())
        near = query.where(runs.c.task == Param("task"), runs.c.ended_at.is_(None), LINE > FOR_LATER, has_come_due)
        # Those for later may be millions, so they are found by their time.
        delayed = query.where(IS_DELAYED, runs.c.not_before <= NOW, runs.c.task.concat("") == Param("task"))
        return sa.union_all(indexed_by(near, runs, "runs_pending"), indexed_by(delayed, runs, "runs_delayed"))

    return min((run_id for (run_id,) in tx.prepared(build, task=task, now=now) if run_id), default=None)


def projects_and_tasks(tx: Tx, ids: Collection[int]) -> dict[int, tuple[str, str]]:
    query = sa.select(runs.c.id, runs.c.project, runs.c.task).where(tx.among(runs.c.id, ids))
    return {run_id: (project, task) for run_id, project, task in tx.execute(query)}


def earlier_attempts(tx: Tx, run_id: int) -> list[AttemptRecord]:
    return tx.all(AttemptRecord, sa.select(attempts).where(attempts.c.run_id == run_id).order_by(attempts.c.attempt))


def next_chunk(tx: Tx, run: RunRecord, tasks: Collection[str]) -> int | None:
    """Return the id of the run, of one of these tasks, that continues this one's window."""
    later = sa.and_(tx.among(runs.c.task, tasks), runs.c.occurrence >= run.started_at, runs.c.id > run.id)
    query = sa.select(runs.c.id, runs.c.options).where(later, runs.c.origin.in_(["catch_up", "backfill"]))
    chunks: dict[int, RunOptions] = tx.pairs(query.order_by(runs.c.occurrence, runs.c.id).limit(20))
    first_id = run.options.first_chunk_id or run.id
    return next((run_id for run_id, options in chunks.items() if options.first_chunk_id == first_id), None)


def update(tx: Tx, run_id: int, **changes: Unpack[PendingRunChanges]) -> None:
    tx.execute(sa.update(runs).where(runs.c.id == run_id).values(dict(changes)))


def unclaim(tx: Tx, run: ClaimedRun, *, keep_worker: bool, **changes: Unpack[PendingRunChanges]) -> None:
    """Put a claimed run back in the queue. The claim uses up its fencing token, but not an attempt."""
    cleared = dict.fromkeys(("started_at", "window_start", "window_end", *(() if keep_worker else ("worker",))))
    change = sa.update(runs).where(runs.c.id == run.id).values({**cleared, **changes})
    tx.execute(change.values(state=RunState.QUEUED, attempt=run.attempt - 1, fencing_token=run.fencing_token))
