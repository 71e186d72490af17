"""Each task's last result and watermark."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from duly.store.batches import batch_insert, batch_update
from duly.store.tables.runs import TaskStatusRecord, positions, task_status
from duly.store.transaction import Tx
from duly.timing.instants import Micros


class StatusChange(NamedTuple):
    """What one or more ended runs change in their task's status."""

    task: str
    last_run_id: int
    last_state: str
    last_run_at: Micros
    last_success_at: Micros | None
    last_result: str | None
    failures: int
    """Since `last_success_at` if that is given, and otherwise on top of the stored count."""


_ADD = batch_insert(task_status, ("task",), "DO NOTHING")
_CHANGE = batch_update(
    task_status,
    StatusChange._fields,
    last_success_at="coalesce({last_success_at}, last_success_at)",
    last_result="CASE WHEN {last_success_at} IS NULL THEN last_result ELSE {last_result} END",
    failures="CASE WHEN {last_success_at} IS NULL THEN failures ELSE 0 END + {failures}",
)
_SEED = batch_update(task_status, ("task", "watermark"), watermark="coalesce(watermark, {watermark})")


def add(tx: Tx, tasks: Sequence[str]) -> None:
    tx.write_many(_ADD, [(task,) for task in tasks])


def get(tx: Tx, task: str, *, lock: bool = False) -> TaskStatusRecord | None:
    query = sa.select(task_status).where(task_status.c.task == task)
    return tx.first(TaskStatusRecord, query.with_for_update() if lock else query)


def lock(tx: Tx, tasks: Collection[str]) -> None:
    """Lock in one order the rows that a transaction later changes in another."""
    if len(tasks) > 1 and not tx.dialect.has_one_writer:
        query = sa.select(task_status.c.task).where(tx.among(task_status.c.task, tasks))
        tx.execute(query.order_by(task_status.c.task).with_for_update())


def update(tx: Tx, changes: Collection[StatusChange]) -> None:
    tx.write_many(_CHANGE, sorted(changes))  # one order for all, so that two workers cannot deadlock


def overwrite(tx: Tx, status: TaskStatusRecord) -> None:
    """Write a locked status's results. Its watermark stays."""
    changed = {name: getattr(status, name) for name in StatusChange._fields}
    tx.execute(sa.update(task_status).where(task_status.c.task == status.task).values(changed))


def seed_watermarks(tx: Tx, rows: Sequence[tuple[str, Micros]]) -> None:
    """Set the watermarks of those tasks that have none yet."""
    tx.write_many(_SEED, rows)


def advance_watermark(tx: Tx, task: str, start: Micros, end: Micros, moves: int) -> bool:
    """Move the watermark from `start` to `end`. Returns False if it has been moved by hand meanwhile."""
    unmoved = sa.and_(task_status.c.task == task, task_status.c.watermark == start, task_status.c.moves == moves)
    return tx.execute(sa.update(task_status).where(unmoved).values(watermark=end)).rowcount > 0


def move_watermark(tx: Tx, task: str, to: Micros) -> None:
    """Move the watermark by hand, and the task's positions with it."""
    change = sa.update(task_status).where(task_status.c.task == task)
    tx.execute(change.values(watermark=to, moves=task_status.c.moves + 1))
    tx.execute(sa.update(positions).where(positions.c.task == task).values(at=to))


def rewind_watermark(tx: Tx, task: str, to: Micros) -> None:
    """Like `move_watermark`, but what is before `to` already stays there."""
    earlier = sa.case((task_status.c.watermark > to, to), else_=task_status.c.watermark)
    change = sa.update(task_status).where(task_status.c.task == task)
    tx.execute(change.values(watermark=earlier, moves=task_status.c.moves + 1))
    tx.execute(sa.update(positions).where(positions.c.task == task, positions.c.at > to).values(at=to))


def watermarks(tx: Tx, tasks: Collection[str], *, lock: bool = False) -> dict[str, Micros]:
    """Return the watermarks of those tasks that have one."""
    query = sa.select(task_status.c.task, task_status.c.watermark).order_by(task_status.c.task)
    query = query.where(tx.among(task_status.c.task, tasks), task_status.c.watermark.is_not(None))
    return tx.pairs(query.with_for_update() if lock else query) if tasks else {}


def move_position(tx: Tx, task: str, key: str, to: Micros) -> None:
    """Move by hand one of the positions that follow the watermark."""
    tx.execute(sa.update(task_status).where(task_status.c.task == task).values(moves=task_status.c.moves + 1))
    set_positions(tx, task, {key: to})


def positions_of(tx: Tx, task: str) -> dict[str, Micros]:
    return tx.pairs(sa.select(positions.c.name, positions.c.at).where(positions.c.task == task))


def unread_from(tx: Tx, status: TaskStatusRecord) -> Micros:
    """Return the watermark, or the position of a source that lags behind it."""
    assert status.watermark is not None, "no window"
    return min([status.watermark, *positions_of(tx, status.task).values()])


def set_positions(tx: Tx, task: str, reached: Mapping[str, Micros]) -> None:
    tx.upsert(positions, [{"task": task, "name": name, "at": at} for name, at in reached.items()])


def forget(tx: Tx, tasks: Collection[str]) -> None:
    for table in (task_status, positions):
        tx.execute(sa.delete(table).where(tx.among(table.c.task, tasks)))
