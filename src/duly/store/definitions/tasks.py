"""Reading and writing the tasks' rows."""

import json
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.model.permissions import EVERYTHING, Visibility
from duly.store.batches import batch_insert, batch_update
from duly.store.sql import NOW, InList, Param, indexed_by, select_fields
from duly.store.tables.definitions import HAS_LIMITS, TaskRecord, tasks
from duly.store.transaction import Tx
from duly.store.visibility import is_visible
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
    serial: bool
    required_locks: str | None
    timezone: str
    """That of its schedule, if it has one. It decides the business date, and is not a column of a run."""

    @property
    def columns(self) -> tuple[Any, ...]:
        return self[:-1]


TEMPLATE_COLUMNS = RunTemplate._fields[:-1]


class DueSchedule(NamedTuple):
    template: RunTemplate
    rule: str
    anchor: Micros
    epoch: Micros
    cursor: Micros
    next_due: Micros
    paused_at: Micros | None
    pause_changes_at: Micros | None

    def paused_after(self, now: Micros) -> Micros | None:
        """Return the last instant to fire if the task is paused, also by a timed pause that its row does not show."""
        if self.paused_at is None and self.pause_changes_at is not None and self.pause_changes_at <= now:
            return self.pause_changes_at - 1
        return self.paused_at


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
    serial: bool
    required_locks: str | None
    windowed: bool
    names_channels: bool
    pipeline: str
    timezone: str
    watched: bool = False
    expects_success: bool = False
    kind: str | None = None
    untimed: bool = False
    rule: str | None = None
    schedule_description: str | None = None
    report_within: Micros | None = None
    concurrency: int | None = None
    keep_runs: int | None = None
    keep_runs_for: Micros | None = None


class RevisionPointers(NamedTuple):
    """A task's deployed revision and draft, and who wrote them."""

    name: str
    revision: int | None
    draft: int | None
    written_by: str
    zone_implied: bool
    changed_at: Micros


TaskRow = tuple[RevisionPointers, TaskColumns, ScheduleCursor]

_SAVED = (*RevisionPointers._fields, *TaskColumns._fields, *ScheduleCursor._fields)
_ADD = batch_insert(tasks, (*_SAVED, "created_at"))
_CHANGE = batch_update(tasks, _SAVED)
_ADVANCE = batch_update(tasks, ("name", "cursor", "next_due", "next_run"))
_SET_CURSOR = batch_update(tasks, ("name", *ScheduleCursor._fields))


def template_of(name: str, revision: int, it: TaskRecord | TaskColumns) -> RunTemplate:
    copied = (it.project, it.category, it.host, it.priority, it.registered, it.serial, it.required_locks)
    return RunTemplate(name, revision, *copied, _zone_of(it.rule) or it.timezone)


@lru_cache(8192)
def _zone_of(rule: str | None) -> str | None:
    try:
        timezone: str | None = json.loads(rule or "{}").get("timezone")
    except ValueError:  # the scheduler reports a schedule that cannot be read
        return None
    return timezone


def run_template(task: TaskRecord) -> RunTemplate:
    """Return what a run of the deployed revision copies."""
    assert task.revision is not None, "only a draft"
    return template_of(task.name, task.revision, task)


def schedule_cursor(task: TaskRecord) -> ScheduleCursor:
    return ScheduleCursor(task.anchor, task.epoch, task.cursor, task.next_due, task.next_run, task.ends_at)


def get(tx: Tx, name: str) -> TaskRecord | None:
    return tx.first(TaskRecord, sa.select(tasks).where(tasks.c.name == name))


def named(tx: Tx, names: Collection[str], *, lock: bool = False) -> dict[str, TaskRecord]:
    if not names:
        return {}
    query = sa.select(tasks).where(tx.among(tasks.c.name, names)).order_by(tasks.c.name)
    return {task.name: task for task in tx.all(TaskRecord, query.with_for_update() if lock else query)}


def projects_of(tx: Tx, names: Collection[str]) -> dict[str, str]:
    return tx.pairs(sa.select(tasks.c.name, tasks.c.project).where(tx.among(tasks.c.name, names)))


def try_lock(tx: Tx, names: Collection[str]) -> set[str]:
    """Lock those that nobody else has. Waiting for the rest, while holding rows, could deadlock with an apply."""
    query = sa.select(tasks.c.name).where(tx.among(tasks.c.name, names))
    return set(tx.values(query.with_for_update(skip_locked=True)))


def names(
    tx: Tx, visible: Visibility = EVERYTHING, *, written_by: Collection[str] | None = None, limit: int | None = None
) -> list[str]:
    conditions = is_visible(tx, tasks, visible), tx.among(tasks.c.written_by, written_by)
    return tx.values(sa.select(tasks.c.name).where(*conditions).order_by(tasks.c.name).limit(limit))


def projects_and_categories(tx: Tx, visible: Visibility) -> list[tuple[str, str]]:
    query = sa.select(tasks.c.project, tasks.c.category).distinct().where(is_visible(tx, tasks, visible))
    return [(project, category) for project, category in tx.execute(query)]


def untimed(tx: Tx) -> list[TaskRecord]:
    """Return the tasks that wait for something other than the clock, without those that are paused until a resume."""
    may_go_on = tasks.c.paused_at.is_(None) | tasks.c.paused_until.is_not(None)
    return tx.all(TaskRecord, sa.select(tasks).where(tasks.c.untimed, may_go_on))


def external(tx: Tx) -> dict[str, Micros]:
    """Return how long each deployed external task has for its first report."""
    query = sa.select(tasks.c.name, tasks.c.report_within)
    return tx.pairs(query.where(tasks.c.report_within.is_not(None), tasks.c.revision.is_not(None)))


def concurrency(tx: Tx) -> dict[str, int]:
    """Return the `concurrency` of each deployed task that has one."""
    query = sa.select(tasks.c.name, tasks.c.concurrency).where(HAS_LIMITS, tasks.c.concurrency.is_not(None))
    return tx.pairs(indexed_by(query.where(tasks.c.revision.is_not(None)), tasks, "tasks_limited"))


def scheduled_names(tx: Tx, *, cursor_after: Micros | None = None) -> list[str]:
    query = sa.select(tasks.c.name).where(tasks.c.rule.is_not(None))
    return tx.values(query if cursor_after is None else query.where(tasks.c.cursor > cursor_after))


def registered_names(tx: Tx) -> list[str]:
    return tx.values(sa.select(tasks.c.name).where(tasks.c.registered).order_by(tasks.c.name))


def lock_due(tx: Tx, now: Micros, limit: int, *, after: Micros = -(2**62)) -> list[DueSchedule]:
    """Lock due schedules in the order in which they are to run, so that tasks due together keep it across batches."""

    def build() -> sa.Executable:
        query = select_due().where(tasks.c.next_due > Param("after"))
        query = query.order_by(tasks.c.next_due, tasks.c.priority.desc(), tasks.c.name)
        return query.limit(Param("most")).with_for_update(skip_locked=True)

    return list(map(due_schedule, tx.prepared(build, now=now, after=after, most=limit)))


def lock_due_among(tx: Tx, now: Micros, names: Collection[str]) -> list[DueSchedule]:
    def build() -> sa.Executable:
        return select_due().where(InList(tasks.c.name, "names")).order_by(tasks.c.name).with_for_update()

    return list(map(due_schedule, tx.prepared(build, now=now, names=list(names))))


def select_due() -> sa.Select[*tuple[Any, ...]]:
    query = select_fields(RunTemplate, tasks, task=tasks.c.name).where(tasks.c.next_due <= NOW)
    return query.add_columns(*tasks.c[DueSchedule._fields[1:]])


def due_schedule(row: Sequence[Any]) -> DueSchedule:
    """Read a row of `select_due`."""
    at = len(TEMPLATE_COLUMNS)  # the task's zone stands there, and then the rule
    return DueSchedule(RunTemplate._make((*row[:at], _zone_of(row[at + 1]) or row[at])), *row[at + 1 :])


def first_due_after(instant: Param) -> sa.ScalarSelect[Any]:
    later = tasks.alias("later")
    query = sa.select(later.c.next_due).where(later.c.next_due > instant).order_by(later.c.next_due).limit(1)
    return indexed_by(query, later, "tasks_due").scalar_subquery()


def earliest_due(tx: Tx) -> Micros | None:
    rows = tx.prepared(lambda: sa.select(sa.func.min(tasks.c.next_due)).where(tasks.c.next_due.is_not(None)))
    found: Micros | None = rows[0][0]
    return found


def advance(tx: Tx, rows: Sequence[tuple[str, Micros, Micros | None, Micros | None]]) -> None:
    """Move schedules on. Each row is (name, cursor, next_due, next_run)."""
    tx.write_many(_ADVANCE, rows)


def set_cursors(tx: Tx, cursors: Sequence[tuple[str, ScheduleCursor]]) -> None:
    tx.write_many(_SET_CURSOR, [(name, *cursor) for name, cursor in cursors])


def add(tx: Tx, rows: Sequence[TaskRow]) -> None:
    tx.write_many(_ADD, [(*pointers, *columns, *cursor, pointers.changed_at) for pointers, columns, cursor in rows])


def change(tx: Tx, rows: Sequence[TaskRow]) -> None:
    tx.write_many(_CHANGE, [(*pointers, *columns, *cursor) for pointers, columns, cursor in rows])


def update(tx: Tx, names: Collection[str], **values: Any) -> None:
    if names:
        tx.execute(sa.update(tasks).where(tx.among(tasks.c.name, names)).values(values))


def unschedule(tx: Tx, names: Collection[str]) -> None:
    """Keep anything from triggering these tasks, in a forecast's store."""
    update(tx, names, next_due=None, kind=None, untimed=False, rule=None)


def delete(tx: Tx, names: Collection[str]) -> None:
    tx.execute(sa.delete(tasks).where(tx.among(tasks.c.name, names)))
