"""Finding the runs that a worker may start, and marking them as its own."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.model.runs.options import RunOptions, StopRequest
from duly.model.runs.state import RunState
from duly.store.sql import NOW, InList, Param, as_text, has_state, indexed_by, select_fields
from duly.store.tables.coordination import registrations
from duly.store.tables.definitions import revisions, tasks
from duly.store.tables.runs import runs, task_status
from duly.store.transaction import Tx
from duly.timing.instants import Micros

IS_QUEUED = has_state(runs, RunState.QUEUED)
IS_RUNNING = has_state(runs, RunState.RUNNING)
IS_PINNED_REVISION = sa.and_(revisions.c.task == runs.c.task, revisions.c.number == runs.c.revision)


class ClaimedRun(NamedTuple):
    """A run as its worker sees it. `attempt` and `fencing_token` already count this claim."""

    id: int
    task: str
    revision: int
    project: str
    origin: str
    due_at: Micros
    nominal_at: Micros
    pausable: bool
    required_locks: str | None
    failures: int
    window_start: Micros | None
    window_end: Micros | None
    force: bool
    draft: bool
    expect: dict[str, Any] | None
    options: RunOptions
    attempt: int
    fencing_token: int
    # These are still JSON, so that the job's thread parses them and not the transaction.
    definition: str
    params: str | None
    own_params: str | None
    previous_result: str | None


@dataclass(frozen=True, slots=True)
class Claimant:
    """A worker, and which runs it takes."""

    id: str
    host: str
    categories: tuple[str, ...] | None = None
    only_task: str | None = None
    only_until: int | None = None
    """With `only_task`: the id of the last run to take."""


@dataclass(slots=True)
class Blocked:
    """What a claim has found busy, so that its next query skips all runs that wait for the same."""

    projects: set[str] = field(default_factory=set)
    locks_from: dict[str, int] = field(default_factory=dict)
    """Runs with these required locks are blocked from this id on."""


class Contender(NamedTuple):
    """The oldest of the runs that need the same locks and the same kind of worker."""

    required_locks: str
    category: str
    host: str | None
    registered_task: str | None
    first_id: int


def has_come_due(table: sa.FromClause, now: sa.ColumnElement[Any] = NOW) -> sa.ColumnElement[bool]:
    # `due_at` alone would not do: after a step back of the clock, a run may be ready and still be due in the future.
    return (table.c.due_at <= now) | table.c.not_before.is_(None) | (table.c.not_before <= now)


def _is_paused() -> sa.Exists:
    paused = sa.select(1).where(tasks.c.name == runs.c.task, tasks.c.paused_at.is_not(None)).correlate(runs)
    return indexed_by(paused, tasks, "tasks_paused").exists()


def is_waiting() -> sa.ColumnElement[bool]:
    """Match the queued runs whose time has come, and that no pause holds."""
    return IS_QUEUED & (runs.c.not_before.is_(None) | (runs.c.not_before <= NOW)) & ~(runs.c.pausable & _is_paused())


def _is_ready() -> sa.ColumnElement[bool]:
    """Serial runs go one at a time and oldest first. One that a pause holds, or that is not due yet, stands aside."""
    other = runs.alias("other")
    siblings = sa.select(1).where(other.c.task == runs.c.task, other.c.serial)
    running = indexed_by(siblings.where(has_state(other, RunState.RUNNING)), other, "runs_one_at_a_time")
    older = indexed_by(siblings.where(other.c.id < runs.c.id, other.c.ended_at.is_(None)), other, "runs_pending")
    older = older.where(has_come_due(other), ~(other.c.pausable & _is_paused()))
    return is_waiting() & (~runs.c.serial | (~running.exists() & ~older.exists()))


def _select_claimed(ahead: int) -> sa.Select[*tuple[Any, ...]]:
    last_result = sa.select(as_text(task_status.c.last_result)).where(task_status.c.task == runs.c.task)
    return select_fields(
        ClaimedRun,
        runs,
        attempt=runs.c.attempt + ahead,
        fencing_token=runs.c.fencing_token + ahead,
        definition=revisions.c.definition,
        params=revisions.c.params,
        own_params=as_text(runs.c.params),
        previous_result=last_result.scalar_subquery(),
    ).join_from(runs, revisions, IS_PINNED_REVISION)


def candidates(tx: Tx, now: Micros, claimant: Claimant, blocked: Blocked, limit: int) -> list[ClaimedRun]:
    """Lock the runs that this worker may start, in the order in which they are to start."""
    held = [locks for locks, first_id in blocked.locks_from.items() if not first_id]
    reserved = [(locks, first_id) for locks, first_id in blocked.locks_from.items() if first_id]
    by_category, by_task = claimant.categories is not None, claimant.only_task is not None
    any_blocked, reservations = bool(blocked.projects or held), len(reserved)

    def build() -> sa.Executable:
        registered = sa.exists().where(registrations.c.node == Param("node"), registrations.c.task == runs.c.task)
        needs_none = runs.c.required_locks.is_(None)
        terms: list[sa.ColumnElement[bool]] = [
            runs.c.host.is_(None) | (runs.c.host == Param("host")),
            ~runs.c.registered | registered,
        ]
        if by_category:
            terms.append(InList(runs.c.category, "categories"))
        if by_task:
            terms += [runs.c.task == Param("only_task"), runs.c.id <= Param("only_until")]
        if any_blocked:
            terms.append(runs.c.force | ~InList(runs.c.project, "projects"))
            terms.append(needs_none | ~InList(runs.c.required_locks, "held"))
        for n in range(reservations):
            terms.append(needs_none | (runs.c.required_locks != Param(f"locks{n}")) | (runs.c.id < Param(f"id{n}")))
        query = indexed_by(_select_claimed(1), runs, "runs_queue").where(*terms, _is_ready())
        query = query.order_by(runs.c.priority.desc(), runs.c.due_at, runs.c.task, runs.c.id)
        return query.limit(Param("most")).with_for_update(of=runs, skip_locked=True)

    params: dict[str, Any] = {"now": now, "most": limit, "host": claimant.host, "node": claimant.id}
    params |= {"only_task": claimant.only_task, "only_until": claimant.only_until}
    params |= {"categories": list(claimant.categories or ()), "projects": list(blocked.projects), "held": held}
    for n, (locks, first_id) in enumerate(reserved):
        params |= {f"locks{n}": locks, f"id{n}": first_id}
    return list(map(ClaimedRun._make, tx.prepared(build, **params)))


def mark_running(tx: Tx, now: Micros, worker: str, ids: Sequence[int]) -> None:
    """Give locked candidates to a worker, each with a new attempt and fencing token."""

    def build() -> sa.Executable:
        change = sa.update(runs).where(InList(runs.c.id, "ids"))
        change = change.values(dict.fromkeys(("not_before", "reason", "message", "exit_code"), sa.null()))
        change = change.values(attempt=runs.c.attempt + 1, fencing_token=runs.c.fencing_token + 1)
        return change.values(state=RunState.RUNNING, worker=Param("worker"), started_at=NOW)

    tx.prepared(build, now=now, worker=worker, ids=list(ids))


def claimed(tx: Tx, ids: Collection[int]) -> list[ClaimedRun]:
    """Lock those of the runs that are running, and return them as they were claimed."""
    query = _select_claimed(0).where(tx.among(runs.c.id, ids), IS_RUNNING)
    return tx.all(ClaimedRun, query.order_by(runs.c.id).with_for_update(of=runs))


def running_on(tx: Tx, worker: str) -> dict[tuple[int, int], StopRequest | None]:
    """Return the stop request of each run that a worker has, by the run's id and fencing token."""

    def build() -> sa.Executable:
        query = sa.select(runs.c.id, runs.c.fencing_token, runs.c.stop)
        return indexed_by(query, runs, "runs_running").where(runs.c.worker == Param("worker"), IS_RUNNING)

    return {(run_id, token): stop for run_id, token, stop in tx.prepared(build, worker=worker)}


def awaited_locks(tx: Tx) -> list[str]:
    """Return the distinct `required_locks` of the queued runs."""
    return [locks for (locks,) in tx.prepared(lambda: _contended(sa.select(runs.c.required_locks).distinct()))]


def contenders(tx: Tx, now: Micros, required_locks: list[str]) -> list[Contender]:
    """Group the runs that need these locks, and wait for nothing else but a worker."""

    def build() -> sa.Executable:
        group = (runs.c.required_locks, runs.c.category, runs.c.host, sa.case((runs.c.registered, runs.c.task)))
        query = _contended(sa.select(*group, sa.func.min(runs.c.id)))
        return query.where(InList(runs.c.required_locks, "locks"), _is_ready()).group_by(*group)

    return list(map(Contender._make, tx.prepared(build, now=now, locks=required_locks))) if required_locks else []


def _contended(query: sa.Select[*tuple[Any, ...]]) -> sa.Select[*tuple[Any, ...]]:
    return indexed_by(query, runs, "runs_contended").where(IS_QUEUED, runs.c.required_locks.is_not(None))


def next_delayed(tx: Tx, now: Micros) -> Micros | None:
    """Return the next time at which a delayed run may start."""

    def build() -> sa.Executable:
        query = indexed_by(sa.select(sa.func.min(runs.c.not_before)), runs, "runs_delayed")
        return query.where(IS_QUEUED, runs.c.not_before.is_not(None), runs.c.not_before > NOW)

    found: Micros | None = tx.prepared(build, now=now)[0][0]
    return found
