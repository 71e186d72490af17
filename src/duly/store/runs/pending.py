"""What `overlap` and `max_queued` ask about a task's pending runs. No query here reads a whole backlog.

A backfill works beside the schedule, and is left out.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.store.runs.queue import IS_QUEUED
from duly.store.sql import InList, Param, has_state, indexed_by, list_items
from duly.store.tables.runs import FOR_LATER, LINE, RunRecord, runs
from duly.store.transaction import Tx

_IS_PENDING = runs.c.ended_at.is_(None)
_IS_LIVE = runs.c.origin != "backfill"


class Placed(NamedTuple):
    """A task's queued runs that need the same kind of worker."""

    task: str
    revision: int
    project: str
    category: str
    host: str | None
    registered: bool
    total: int
    first_id: int

    @property
    def route(self) -> tuple[str, str | None, str | None]:
        """The category, the host, and the task if a program must declare it."""
        return self.category, self.host, self.task if self.registered else None


def placements(tx: Tx, names: Collection[str]) -> list[Placed]:
    """Group these tasks' queued runs. Unlike the rest, this reads their backlogs."""
    group = runs.c[Placed._fields[:-2]]
    query = sa.select(*group, sa.func.count(), sa.func.min(runs.c.id)).where(tx.among(runs.c.task, names), _IS_PENDING)
    query = indexed_by(query.where(runs.c.state.concat("") == "queued"), runs, "runs_pending").group_by(*group)
    return sorted(tx.all(Placed, query), key=lambda each: each.first_id) if names else []


def count_waiting(tx: Tx, names: Collection[str], up_to: int) -> dict[str, int]:
    """Count each task's runs that have never started, without those for later, and stop at `up_to`."""

    def build() -> sa.Executable:
        wanted = list_items("names")
        own = sa.select(runs.c.id).where(runs.c.task == wanted.c.value, _IS_PENDING, runs.c.fencing_token == 0)
        own = own.where(_IS_LIVE, LINE > FOR_LATER)
        first = indexed_by(own, runs, "runs_pending").limit(Param("most")).correlate(wanted).subquery()
        return sa.select(wanted.c.value, sa.select(sa.func.count()).select_from(first).scalar_subquery())

    return dict(map(tuple, tx.prepared(build, names=list(names), most=up_to))) if names else {}


def started(tx: Tx, names: Collection[str], *, backfills: bool = False) -> dict[str, list[int]]:
    """Return the ids of each task's runs that are running, or are queued again after an attempt."""

    def build() -> sa.Executable:
        # The concatenation hides the task's own index, which holds its backlog too, from the planner.
        query = sa.select(runs.c.task, runs.c.id).where(InList(runs.c.task.concat(""), "names"))
        query = query if backfills else query.where(_IS_LIVE)
        running = indexed_by(query.where(has_state(runs, "running")), runs, "runs_running")
        again = query.where(IS_QUEUED, runs.c.fencing_token > sa.literal_column("0"))
        return sa.select(sa.union_all(running, indexed_by(again, runs, "runs_requeued")).subquery())

    return _by_task(tx.prepared(build, names=list(names)) if names else ())


def running(tx: Tx, names: Collection[str]) -> dict[str, list[int]]:
    """Return the ids of each task's running runs, in the order in which they started."""

    def build() -> sa.Executable:
        query = sa.select(runs.c.task, runs.c.id).where(InList(runs.c.task.concat(""), "names"), _IS_LIVE)
        query = indexed_by(query.where(has_state(runs, "running")), runs, "runs_running")
        return query.order_by(runs.c.started_at, runs.c.id)

    return _by_task(tx.prepared(build, names=list(names)) if names else ())


def _by_task(rows: Iterable[Sequence[Any]]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = defaultdict(list)
    for task, run_id in rows:
        found[task].append(run_id)
    return found


def lock_queued(tx: Tx, names: Collection[str], limit: int) -> list[RunRecord]:
    """Lock and return some of these tasks' queued runs."""
    own = sa.select(runs.c.id).where(tx.among(runs.c.task, names), _IS_PENDING, runs.c.state.concat("") == "queued")
    ids = tx.values(indexed_by(own, runs, "runs_pending").limit(limit))
    return [run for run in tx.all(RunRecord, _select(tx, ids).with_for_update()) if run.state == "queued"]


def try_lock(tx: Tx, ids: Collection[int]) -> dict[int, RunRecord]:
    """Lock those of the runs that nobody else has."""
    found = tx.all(RunRecord, _select(tx, ids).with_for_update(skip_locked=True)) if ids else ()
    return {run.id: run for run in found}


def _select(tx: Tx, ids: Collection[int]) -> sa.Select[*tuple[Any, ...]]:
    return sa.select(runs).where(tx.among(runs.c.id, ids)).order_by(runs.c.id)
