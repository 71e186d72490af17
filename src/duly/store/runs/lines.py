"""The line in which a task's serial runs wait: one runs at a time, and the oldest goes next."""

from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.model.runs.blockers import Blocker
from duly.store.runs.queue import IS_RUNNING, holds_all, is_paused
from duly.store.sql import NOW, InList, indexed_by, list_items
from duly.store.tables.definitions import HAS_LIMITS, tasks
from duly.store.tables.runs import IN_LINE, IN_LINE_PAUSABLE, IS_DELAYED, LINE, runs
from duly.store.transaction import Tx
from duly.timing.instants import Micros


class Line(NamedTuple):
    paused: bool
    holds_all: bool
    """Its pause also holds the runs that a person or a program has queued."""
    concurrent: bool
    """The task has `concurrency`, so its runs do not wait in line."""
    running: int | None
    first: int | None
    """The oldest pending run. One that a pause holds, or that is not due yet, is skipped."""


def of_tasks(tx: Tx, names: Collection[str], come_due_by: Micros | None = None) -> dict[str, Line]:
    """Return the tasks' lines. `come_due_by` also counts the runs that the next claim will find due."""
    with_due = come_due_by is not None

    def build() -> sa.Executable:
        name = list_items("names").c.value
        own = sa.select(runs.c.id).where(runs.c.task == name).correlate_except(runs)
        running = indexed_by(own.where(IS_RUNNING, runs.c.serial), runs, "runs_one_at_a_time")
        # With a range and not `=`, only this index gives the order. PostgreSQL would else walk history by id.
        pending = indexed_by(own.where(runs.c.ended_at.is_(None)), runs, "runs_pending").order_by(LINE, runs.c.id)
        firsts = [pending.where(LINE.between(each, each)) for each in (IN_LINE, IN_LINE_PAUSABLE)]
        if with_due:
            due = own.where(IS_DELAYED, runs.c.not_before <= NOW, runs.c.blocked_by.concat("") == Blocker.DUE)
            due = indexed_by(due.where(runs.c.serial), runs, "runs_delayed").order_by(runs.c.id + 0)
            firsts += [due.where(~runs.c.pausable), due.where(runs.c.pausable)]
        limited = sa.select(1).where(tasks.c.name == name, HAS_LIMITS, tasks.c.concurrency.is_not(None))
        concurrent = indexed_by(limited.correlate_except(tasks), tasks, "tasks_limited").exists()
        ids = (each.limit(1).scalar_subquery() for each in (running, *firsts))
        return sa.select(name, is_paused(name), holds_all(name), concurrent, *ids)

    rows = tx.prepared(build, names=list(names), now=come_due_by or tx.now) if names else ()
    return {name: _line(*values) for name, *values in rows}


def _line(paused: Any, holds: Any, concurrent: Any, running: int | None, *firsts: int | None) -> Line:
    """`firsts` come in pairs: the oldest run that a pause does not hold, and the oldest that it does."""
    first = None if holds else min(filter(None, firsts[::2] if paused else firsts), default=None)
    return Line(bool(paused), bool(holds), bool(concurrent), running, first)


def first_by_hand_behind(tx: Tx, task: str, run_id: int) -> int | None:
    """Return the next run in line after this one that a person or a program has queued."""
    query = sa.select(runs.c.id).where(runs.c.task == task, runs.c.ended_at.is_(None), LINE == IN_LINE)
    return tx.integer(indexed_by(query.where(runs.c.id > run_id), runs, "runs_pending").order_by(runs.c.id).limit(1))


def unsettled(tx: Tx, lines: dict[str, Line]) -> set[str]:
    """Keep these lines' pauses and running runs as they are until the commit. Returns the tasks where that fails.

    Whoever changes a line wakes its blocked runs, but may have read them before they were committed.
    """
    if tx.dialect.has_one_writer or not lines:
        return set()

    running = [line.running for line in lines.values() if line.running]
    held = {key for (key,) in tx.prepared(lambda: _share(runs.c.id), keys=running)} if running else set()
    held |= {key for (key,) in tx.prepared(lambda: _share(tasks.c.name), keys=list(lines))}
    locked = {name for name, line in lines.items() if line.running and line.running not in held}
    if absent := lines.keys() - held:  # locked, or deleted
        locked.update(tx.values(sa.select(tasks.c.name).where(tx.among(tasks.c.name, absent))))
    return locked | {name for name, line in of_tasks(tx, lines).items() if line != lines[name]}


def _share(key: sa.Column[Any]) -> sa.Executable:
    return sa.select(key).where(InList(key, "keys")).with_for_update(read=True, skip_locked=True)
