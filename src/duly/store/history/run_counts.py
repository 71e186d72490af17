"""About how many ended runs each task has. The count follows the runs by when they ended, whatever ended them."""

from collections.abc import Sequence

import sqlalchemy as sa

from duly.store import meta
from duly.store.batches import batch_insert
from duly.store.sql import indexed_by
from duly.store.tables.definitions import HAS_LIMITS, tasks
from duly.store.tables.runs import runs
from duly.store.tables.trends import run_counts
from duly.store.transaction import Tx
from duly.timing.instants import Micros

_COUNTED_UNTIL = "tallied_until"
_ADD = batch_insert(run_counts, ("task", "runs"), "(task) DO UPDATE SET runs = duly_run_counts.runs + excluded.runs")


def counted_until(tx: Tx) -> Micros:
    until = int(meta.read(tx, _COUNTED_UNTIL) or 0)
    return until if until <= tx.now else 0  # the clock was set back; counting twice only causes a recount


def next_stop(tx: Tx, until: Micros, limit: int) -> Micros | None:
    """Return when the last of the next `limit` uncounted runs ended, or None if there are none."""
    uncounted = sa.select(runs.c.ended_at).where(runs.c.ended_at > counted_until(tx), runs.c.ended_at <= until)
    batch = uncounted.order_by(runs.c.ended_at).limit(limit).subquery()
    return tx.integer(sa.select(sa.func.max(batch.c.ended_at)))


def count_until(tx: Tx, stop: Micros) -> None:
    tx.lock("run_counts")
    if (since := counted_until(tx)) < stop:
        task = runs.c.task.concat(sa.literal_column("''"))  # or the planner walks all runs by task to spare a sort
        query = sa.select(task, sa.func.count()).where(runs.c.ended_at > since, runs.c.ended_at <= stop)
        tx.write_many(_ADD, list(tx.pairs(indexed_by(query, runs, "runs_ended").group_by(task)).items()))
        meta.write(tx, _COUNTED_UNTIL, str(stop))


def crowded(tx: Tx, keep: int, limit: int) -> dict[str, int]:
    """Return the counts of the tasks that have more than `keep` runs, or than their own limit, the largest first.

    Pruning reads all of a task's runs, so it waits until there are a tenth too many.
    """
    own = sa.select(tasks.c.keep_runs).where(tasks.c.name == run_counts.c.task, HAS_LIMITS)
    own = indexed_by(own, tasks, "tasks_limited")
    most = sa.func.coalesce(own.scalar_subquery(), sa.literal(min(keep, 2**56), sa.BigInteger))
    query = sa.select(run_counts).where(run_counts.c.runs * 10 > most * 11)
    return tx.pairs(query.order_by(run_counts.c.runs.desc()).limit(limit))


def correct(tx: Tx, rows: Sequence[tuple[str, int, int]]) -> None:
    """Replace counts that have not moved on meanwhile. Each row is (task, what its count was, what it should be)."""
    tx.lock("run_counts")
    unmoved = sa.and_(run_counts.c.task == sa.bindparam("name"), run_counts.c.runs == sa.bindparam("was"))
    change = sa.update(run_counts).where(unmoved).values(runs=sa.bindparam("found"))
    tx.execute(change, [{"name": task, "was": was, "found": found} for task, was, found in rows])
