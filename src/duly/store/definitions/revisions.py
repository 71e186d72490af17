"""The immutable versions of each task."""

import json
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.store.tables.base import to_json
from duly.store.tables.definitions import revisions, tasks
from duly.store.transaction import Inserts, Row, Tx
from duly.timing.instants import Micros


class RevisionBody(NamedTuple):
    """A task's definition as JSON text. Equal definitions have equal text."""

    work: str
    params: str | None
    schedule: str | None

    @classmethod
    def of(cls, data: dict[str, Any]) -> "RevisionBody":
        work = dict(data)
        params, schedule = work.pop("params", None), work.pop("schedule", None)
        return cls(to_json(work) or "", to_json(params), to_json(schedule))

    def data(self) -> dict[str, Any]:
        parts = {"params": self.params, "schedule": self.schedule}
        return {**json.loads(self.work), **{key: json.loads(text) for key, text in parts.items() if text}}


_ADD = Inserts(revisions, ("task", "number", *RevisionBody._fields, "saved_at", "saved_by"))
_BODY = (revisions.c.work, revisions.c.params, revisions.c.schedule)


def add(tx: Tx, now: Micros, actor: str, rows: Sequence[tuple[str, int, RevisionBody]]) -> None:
    tx.insert_many(_ADD, [(task, number, *body, now, actor) for task, number, body in rows])


def get(tx: Tx, task: str, number: int) -> RevisionBody | None:
    row = tx.first(sa.select(*_BODY).where(revisions.c.task == task, revisions.c.number == number))
    return RevisionBody(*row) if row else None


def deployed(tx: Tx, names: Collection[str]) -> dict[str, RevisionBody]:
    return _pointed_at(tx, names, tasks.c.revision)


def drafts(tx: Tx, names: Collection[str]) -> dict[str, RevisionBody]:
    return _pointed_at(tx, names, tasks.c.draft)


def _pointed_at(tx: Tx, names: Collection[str], pointer: sa.Column[int]) -> dict[str, RevisionBody]:
    joined = tasks.join(revisions, sa.and_(revisions.c.task == tasks.c.name, revisions.c.number == pointer))
    query = sa.select(tasks.c.name, *_BODY).select_from(joined).where(tx.among(tasks.c.name, names))
    return {name: RevisionBody(*body) for name, *body in tx.all(query)} if names else {}


def highest_numbers(tx: Tx, names: Collection[str]) -> dict[str, int]:
    """Revisions outlive their task, so a name that comes back goes on counting."""
    sql = "SELECT task, max(number) FROM duly_revisions WHERE task IN :names GROUP BY task"
    return {row[0]: row[1] for row in tx.query(sql, names=list(names))}


def history(tx: Tx, task: str) -> Sequence[Row]:
    return tx.all(sa.select(revisions).where(revisions.c.task == task).order_by(revisions.c.number))
