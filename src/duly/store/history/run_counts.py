"""About how many ended runs each task has. The count follows the runs by when they ended, whatever ended them."""

from collections.abc import Sequence

import sqlalchemy as sa

from duly.store import meta
from duly.store.tables.runs import runs
from duly.store.tables.trends import tallies
from duly.store.transaction import Inserts, Tx
from duly.timing.instants import Micros

_MARK = "tallied_until"
_ADD = Inserts(tallies, ("task", "held"), "ON CONFLICT (task) DO UPDATE SET held = duly_tallies.held + excluded.held")


def counted_until(tx: Tx) -> Micros:
    until = int(meta.read(tx, _MARK) or 0)
    return until if until <= tx.now else 0  # the clock was set back; counting twice only causes a recount


def next_stop(tx: Tx, until: Micros, limit: int) -> Micros | None:
    """When the last of the next `limit` uncounted runs ended. None if there are none."""
    uncounted = sa.select(runs.c.ended_at).where(runs.c.ended_at > counted_until(tx), runs.c.ended_at <= until)
    batch = uncounted.order_by(runs.c.ended_at).limit(limit).subquery()
    stop: Micros | None = tx.value(sa.select(sa.func.max(batch.c.ended_at)))
    return stop


def count_until(tx: Tx, stop: Micros) -> None:
    tx.lock("tallies")
    if (since := counted_until(tx)) < stop:
        sql = """
            SELECT task || '', count(*) FROM duly_runs INDEXED BY duly_runs_ended
            WHERE ended_at > :since AND ended_at <= :stop GROUP BY 1
        """
        tx.insert_many(_ADD, tx.query(sql, since=since, stop=stop))
        meta.write(tx, _MARK, str(stop))


def above(tx: Tx, most: int, limit: int) -> list[tuple[str, int]]:
    """As (task, held), the fullest first."""
    sql = "SELECT task, held FROM duly_tallies WHERE held > :most ORDER BY held DESC LIMIT :tasks"
    return tx.query(sql, most=min(most, 2**62), tasks=limit)


def correct(tx: Tx, rows: Sequence[tuple[str, int, int]]) -> None:
    """Each row is (task, what its tally was, what it should be). One that has moved on meanwhile is left."""
    tx.lock("tallies")
    unmoved = sa.and_(tallies.c.task == sa.bindparam("name"), tallies.c.held == sa.bindparam("was"))
    change = sa.update(tallies).where(unmoved).values(held=sa.bindparam("found"))
    tx.execute(change, [{"name": task, "was": was, "found": found} for task, was, found in rows])
