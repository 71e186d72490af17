"""The immutable versions of each task."""

import json
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.store import meta
from duly.store.batches import batch_insert
from duly.store.sql import Param, select_fields
from duly.store.tables.base import to_json
from duly.store.tables.definitions import RevisionRecord, TaskRecord, revisions, tasks
from duly.store.transaction import Tx
from duly.timing.instants import Micros

IS_DEPLOYED = (revisions.c.task == tasks.c.name) & (revisions.c.number == tasks.c.revision)


class RevisionBody(NamedTuple):
    """A task's definition as JSON text. Equal definitions have equal text."""

    definition: str
    params: str | None
    schedule: str | None

    @classmethod
    def of(cls, data: dict[str, Any]) -> "RevisionBody":
        rest = dict(data)
        params, schedule = rest.pop("params", None), rest.pop("schedule", None)
        return cls(to_json(rest) or "", to_json(params), to_json(schedule))

    def data(self) -> dict[str, Any]:
        parts = {"params": self.params, "schedule": self.schedule}
        return {**json.loads(self.definition), **{key: json.loads(text) for key, text in parts.items() if text}}


class TaskWithBody(NamedTuple):
    task: TaskRecord
    body: RevisionBody
    """That of the deployed revision. It is empty for a task that is only a draft."""
    generation: str | None


_ADD = batch_insert(revisions, RevisionRecord._fields)


def add(tx: Tx, now: Micros, actor: str, rows: Sequence[tuple[str, int, RevisionBody]]) -> None:
    tx.write_many(_ADD, [(task, number, *body, now, actor) for task, number, body in rows])


def get(tx: Tx, task: str, number: int) -> RevisionBody | None:
    query = select_fields(RevisionBody, revisions)
    return tx.first(RevisionBody, query.where(revisions.c.task == task, revisions.c.number == number))


def task_with_body(tx: Tx, name: str) -> TaskWithBody | None:
    """Read all that queueing a run needs, in one statement."""

    def build() -> sa.Executable:
        query = sa.select(tasks, *revisions.c[RevisionBody._fields], meta.GENERATION)
        return query.outerjoin_from(tasks, revisions, IS_DEPLOYED).where(tasks.c.name == Param("name"))

    for *task, definition, params, schedule, generation in tx.prepared(build, name=name):
        return TaskWithBody(TaskRecord._make(task), RevisionBody(definition or "", params, schedule), generation)
    return None


def is_of_existing_task(tx: Tx, task: str, number: int) -> bool:
    """Return False if the revision's task was removed, even if another task has its name now."""
    saved_at = sa.select(revisions.c.saved_at).where(revisions.c.task == task, revisions.c.number == number)
    is_own = sa.func.coalesce(saved_at.scalar_subquery(), tasks.c.created_at) >= tasks.c.created_at
    is_own |= tasks.c.revision == number  # even if the clock went back before it was saved
    return bool(tx.values(sa.select(tasks.c.name).where(tasks.c.name == task, is_own)))


def deployed(tx: Tx, names: Collection[str]) -> dict[str, RevisionBody]:
    return _pointed_at(tx, names, tasks.c.revision)


def drafts(tx: Tx, names: Collection[str]) -> dict[str, RevisionBody]:
    return _pointed_at(tx, names, tasks.c.draft)


def _pointed_at(tx: Tx, names: Collection[str], pointer: sa.ColumnElement[int]) -> dict[str, RevisionBody]:
    query = select_fields(RevisionBody, revisions).add_columns(tasks.c.name).where(tx.among(tasks.c.name, names))
    query = query.join_from(tasks, revisions, sa.and_(revisions.c.task == tasks.c.name, revisions.c.number == pointer))
    return {name: RevisionBody(*body) for *body, name in tx.execute(query).all()} if names else {}


def highest_numbers(tx: Tx, names: Collection[str]) -> dict[str, int]:
    """Return each name's last revision number. Revisions outlive their task, so a name that returns counts on."""
    query = sa.select(revisions.c.task, sa.func.max(revisions.c.number)).where(tx.among(revisions.c.task, names))
    return tx.pairs(query.group_by(revisions.c.task))


def history(tx: Tx, task: str) -> list[RevisionRecord]:
    return tx.all(RevisionRecord, sa.select(revisions).where(revisions.c.task == task).order_by(revisions.c.number))
