"""Finding ended runs, and removing them with all that they have left behind."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from duly.model.history.retention import FAILURES, TIMETABLE_RUNS_STAY
from duly.store.tables.runs import attempts, notes, parts, runs
from duly.store.transaction import Tx
from duly.timing.instants import Micros

Key = tuple[Micros, int]

_MOST_ROWS = 5000
_REMOVABLE = """
    (r.origin <> 'timetable' OR r.ended_at < :timetables_before)
    AND NOT EXISTS (SELECT 1 FROM duly_standings s WHERE s.task = r.task AND s.last_run_id = r.id)
"""


class PastRun(NamedTuple):
    occurrence: Micros
    id: int
    project: str
    state: str
    ended_at: Micros | None
    removable: bool


def runs_of(tx: Tx, now: Micros, task: str, before: Key | None, limit: int) -> list[PastRun]:
    """Newest first, pending ones too."""
    at, run_id = before or (2**62, 0)
    sql = f"""
        SELECT r.occurrence, r.id, r.project, r.state, r.ended_at, {_REMOVABLE}
        FROM duly_runs r INDEXED BY duly_runs_occurrence
        WHERE r.task = :task AND r.occurrence <= :at AND (r.occurrence < :at OR r.id < :id)
        ORDER BY r.occurrence DESC, r.id DESC LIMIT :most
    """
    rows = tx.query(sql, task=task, at=at, id=run_id, most=limit, timetables_before=now - TIMETABLE_RUNS_STAY)
    return list(map(PastRun._make, rows))


def next_task(tx: Tx, after: str) -> str | None:
    """Of those that have runs, whether or not they still exist."""
    task: str | None = tx.query("SELECT min(task) FROM duly_runs WHERE task > :after", after=after)[0][0]
    return task


def ended_between(tx: Tx, now: Micros, after: Key, until: Micros, limit: int, *, failures_too: bool) -> list[Key]:
    """The removable ones, as (ended_at, id), oldest first."""
    sql = f"""
        SELECT r.ended_at, r.id FROM duly_runs r INDEXED BY duly_runs_ended
        WHERE r.ended_at BETWEEN :at AND :until AND (r.ended_at > :at OR r.id > :id)
            AND {_REMOVABLE} {"" if failures_too else "AND r.state NOT IN :failures"}
        ORDER BY r.ended_at, r.id LIMIT :most
    """
    rules = {"timetables_before": now - TIMETABLE_RUNS_STAY, "failures": list(FAILURES)}
    return tx.query(sql, at=after[0], id=after[1], until=until, most=limit, **rules)


def remove(tx: Tx, now: Micros, ids: Collection[int], ended_by: Micros) -> tuple[int, list[int]]:
    """As many as a short transaction allows. Returns how many have gone, and those that need another call.

    One that has been retried since it was chosen stays.
    """
    sql = f"""
        SELECT r.id FROM duly_runs r WHERE r.id IN :ids AND r.ended_at + 0 <= :ended_by AND {_REMOVABLE}
        ORDER BY r.id FOR UPDATE OF r SKIP LOCKED
    """
    found = tx.query(sql, ids=list(ids), ended_by=ended_by, timetables_before=now - TIMETABLE_RUNS_STAY)
    doomed = [row[0] for row in found]
    going = _with_few_parts(tx, doomed)
    lines = [row[0] for row in tx.query(f"SELECT id FROM duly_logs WHERE run_id IN :ids LIMIT {_MOST_ROWS}", ids=going)]
    if lines:
        tx.query("DELETE FROM duly_logs WHERE id IN :ids", ids=lines)
    if len(lines) == _MOST_ROWS:
        return 0, doomed
    for column in (parts.c.run_id, notes.c.run_id, attempts.c.run_id, runs.c.id):
        tx.execute(sa.delete(column.table).where(tx.among(column, going)))
    return len(going), doomed[len(going) :]


def _with_few_parts(tx: Tx, ids: Sequence[int]) -> list[int]:
    """A run's parts go all at once, since a retry that found some missing would repeat their work."""
    query = sa.select(parts.c.run_id).where(tx.among(parts.c.run_id, ids)).order_by(parts.c.run_id)
    last = tx.value(query.limit(1).offset(_MOST_ROWS))
    return [each for each in ids if last is None or each <= last]
