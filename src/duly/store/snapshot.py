"""Copying what decides the future into another store for a forecast, and reading what happened there."""

from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.model.runs.blockers import TIMED, Blocker
from duly.model.runs.state import RunState
from duly.store.batches import batch_insert
from duly.store.runs.come_due import has_come_due
from duly.store.sql import as_text, has_state, indexed_by, select_fields
from duly.store.tables.base import Encoded
from duly.store.tables.coordination import events, lock_holders, nodes, registrations, reservations
from duly.store.tables.definitions import definitions, links, revisions, tasks, timed_pauses
from duly.store.tables.runs import RunRecord, backfills, runs, task_status
from duly.store.tables.timetables import entries, periods, timetables
from duly.store.transaction import Tx
from duly.timing.instants import Micros

Snapshot = dict[sa.Table, list[tuple[Any, ...]]]

HISTORY = "history"
"""The reason of the ended runs that are there only for conditions to find."""

_IS_QUEUED = has_state(runs, RunState.QUEUED)


class Candidate(NamedTuple):
    name: str
    project: str
    required_locks: str | None
    untimed: bool = False
    rule: str | None = None
    anchor: Micros | None = None


def candidates(tx: Tx, until: Micros) -> list[Candidate]:
    """Return the tasks that the clock or an event may start by then."""
    query = select_fields(Candidate, tasks)
    by_event = query.where(tasks.c.untimed, tasks.c.kind == "event", tasks.c.paused_at.is_(None))
    resuming = query.where(tasks.c.pause_changes_at <= until, tasks.c.paused_until <= until)
    return [
        it for each in (query.where(tasks.c.next_due <= until), by_event, resuming) for it in tx.all(Candidate, each)
    ]


def running(tx: Tx) -> dict[int, str]:
    """Return the task of each running run, by the run's id."""
    query = sa.select(runs.c.id, runs.c.task).where(has_state(runs, RunState.RUNNING))
    return tx.pairs(indexed_by(query, runs, "runs_running"))


def queued_tasks(tx: Tx, until: Micros) -> list[str]:
    """Return the tasks that have a pending run which is due by then."""
    return tx.values(sa.select(runs.c.task.concat("")).where(has_come_due(until)).distinct())


def queued(tx: Tx, names: Collection[str], until: Micros, limit: int) -> dict[int, str]:
    """Like `running`, for queued runs that are due by then. Tasks take turns, so that one backlog crowds out none."""
    place = sa.func.row_number().over(partition_by=runs.c.task.concat(""), order_by=runs.c.id).label("place")
    query = sa.select(runs.c.id, runs.c.task, place).where(has_come_due(until), runs.c.state.concat("") == "queued")
    line = query.where(tx.among(runs.c.task.concat(""), names)).subquery()
    return tx.pairs(sa.select(line.c.id, line.c.task).order_by(line.c.place, line.c.id).limit(limit))


def business_dates(tx: Tx, run_ids: Collection[int], subscribers: Collection[str]) -> set[str]:
    """Return the dates of these runs, and of the events that wait for these tasks."""
    of_events = sa.select(events.c.business_date).where(tx.among(events.c.subscriber, subscribers))
    found = tx.values(sa.union(sa.select(runs.c.business_date).where(tx.among(runs.c.id, run_ids)), of_events))
    return set(filter(None, found))


def take(
    tx: Tx, names: Collection[str], run_ids: Collection[int], timetable_names: Collection[str], workers: Collection[str]
) -> Snapshot:
    """Read the rows that a forecast needs. Connections and channels stay behind, so that it can reach nobody."""
    is_task, is_run = tx.among(tasks.c.name, names), tx.among(runs.c.id, run_ids)
    is_timetable = tx.among(timetables.c.name, timetable_names)
    open_periods = sa.select(timetables.c.period_id).where(is_timetable)
    pinned = sa.union(
        sa.select(tasks.c.name, tasks.c.revision).where(is_task), sa.select(runs.c.task, runs.c.revision).where(is_run)
    )
    wanted: dict[sa.Table, sa.ColumnElement[bool]] = {
        definitions: definitions.c.kind.in_(["calendar", "lock", "project", "timetable"]),
        tasks: is_task,
        timed_pauses: tx.among(timed_pauses.c.task, names),
        revisions: sa.tuple_(revisions.c.task, revisions.c.number).in_(pinned),
        links: (links.c.owner_kind == "task") & tx.among(links.c.owner, names) & links.c.role.in_(["step", "follows"]),
        task_status: tx.among(task_status.c.task, names),
        backfills: tx.among(backfills.c.task, names),
        events: tx.among(events.c.subscriber, names),
        runs: is_run,
        lock_holders: lock_holders.c.run_id.is_(None) | tx.among(lock_holders.c.run_id, run_ids),
        reservations: tx.among(reservations.c.run_id, run_ids),
        timetables: is_timetable,
        periods: periods.c.id.in_(open_periods),
        entries: tx.among(entries.c.timetable, timetable_names)
        & has_state(entries, "waiting")
        & entries.c.period_id.in_(open_periods),
        nodes: tx.among(nodes.c.id, workers),
        registrations: tx.among(registrations.c.node, workers) & tx.among(registrations.c.task, names),
    }
    return {table: list(map(tuple, tx.execute(_as_stored(table).where(where)))) for table, where in wanted.items()}


def _as_stored(table: sa.Table) -> sa.Select[*tuple[Any, ...]]:
    return sa.select(*(as_text(column) if isinstance(column.type, Encoded) else column for column in table.c))


def load(tx: Tx, snapshot: Snapshot) -> None:
    """Fill an empty store with a snapshot. Its workers' leases never run out."""
    for table, rows in snapshot.items():
        tx.write_many(batch_insert(table, table.c.keys()), rows)
    tx.execute(sa.update(nodes).values(lease=2**60))
    tx.execute(sa.update(runs).where(runs.c.ended_at.is_not(None)).values(reason=HISTORY))
    # What blocks a run may have been left out, so the first claim checks each again.
    tx.execute(sa.update(runs).where(runs.c.blocked_by.not_in([*TIMED, Blocker.PING])).values(blocked_by=None))


def queued_after(tx: Tx, run_id: int) -> list[RunRecord]:
    return tx.all(RunRecord, sa.select(runs).where(runs.c.id > run_id, _IS_QUEUED))


def all_runs(tx: Tx) -> list[RunRecord]:
    order = (sa.func.coalesce(runs.c.started_at, runs.c.due_at), runs.c.due_at, runs.c.id)
    return tx.all(RunRecord, sa.select(runs).where(runs.c.reason.is_distinct_from(HISTORY)).order_by(*order))
