"""Looking for what has not happened: runs that do not start or end, and tasks that do not succeed."""

from collections.abc import Collection
from typing import NamedTuple

from duly.store.transaction import Tx
from duly.timing.instants import Micros


class PendingRun(NamedTuple):
    """A pending run with what its expectations need. JSON is still text."""

    id: int
    task: str
    project: str
    origin: str
    state: str
    attempt: int
    occurrence: Micros
    due_at: Micros
    started_at: Micros | None
    peak_memory: int | None
    stop: str | None
    extras: str | None
    pausable: bool
    paused_at: Micros | None
    resumed_at: Micros | None
    timezone: str
    work: str


class TaskHealth(NamedTuple):
    """A deployed task with how it has fared."""

    task: str
    project: str
    timezone: str
    changed_at: Micros
    paused_at: Micros | None
    paused_by: str | None
    resumed_at: Micros | None
    last_run_id: int | None
    last_state: str | None
    last_success_at: Micros | None
    failures: int
    work: str


class Backlog(NamedTuple):
    """Queued runs that need the same kind of worker."""

    category: str
    host: str | None
    registered_task: str | None
    project: str
    runs: int
    first_id: int
    due_at: Micros


_UNDERWAY = """
    SELECT r.id, r.task, r.project, r.origin, r.state, r.attempt, r.occurrence, r.due_at, r.started_at, r.peak_memory,
        r.stop, r.extras, r.pausable, t.paused_at, t.resumed_at, t.timezone, v.work
    FROM duly_runs r {hint} CROSS JOIN duly_tasks t CROSS JOIN duly_revisions v
    WHERE r.ended_at IS NULL AND t.name = r.task AND v.task = r.task AND v.number = r.revision
"""
_WAITING = """
    r.state = 'queued' AND (r.not_before IS NULL OR r.not_before <= :now) AND NOT (r.pausable AND EXISTS (
        SELECT 1 FROM duly_tasks t INDEXED BY duly_tasks_paused WHERE t.name = r.task AND t.paused_at IS NOT NULL))
"""


def watched_runs(tx: Tx) -> list[PendingRun]:
    sql = _UNDERWAY.format(hint="INDEXED BY duly_runs_pending") + " AND (t.watched OR r.extras LIKE :expect)"
    return list(map(PendingRun._make, tx.query(sql, expect='%"expect":%')))


def underway(tx: Tx, ids: Collection[int]) -> list[PendingRun]:
    """Those that are still pending, locked."""
    sql = _UNDERWAY.format(hint="") + " AND r.id IN :ids ORDER BY r.id FOR UPDATE OF r"
    return list(map(PendingRun._make, tx.query(sql, ids=list(ids))))


def watched_tasks(tx: Tx, expectation: str) -> list[str]:
    sql = """
        SELECT t.name FROM duly_tasks t INDEXED BY duly_tasks_watched CROSS JOIN duly_revisions v
        WHERE watched AND t.paused_at IS NULL AND v.task = t.name AND v.number = t.revision AND v.work LIKE :key
    """
    return [row[0] for row in tx.query(sql, key=f'%"{expectation}":%')]


def records(tx: Tx, names: Collection[str]) -> dict[str, TaskHealth]:
    sql = """
        SELECT t.name, t.project, t.timezone, t.changed_at, t.paused_at, t.paused_by, t.resumed_at,
            s.last_run_id, s.last_state, s.last_success_at, s.failures, v.work
        FROM duly_tasks t CROSS JOIN duly_standings s CROSS JOIN duly_revisions v
        WHERE t.name IN :names AND s.task = t.name AND v.task = t.name AND v.number = t.revision
    """
    return {row[0]: TaskHealth._make(row) for row in tx.query(sql, names=list(names))}


def active_timetables(tx: Tx) -> dict[str, Micros]:
    """When each was started or last resumed. Leaves out the suspended ones."""
    sql = """
        SELECT t.name, coalesce((SELECT p.opened_at FROM duly_periods p WHERE p.id = t.first_period_id), 0), coalesce((
            SELECT max(a.at) FROM duly_audit a WHERE a.name = t.name AND a.kind = 'timetable' AND a.action = 'resume'
        ), 0)
        FROM duly_timetables t WHERE t.period_id IS NOT NULL AND t.suspended_at IS NULL
    """
    return {row[0]: max(row[1:]) for row in tx.query(sql)}


def recent_durations(tx: Tx, task: str, among_last: int) -> list[Micros]:
    """Of the successes, newest first."""
    sql = """
        SELECT ended_at - started_at, state, origin FROM duly_runs INDEXED BY duly_runs_occurrence
        WHERE task = :task ORDER BY occurrence DESC LIMIT :most
    """
    rows = tx.query(sql, task=task, most=among_last)
    return [took for took, state, origin in rows if state == "succeeded" and origin != "backfill"]


class Ending(NamedTuple):
    task: str
    project: str
    source: str | None
    state: str
    reason: str | None
    message: str | None
    occurrences: int
    origin: str
    extras: str | None
    work: str


def endings(tx: Tx, ids: Collection[int]) -> dict[int, Ending]:
    sql = """
        SELECT r.id, r.task, r.project, r.source, r.state, r.reason, r.message, r.count, r.origin, r.extras,
            coalesce((SELECT v.work FROM duly_revisions v WHERE v.task = r.task AND v.number = r.revision), '{}')
        FROM duly_runs r WHERE r.id IN :ids
    """
    return {row[0]: Ending._make(row[1:]) for row in tx.query(sql, ids=list(ids))}


def backlogs(tx: Tx, now: Micros) -> list[Backlog]:
    """Work that a pause holds, or that is not due yet, waits for no worker."""
    sql = f"""
        SELECT r.category, r.host, CASE WHEN r.registered THEN r.task END, r.project, count(*), min(r.id), min(r.due_at)
        FROM duly_runs r INDEXED BY duly_runs_queue WHERE {_WAITING} GROUP BY 1, 2, 3, 4
    """
    return list(map(Backlog._make, tx.query(sql, now=now)))


def waiting_work(tx: Tx, now: Micros, category: str, host: str | None, task: str | None) -> list[str]:
    """The distinct definitions behind a backlog."""
    terms = ("AND r.host = :host " if host else "") + ("AND r.task = :task" if task else "")
    given = {name: value for name, value in (("host", host), ("task", task)) if value}
    sql = f"""
        SELECT DISTINCT v.work FROM duly_runs r INDEXED BY duly_runs_queue CROSS JOIN duly_revisions v
        WHERE {_WAITING} AND v.task = r.task AND v.number = r.revision AND r.category = :category {terms}
    """
    return [row[0] for row in tx.query(sql, now=now, category=category, **given)]
