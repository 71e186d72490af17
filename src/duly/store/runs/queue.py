"""Finding the runs that a worker may start, and marking them as its own. No query here reads a blocked run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.model.runs.blockers import Blocker
from duly.model.runs.options import RunOptions, StopRequest
from duly.model.runs.state import RunState
from duly.store.definitions.tasks import first_due_after
from duly.store.runs.come_due import has_come_due
from duly.store.sql import (
    NOW,
    InList,
    InRows,
    Moment,
    Param,
    as_text,
    distinct_values,
    has_state,
    indexed_by,
    select_fields,
)
from duly.store.tables.coordination import nodes, registrations, wakeups
from duly.store.tables.definitions import revisions, tasks, timed_pauses
from duly.store.tables.runs import IS_DELAYED, IS_READY, ROUTE, runs, task_status
from duly.store.transaction import Tx
from duly.timing.instants import SECOND, Micros

IS_QUEUED = has_state(runs, RunState.QUEUED)
IS_RUNNING = has_state(runs, RunState.RUNNING)
# Without the concatenation, PostgreSQL may walk all runs by task for this join.
IS_PINNED_REVISION = sa.and_(revisions.c.task == runs.c.task.concat(""), revisions.c.number == runs.c.revision)
QUEUE_ORDER = (runs.c.priority.desc(), runs.c.due_at, runs.c.task, runs.c.id)
_LONGEST_CLAIM = SECOND


class ClaimedRun(NamedTuple):
    """A run as its worker sees it. `attempt` and `fencing_token` already count this claim."""

    id: int
    task: str
    revision: int
    project: str
    host: str | None
    priority: int
    origin: str
    due_at: Micros
    nominal_at: Micros
    business_date: str
    not_before: Micros | None
    serial: bool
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
    may_be_held: bool
    """Its task is paused, or has other pending runs that it may have to wait for."""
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

    def takes(self, category: str) -> bool:
        return self.categories is None or category in self.categories


class QueueState(NamedTuple):
    """What there is for one worker to do."""

    routes: list[str]
    """The parts of the queue that it serves and that hold ready runs."""
    has_wakeups: bool
    next_delayed: Micros | None
    """The first time that a delayed run waits for. It may have passed."""
    next_due: Micros | None
    """The first time at which a schedule is due, after `due_after`."""
    reloads: int
    """How often the worker has been asked to reload."""


def is_paused(task: sa.ColumnElement[Any], now: Moment = NOW) -> sa.ColumnElement[bool]:
    """Match a paused task, also one whose timed pause no scheduler has begun yet."""
    paused = sa.select(1).where(tasks.c.name == task, tasks.c.paused_at.is_not(None)).correlate_except(tasks)
    pausing = sa.select(tasks.c.name).where(tasks.c.pause_changes_at <= now).correlate(None)
    return indexed_by(paused, tasks, "tasks_paused").exists() | task.in_(
        indexed_by(pausing, tasks, "tasks_pause_changes")
    )


def holds_all(task: sa.ColumnElement[Any], now: Moment = NOW) -> sa.ColumnElement[bool]:
    """Match a task with a pause that holds all of its runs. A timed one does until a scheduler has ended it."""
    untimed = sa.select(1).where(tasks.c.name == task, tasks.c.paused_at.is_not(None), tasks.c.pause_holds_all)
    timed = sa.select(1).where(timed_pauses.c.task == task, timed_pauses.c.holds_all, timed_pauses.c.begins_at <= now)
    untimed = indexed_by(untimed.correlate_except(tasks), tasks, "tasks_paused")
    return untimed.exists() | timed.correlate_except(timed_pauses).exists()


def is_held_by_pause(now: Moment = NOW) -> sa.ColumnElement[bool]:
    """Match the runs that a pause keeps from starting, as `held_by` decides."""
    is_held = runs.c.pausable | ((runs.c.serial | ~runs.c.force) & holds_all(runs.c.task, now))
    return is_paused(runs.c.task, now) & is_held


def is_waiting(now: Moment = NOW) -> sa.ColumnElement[bool]:
    """Match the queued runs whose time has come, and that neither a pause nor an approval holds."""
    has_come = runs.c.not_before.is_(None) | (runs.c.not_before <= now)
    has_come &= sa.func.coalesce(runs.c.blocked_by, "") != Blocker.APPROVAL
    return has_come_due(now) & (runs.c.state.concat("") == RunState.QUEUED) & has_come & ~is_held_by_pause(now)


def peek(tx: Tx, claimant: Claimant, due_after: Micros) -> QueueState | None:
    """Read the queue's state in one statement. Returns None if the worker may not claim, as when it is draining."""

    def build() -> sa.Executable:
        routes = distinct_values(indexed_by(sa.select(ROUTE).select_from(runs).where(IS_READY), runs, "runs_queue"))
        has_registered = sa.exists().where(registrations.c.node == Param("node"))
        query = sa.select(routes.c.value, has_registered, sa.exists().select_from(wakeups), first_delay())
        query = query.add_columns(first_due_after(Param("after")), nodes.c.reloads)
        return query.join_from(routes, nodes, nodes.c.id == Param("node")).where(nodes.c.state == "active")

    if not (rows := tx.prepared(build, node=claimant.id, after=due_after)):
        return None
    _, has_registered, has_wakeups, next_delayed, next_due, reloads = rows[0]
    routes = [route for route, *_ in rows if route and _serves(claimant, route, has_registered)]
    return QueueState(routes, bool(has_wakeups), next_delayed, next_due, reloads)


def _serves(claimant: Claimant, route: str, has_registered: bool) -> bool:
    category, registered, host = route.split("/", 2)
    return claimant.takes(category) and host in ("", claimant.host) and (has_registered or not registered)


def first_delay(*conditions: sa.ColumnElement[bool]) -> sa.ScalarSelect[Any]:
    query = sa.select(runs.c.not_before).where(IS_DELAYED, *conditions).order_by(runs.c.not_before).limit(1)
    return indexed_by(query, runs, "runs_delayed").correlate(None).scalar_subquery()


def last_result_of(task: sa.ColumnElement[Any]) -> sa.ScalarSelect[Any]:
    return sa.select(as_text(task_status.c.last_result)).where(task_status.c.task == task).scalar_subquery()


def _select_claimed(ahead: int, may_be_held: sa.ColumnElement[bool]) -> sa.Select[*tuple[Any, ...]]:
    return select_fields(
        ClaimedRun,
        runs,
        attempt=runs.c.attempt + ahead,
        fencing_token=runs.c.fencing_token + ahead,
        may_be_held=may_be_held,
        definition=revisions.c.definition,
        params=revisions.c.params,
        own_params=as_text(runs.c.params),
        previous_result=last_result_of(runs.c.task),
    ).join_from(runs, revisions, IS_PINNED_REVISION)


def candidates(tx: Tx, claimant: Claimant, route: str, limit: int, barred: Sequence[str] = ()) -> list[ClaimedRun]:
    """Lock the first ready runs of a route that this worker can take, in the order in which they are to start.

    Runs of the `barred` projects are left to others, unless they name this host.
    """
    params: dict[str, Any] = {
        "node": claimant.id,
        "only_task": claimant.only_task,
        "only_until": claimant.only_until,
        "route": route,
    }
    by_task = claimant.only_task is not None
    _, is_registered, host = route.split("/", 2)
    if barred and not host:
        params["barred"] = list(barred)
    if not is_registered:
        return _lock_ready(tx, limit, params, by_task=by_task)
    count = limit
    while True:  # until it has looked past the runs that other claims have locked
        ids = _first_registered(tx, count, params, by_task=by_task)
        found = _lock_ready(tx, limit, params, ids=ids) if ids else []
        if len(found) == limit or len(ids) < count:
            return found
        count *= 4


def _first_registered(tx: Tx, count: int, params: dict[str, Any], *, by_task: bool) -> list[int]:
    """Return the first ready runs of the tasks that a worker has registered, whatever waits for other programs."""

    def of_route() -> sa.Executable:
        is_own = sa.exists().where(registrations.c.node == Param("node"), registrations.c.task == runs.c.task)
        query = sa.select(runs.c.id, is_own).where(IS_READY, Param("route") == ROUTE)
        return indexed_by(query, runs, "runs_queue").order_by(*QUEUE_ORDER).limit(Param("most"))

    def of_each_task() -> sa.Executable:
        # The concatenation hides the route's own index from the planner.
        own = sa.select(runs.c.id).where(IS_READY, runs.c.registered, runs.c.task == registrations.c.task)
        own = own.where(Param("route") == ROUTE.concat(""), *(_of_only_task() if by_task else ()))
        own = indexed_by(own, runs, "runs_registered").order_by(runs.c.priority.desc(), runs.c.due_at, runs.c.id)
        found = runs.alias("found")
        is_among_first = InRows(found.c.id, own.limit(Param("most")).correlate(registrations))
        query = sa.select(found.c.id).join_from(registrations, found, is_among_first)
        query = query.where(registrations.c.node == Param("node"))
        return query.order_by(found.c.priority.desc(), found.c.due_at, found.c.task, found.c.id).limit(Param("most"))

    # Going task by task costs a query for each, so it is used only when other programs' runs are in front.
    first = tx.prepared(of_route, most=count, **params)
    if by_task or (len(first) == count and not all(is_own for _, is_own in first)):
        return [run_id for (run_id,) in tx.prepared(of_each_task, most=count, **params)]
    return [run_id for run_id, is_own in first if is_own]


def _of_only_task() -> tuple[sa.ColumnElement[bool], ...]:
    return runs.c.task == Param("only_task"), runs.c.id <= Param("only_until")


def _lock_ready(
    tx: Tx, limit: int, params: dict[str, Any], *, by_task: bool = False, ids: list[int] | None = None
) -> list[ClaimedRun]:
    """Lock the first ready runs of a route, or of those with these ids."""
    by_id, has_barred = ids is not None, "barred" in params

    def build() -> sa.Executable:
        other = runs.alias("other")
        siblings = sa.select(1).where(other.c.task == runs.c.task, other.c.id != runs.c.id, other.c.ended_at.is_(None))
        has_siblings = indexed_by(siblings, other, "runs_pending").exists()
        query = _select_claimed(1, (runs.c.serial & has_siblings) | is_paused(runs.c.task))
        if by_id:  # these conditions match no partial index, so the planner uses the id
            is_ready = (runs.c.state.concat("") == RunState.QUEUED) & runs.c.blocked_by.is_(None)
            query = query.where(InList(runs.c.id, "ids"), is_ready, Param("route") == ROUTE)
        else:
            query = query.where(IS_READY, Param("route") == ROUTE, *(_of_only_task() if by_task else ()))
            query = indexed_by(query, runs, "runs_queue")
        if has_barred:
            query = query.where(~InList(runs.c.project, "barred"))
        return query.order_by(*QUEUE_ORDER).limit(Param("most")).with_for_update(of=runs, skip_locked=True)

    return list(map(ClaimedRun._make, tx.prepared(build, now=tx.now, most=limit, ids=ids, **params)))


def mark_running(tx: Tx, now: Micros, worker: str, ids: Sequence[int], *, concurrent: bool = False) -> None:
    """Give locked candidates to a worker, each with a new attempt and fencing token."""

    def build() -> sa.Executable:
        change = sa.update(runs).where(InList(runs.c.id, "ids"))
        change = change.values(dict.fromkeys(("not_before", "reason", "message", "exit_code"), sa.null()))
        change = change.values(attempt=runs.c.attempt + 1, fencing_token=runs.c.fencing_token + 1)
        # On PostgreSQL, a run may have come due and been committed since this transaction read the time.
        has_just_come = (runs.c.due_at > NOW) & (runs.c.due_at - _LONGEST_CLAIM < NOW)
        started_at = sa.case((has_just_come, runs.c.due_at), else_=NOW)
        return change.values(
            state=RunState.RUNNING, worker=Param("worker"), started_at=started_at, concurrent=concurrent
        )

    if ids:
        tx.prepared(build, now=now, worker=worker, ids=list(ids))


def claimed(tx: Tx, ids: Collection[int]) -> list[ClaimedRun]:
    """Lock those of the runs that are running and that nobody else has locked, and return them as they were claimed."""
    query = _select_claimed(0, sa.false()).where(tx.among(runs.c.id, ids), IS_RUNNING)
    return tx.all(ClaimedRun, query.order_by(runs.c.id).with_for_update(of=runs, skip_locked=True))


def running_on(tx: Tx, worker: str) -> dict[tuple[int, int], StopRequest | None]:
    """Return the stop request of each run that a worker has, by the run's id and fencing token."""

    def build() -> sa.Executable:
        query = sa.select(runs.c.id, runs.c.fencing_token, runs.c.stop)
        return indexed_by(query, runs, "runs_running").where(runs.c.worker == Param("worker"), IS_RUNNING)

    return {(run_id, token): stop for run_id, token, stop in tx.prepared(build, worker=worker)}


def next_delayed(tx: Tx, now: Micros) -> Micros | None:
    """Return the next time at which a delayed run may start."""
    found: Micros | None = tx.prepared(lambda: sa.select(first_delay(runs.c.not_before > NOW)), now=now)[0][0]
    return found
