"""The tasks' rows: where their runs go, and where their schedules stand."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.store.tables.definitions import tasks
from duly.store.transaction import Inserts, Row, Tx, Updates
from duly.timing.instants import Micros


class RunTemplate(NamedTuple):
    """What a new run copies from its task."""

    task: str
    revision: int
    project: str
    category: str
    host: str | None
    priority: int
    registered: bool
    in_line: bool
    needs: str | None


class Due(NamedTuple):
    route: RunTemplate
    rule: str
    anchor: Micros
    epoch: Micros
    cursor: Micros


class ScheduleCursor(NamedTuple):
    """Where a schedule stands."""

    anchor: Micros | None = None
    epoch: Micros | None = None
    cursor: Micros | None = None
    next_due: Micros | None = None
    next_run: Micros | None = None
    ends_at: Micros | None = None


class TaskColumns(NamedTuple):
    """What a task's row copies from its revision."""

    project: str
    category: str
    host: str | None
    priority: int
    registered: bool
    in_line: bool
    needs: str | None
    windowed: bool
    watched: bool
    pipeline: str
    timezone: str
    kind: str | None
    rule: str | None
    sentence: str | None


class RevisionPointers(NamedTuple):
    """Which revisions are in force, and who wrote them."""

    name: str
    revision: int | None
    draft: int | None
    written_by: str
    zone_implied: bool
    changed_at: Micros


_DUE = f"SELECT name, {', '.join(RunTemplate._fields[1:])}, rule, anchor, epoch, cursor FROM duly_tasks"
_ROUTE_LENGTH = len(RunTemplate._fields)
_SAVED = (*RevisionPointers._fields, *TaskColumns._fields, *ScheduleCursor._fields)
_ADD = Inserts(tasks, (*_SAVED, "created_at"))
_CHANGE = Updates(tasks, _SAVED[:1], _SAVED[1:])
_ADVANCE = Updates(tasks, ("name",), ("cursor", "next_due", "next_run"))
_REPLAN = Updates(tasks, ("name",), ScheduleCursor._fields)


def run_template(row: Row) -> RunTemplate:
    return RunTemplate(row.name, *(getattr(row, name) for name in RunTemplate._fields[1:]))


def schedule_cursor(row: Row) -> ScheduleCursor:
    return ScheduleCursor(row.anchor, row.epoch, row.cursor, row.next_due, row.next_run, row.ends_at)


def get(tx: Tx, name: str) -> Row | None:
    return tx.first(sa.select(tasks).where(tasks.c.name == name))


def named(tx: Tx, names: Collection[str], *, lock: bool = False) -> dict[str, Row]:
    query = sa.select(tasks).where(tx.among(tasks.c.name, names)).order_by(tasks.c.name)
    return {row.name: row for row in tx.all(query.with_for_update() if lock else query)} if names else {}


def take_free(tx: Tx, names: Collection[str]) -> dict[str, Row]:
    """Lock those that nobody else has. Waiting for the rest, with rows in hand, could deadlock with an apply."""
    query = sa.select(tasks).where(tx.among(tasks.c.name, names)).with_for_update(skip_locked=True)
    return {row.name: row for row in tx.all(query)}


def names(tx: Tx, *, projects: Collection[str] | None = None, written_by: Collection[str] | None = None) -> list[str]:
    query = sa.select(tasks.c.name).order_by(tasks.c.name)
    if projects is not None:
        query = query.where(tx.among(tasks.c.project, projects))
    if written_by is not None:
        query = query.where(tx.among(tasks.c.written_by, written_by))
    return tx.values(query)


def projects_and_categories(tx: Tx, projects: Collection[str] | None) -> Sequence[Row]:
    query = sa.select(tasks.c.project, tasks.c.category).distinct()
    return tx.all(query if projects is None else query.where(tx.among(tasks.c.project, projects)))


def untimed(tx: Tx) -> Sequence[Row]:
    """Those that wait for an event or a boot, and are not paused."""
    return tx.all(sa.select(tasks).where(sa.text("kind IN ('event', 'at_startup')"), tasks.c.paused_at.is_(None)))


def scheduled_names(tx: Tx, *, cursor_after: Micros | None = None) -> list[str]:
    query = sa.select(tasks.c.name).where(tasks.c.rule.is_not(None))
    return tx.values(query if cursor_after is None else query.where(tasks.c.cursor > cursor_after))


def take_due(tx: Tx, now: Micros, limit: int) -> list[Due]:
    """In the order in which they are to run, so that tasks due together keep it across batches."""
    sql = f"{_DUE} WHERE next_due <= :now ORDER BY next_due, priority DESC, name LIMIT :most FOR UPDATE SKIP LOCKED"
    return _dues(tx.query(sql, now=now, most=limit))


def take_due_among(tx: Tx, now: Micros, names: Collection[str]) -> list[Due]:
    sql = f"{_DUE} WHERE name IN :names AND next_due <= :now ORDER BY name FOR UPDATE"
    return _dues(tx.query(sql, now=now, names=list(names)))


def _dues(rows: list[tuple[Any, ...]]) -> list[Due]:
    return [Due(RunTemplate._make(row[:_ROUTE_LENGTH]), *row[_ROUTE_LENGTH:]) for row in rows]


def earliest_due(tx: Tx) -> Micros | None:
    found: Micros | None = tx.query("SELECT min(next_due) FROM duly_tasks WHERE next_due IS NOT NULL")[0][0]
    return found


def advance(tx: Tx, rows: Sequence[tuple[str, Micros, Micros | None, Micros | None]]) -> None:
    """Each row is (name, cursor, next_due, next_run)."""
    tx.update_many(_ADVANCE, rows)


def set_plans(tx: Tx, plans: Sequence[tuple[str, ScheduleCursor]]) -> None:
    tx.update_many(_REPLAN, [(name, *plan) for name, plan in plans])


def add(tx: Tx, rows: Sequence[tuple[RevisionPointers, TaskColumns, ScheduleCursor]]) -> None:
    tx.insert_many(_ADD, [(*head, *face, *plan, head.changed_at) for head, face, plan in rows])


def change(tx: Tx, rows: Sequence[tuple[RevisionPointers, TaskColumns, ScheduleCursor]]) -> None:
    tx.update_many(_CHANGE, [(*head, *face, *plan) for head, face, plan in rows])


def update(tx: Tx, names: Collection[str], **values: Any) -> None:
    if names:
        tx.execute(sa.update(tasks).where(tx.among(tasks.c.name, names)).values(values))


def delete(tx: Tx, names: Collection[str]) -> None:
    tx.execute(sa.delete(tasks).where(tx.among(tasks.c.name, names)))


def registered_names(tx: Tx) -> list[str]:
    return tx.values(sa.select(tasks.c.name).where(tasks.c.registered).order_by(tasks.c.name))
