"""The audit trail: who changed what, when and why."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from duly.model.permissions import EVERYTHING, Visibility
from duly.store.batches import batch_insert
from duly.store.tables.definitions import AuditRecord, audit
from duly.store.transaction import Tx
from duly.store.visibility import is_visible
from duly.timing.instants import Micros


class AuditEvent(NamedTuple):
    action: str
    kind: str
    name: str
    project: str | None = None
    detail: str | None = None


_ADD = batch_insert(audit, ("at", "actor", "reason", *AuditEvent._fields))
_PAUSE_ACTIONS = ("pause", "resume", "remove")


def record(tx: Tx, now: Micros, actor: str, events: Sequence[AuditEvent], reason: str | None = None) -> None:
    tx.write_many(_ADD, [(now, actor, reason, *event) for event in events])


def search(
    tx: Tx,
    *,
    name: str | None = None,
    kind: str | None = None,
    actor: str | None = None,
    actions: Collection[str] | None = None,
    visible: Visibility = EVERYTHING,
    until: Micros | None = None,
    limit: int = 100,
    offset: int = 0,
) -> list[AuditRecord]:
    """Return the matching entries, newest first."""
    query = sa.select(audit).where(tx.among(audit.c.action, actions), is_visible(tx, audit, visible))
    if name is not None:
        query = query.where(audit.c.name == name)
    if kind is not None:
        query = query.where(audit.c.kind == kind)
    if actor is not None:
        query = query.where(audit.c.actor == actor)
    if until is not None:
        query = query.where(audit.c.at <= until)
    return tx.all(AuditRecord, query.order_by(audit.c.id.desc()).limit(limit).offset(offset))


def pause_details(tx: Tx, tasks: Collection[str]) -> dict[str, str | None]:
    """Return the detail of each task's latest pause."""
    latest = sa.select(sa.func.max(audit.c.id)).where(audit.c.kind == "task", audit.c.action == "pause")
    latest = latest.where(tx.among(audit.c.name, tasks)).group_by(audit.c.name)
    return tx.pairs(sa.select(audit.c.name, audit.c.detail).where(audit.c.id.in_(latest)))


def pauses_and_resumes(tx: Tx) -> list[AuditRecord]:
    """Return every pause, resumption and removal of a task, oldest first."""
    query = sa.select(audit).where(audit.c.kind == "task", audit.c.action.in_(_PAUSE_ACTIONS))
    return tx.all(AuditRecord, query.order_by(audit.c.id))


def pauses_of(tx: Tx, task: str, since: Micros) -> list[tuple[Micros, str]]:
    """Return when a task was paused, resumed or removed, oldest first, from the last time before `since`."""
    query = sa.select(audit.c.at, audit.c.action).order_by(audit.c.id.desc())
    query = query.where(audit.c.name == task, audit.c.kind == "task", audit.c.action.in_(_PAUSE_ACTIONS))
    rows = [*tx.execute(query.where(audit.c.at >= since)), *tx.execute(query.where(audit.c.at < since).limit(1))]
    return [(at, action) for at, action in reversed(rows)]
