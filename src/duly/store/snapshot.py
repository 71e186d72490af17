"""Copying what decides the future into another store, and reading what happened there."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.store.tables import metadata
from duly.store.tables.runs import runs
from duly.store.transaction import Inserts, Row, Tx
from duly.timing.instants import Micros

Snapshot = dict[str, list[tuple[Any, ...]]]


class Candidate(NamedTuple):
    name: str
    project: str
    needs: str | None
    kind: str | None
    rule: str | None
    anchor: Micros | None


def candidates(tx: Tx, until: Micros) -> list[Candidate]:
    """The tasks that their own schedule may set off by then."""
    select = f"SELECT {', '.join(Candidate._fields)} FROM duly_tasks WHERE"
    timed = tx.query(f"{select} next_due IS NOT NULL AND next_due <= :until", until=until)
    by_event = tx.query(f"{select} kind IN ('event', 'at_startup') AND kind = 'event' AND paused_at IS NULL")
    return list(map(Candidate._make, timed + by_event))


def running(tx: Tx) -> list[tuple[int, str]]:
    return tx.query("SELECT id, task FROM duly_runs INDEXED BY duly_runs_running WHERE state = 'running'")


def queued_tasks(tx: Tx) -> list[str]:
    return [row[0] for row in tx.query("SELECT DISTINCT task FROM duly_runs WHERE ended_at IS NULL")]


def queued(tx: Tx, tasks: Collection[str], limit: int) -> list[int]:
    """Each task's oldest come first, so that one backlog crowds out no other task."""
    sql = """
        SELECT id FROM (
            SELECT id, row_number() OVER (PARTITION BY task ORDER BY id) AS place
            FROM duly_runs INDEXED BY duly_runs_pending WHERE task IN :tasks AND ended_at IS NULL AND state = 'queued'
        ) AS line ORDER BY place, id LIMIT :most
    """
    return [row[0] for row in tx.query(sql, tasks=list(tasks), most=limit)] if tasks else []


def take(
    tx: Tx, tasks: Collection[str], run_ids: Collection[int], timetables: Collection[str], nodes: Collection[str]
) -> Snapshot:
    """Connections and channels stay behind: a forecast reaches nobody."""
    periods = "(SELECT period_id FROM duly_timetables WHERE name IN :timetables)"
    wanted = {
        "definitions": "kind IN ('calendar', 'lock', 'project', 'timetable')",
        "tasks": "name IN :tasks",
        "revisions": """(task, number) IN (
            SELECT name, revision FROM duly_tasks WHERE name IN :tasks
            UNION SELECT task, revision FROM duly_runs WHERE id IN :runs)""",
        "links": "owner_kind = 'task' AND owner IN :tasks AND role = 'step'",
        "standings": "task IN :tasks",
        "backfills": "task IN :tasks",
        "events": "subscriber IN :tasks",
        "runs": "id IN :runs",
        "holds": "run_id IS NULL OR run_id IN :runs",
        "timetables": "name IN :timetables",
        "periods": f"id IN {periods}",
        "entries": f"timetable IN :timetables AND state = 'waiting' AND period_id IN {periods}",
        "nodes": "id IN :nodes",
        "registrations": "node IN :nodes AND task IN :tasks",
    }
    lists = {"tasks": list(tasks), "runs": list(run_ids), "timetables": list(timetables), "nodes": list(nodes)}
    return {
        name: tx.query(
            f"SELECT {', '.join(_table(name).c.keys())} FROM duly_{name} WHERE {where}",
            **{key: values for key, values in lists.items() if f":{key}" in where},
        )
        for name, where in wanted.items()
    }


def load(tx: Tx, snapshot: Snapshot) -> None:
    for name, rows in snapshot.items():
        tx.insert_many(Inserts(_table(name), _table(name).c.keys()), rows)
    tx.query("UPDATE duly_nodes SET lease = :forever", forever=2**60)


def _table(name: str) -> sa.Table:
    return metadata.tables[f"duly_{name}"]


def queued_after(tx: Tx, run_id: int) -> list[int]:
    return [row[0] for row in tx.query("SELECT id FROM duly_runs WHERE id > :id AND state = 'queued'", id=run_id)]


def all_runs(tx: Tx) -> Sequence[Row]:
    return tx.all(
        sa.select(runs).order_by(sa.func.coalesce(runs.c.started_at, runs.c.due_at), runs.c.due_at, runs.c.id)
    )


def tasks_of(tx: Tx, run_ids: Collection[int]) -> list[str]:
    return [row[0] for row in tx.query("SELECT DISTINCT task FROM duly_runs WHERE id IN :ids", ids=list(run_ids))]
