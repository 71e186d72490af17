"""Reading the definitions of the tasks that a worker may soon be given."""

from typing import NamedTuple

import sqlalchemy as sa

from duly.store.definitions.revisions import IS_DEPLOYED
from duly.store.sql import NOW, Param, indexed_by, select_fields
from duly.store.tables.definitions import revisions, tasks
from duly.store.transaction import Tx
from duly.timing.instants import Micros


class ComingTask(NamedTuple):
    name: str
    project: str
    category: str
    host: str | None
    rule: str | None
    definition: str


def due_by(tx: Tx, until: Micros, limit: int) -> list[ComingTask]:
    """Return the first tasks whose schedule is due by then."""

    def build() -> sa.Executable:
        query = indexed_by(_select().where(tasks.c.next_due <= NOW), tasks, "tasks_due")
        return query.order_by(tasks.c.next_due).limit(Param("most"))

    return list(map(ComingTask._make, tx.prepared(build, now=until, most=limit)))


def some(tx: Tx, limit: int) -> list[ComingTask]:
    """Return the first tasks by name, as a sample of what a store holds."""
    return tx.all(ComingTask, _select().order_by(tasks.c.name).limit(limit))


def _select() -> sa.Select[*tuple[object, ...]]:
    return select_fields(ComingTask, tasks, revisions).join_from(tasks, revisions, IS_DEPLOYED)
