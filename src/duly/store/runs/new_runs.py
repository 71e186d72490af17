"""Writing new runs, and the records of occurrences that get none."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from duly.store.definitions.tasks import RunTemplate
from duly.store.tables.runs import runs
from duly.store.transaction import Inserts, Tx, Updates
from duly.timing.instants import Micros


class RunTrigger(NamedTuple):
    """Why and for when a run exists. The store refuses a second run with the same source and occurrence."""

    origin: str
    source: str | None
    occurrence: Micros
    due_at: Micros
    nominal_at: Micros
    pausable: bool = True


class OptionalRunFields(NamedTuple):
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


class Skip(NamedTuple):
    id: int
    occurrence: Micros
    origin: str
    reason: str
    message: str


_PLAIN = (*RunTemplate._fields, *RunTrigger._fields, "state")
_FULL = (
    *RunTemplate._fields,
    *RunTrigger._fields,
    *("count" if name == "occurrences" else name for name in OptionalRunFields._fields),
)
_ADD_PLAIN = Inserts(runs, _PLAIN, "ON CONFLICT DO NOTHING")
_ADD_FULL = Inserts(runs, _FULL, "ON CONFLICT DO NOTHING")
_EXTEND = Updates(runs, ("id",), ("count", "last_due_at", "ended_at"), {"count": "count + :count"})
_ADD_ONE = (
    f"INSERT INTO duly_runs ({', '.join(_FULL)}) VALUES ({', '.join(f':{name}' for name in _FULL)}) "
    "ON CONFLICT DO NOTHING RETURNING id"
)


def add_plain(tx: Tx, rows: Sequence[tuple[RunTemplate, RunTrigger]]) -> None:
    tx.insert_many(_ADD_PLAIN, [(*route, *occasion, "queued") for route, occasion in rows])


def add(tx: Tx, route: RunTemplate, occasion: RunTrigger, particulars: OptionalRunFields) -> int | None:
    """The new run's id, or None if the occurrence has one already."""
    values = dict(zip(_FULL, (*route, *occasion, *particulars), strict=True))
    found = tx.query(_ADD_ONE, **values)
    return found[0][0] if found else None


def add_many(tx: Tx, rows: Sequence[tuple[RunTemplate, RunTrigger, OptionalRunFields]]) -> None:
    tx.insert_many(_ADD_FULL, [(*route, *occasion, *particulars) for route, occasion, particulars in rows])


def pending(tx: Tx, tasks: Collection[str]) -> dict[str, Pending]:
    """For those tasks that have any. A backfill works beside the schedule, so it is not counted."""
    sql = """
        SELECT task, sum(CASE WHEN claims > 0 THEN 1 ELSE 0 END), count(*) FROM duly_runs INDEXED BY duly_runs_pending
        WHERE task IN :tasks AND ended_at IS NULL AND origin <> 'backfill' GROUP BY task
    """
    return {task: Pending(started, total - started) for task, started, total in tx.query(sql, tasks=list(tasks))}


def latest_skips(tx: Tx, tasks: Collection[str]) -> dict[str, Skip]:
    """For those tasks whose newest row is a skip. Locked, so that it is not pruned or retried meanwhile."""
    sql = """
        SELECT r.task, r.id, r.occurrence, r.origin, r.reason, r.message FROM duly_tasks t CROSS JOIN duly_runs r
        WHERE t.name IN :tasks AND r.state || '' = 'skipped' AND r.id = (
            SELECT n.id FROM duly_runs n WHERE n.task = t.name ORDER BY n.occurrence DESC, n.source DESC LIMIT 1)
        FOR UPDATE OF r
    """
    return {row[0]: Skip._make(row[1:]) for row in tx.query(sql, tasks=list(tasks))} if tasks else {}


def extend_records(tx: Tx, rows: Sequence[tuple[int, int, Micros, Micros]]) -> None:
    """Each row is (id, further occurrences, last_due_at, ended_at)."""
    tx.update_many(_EXTEND, rows)


def missed_at(tx: Tx, now: Micros, tasks: Collection[str]) -> list[int]:
    sql = """
        SELECT id FROM duly_runs INDEXED BY duly_runs_ended WHERE ended_at = :now AND state = 'missed'
        AND task IN :tasks
    """
    return [row[0] for row in tx.query(sql, now=now, tasks=list(tasks))] if tasks else []
