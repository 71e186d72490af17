"""Writing new runs, and the records of occurrences that get none."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from duly.store.tables.runs import runs
from duly.store.tasks import Route
from duly.store.transaction import Inserts, Row, Tx
from duly.timing.instants import Micros


class Occasion(NamedTuple):
    """Why and for when a run exists. The store refuses a second run with the same source and occurrence."""

    origin: str
    source: str | None
    occurrence: Micros
    due_at: Micros
    nominal_at: Micros
    pausable: bool = True


class Particulars(NamedTuple):
    """What few runs have. `params` and `extras` are JSON text."""

    state: str = "queued"
    reason: str | None = None
    message: str | None = None
    occurrences: int = 1
    last_due_at: Micros | None = None
    not_before: Micros | None = None
    ended_at: Micros | None = None
    params: str | None = None
    extras: str | None = None


class Pending(NamedTuple):
    started: int = 0
    waiting: int = 0


_PLAIN = (*Route._fields, *Occasion._fields, "state")
_FULL = (
    *Route._fields,
    *Occasion._fields,
    *("count" if name == "occurrences" else name for name in Particulars._fields),
)
_ADD_PLAIN = Inserts(runs, _PLAIN, "ON CONFLICT DO NOTHING")
_ADD_ONE = (
    f"INSERT INTO duly_runs ({', '.join(_FULL)}) VALUES ({', '.join(f':{name}' for name in _FULL)}) "
    "ON CONFLICT DO NOTHING RETURNING id"
)


def add_plain(tx: Tx, rows: Sequence[tuple[Route, Occasion]]) -> None:
    tx.insert_many(_ADD_PLAIN, [(*route, *occasion, "queued") for route, occasion in rows])


def add(tx: Tx, route: Route, occasion: Occasion, particulars: Particulars) -> int | None:
    """The new run's id, or None if the occurrence has one already."""
    values = dict(zip(_FULL, (*route, *occasion, *particulars), strict=True))
    found = tx.query(_ADD_ONE, **values)
    return found[0][0] if found else None


def pending(tx: Tx, tasks: Collection[str]) -> dict[str, Pending]:
    """For those tasks that have any. A backfill works beside the schedule, so it is not counted."""
    sql = """
        SELECT task, sum(CASE WHEN claims > 0 THEN 1 ELSE 0 END), count(*) FROM duly_runs INDEXED BY duly_runs_pending
        WHERE task IN :tasks AND ended_at IS NULL AND origin <> 'backfill' GROUP BY task
    """
    return {task: Pending(started, total - started) for task, started, total in tx.query(sql, tasks=list(tasks))}


def latest_until(tx: Tx, task: str, until: Micros) -> Row | None:
    query = sa.select(runs).where(runs.c.task == task, runs.c.occurrence <= until)
    return tx.first(query.order_by(runs.c.occurrence.desc(), runs.c.id.desc()).limit(1))


def extend_record(tx: Tx, now: Micros, run_id: int, more: int, last_due_at: Micros) -> bool:
    """False if the record has just been pruned or retried."""
    change = sa.update(runs).where(runs.c.id == run_id, runs.c.state == "skipped")
    return tx.execute(change.values(count=runs.c["count"] + more, last_due_at=last_due_at, ended_at=now)).rowcount > 0
