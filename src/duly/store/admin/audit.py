"""Who changed what, when and why."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from duly.store.tables.definitions import audit
from duly.store.transaction import Inserts, Row, Tx
from duly.timing.instants import Micros


class AuditEvent(NamedTuple):
    action: str
    kind: str
    name: str
    project: str | None = None
    detail: str | None = None


_ADD = Inserts(audit, ("at", "actor", "reason", *AuditEvent._fields))


def record(tx: Tx, now: Micros, actor: str, deeds: Sequence[AuditEvent], reason: str | None = None) -> None:
    tx.insert_many(_ADD, [(now, actor, reason, *deed) for deed in deeds])


def search(
    tx: Tx,
    *,
    name: str | None = None,
    kind: str | None = None,
    actions: Collection[str] | None = None,
    projects: Collection[str] | None = None,
    until: Micros | None = None,
    limit: int = 100,
    offset: int = 0,
) -> Sequence[Row]:
    """Newest first."""
    query = sa.select(audit).order_by(audit.c.id.desc()).limit(limit).offset(offset)
    if name is not None:
        query = query.where(audit.c.name == name)
    if kind is not None:
        query = query.where(audit.c.kind == kind)
    if actions is not None:
        query = query.where(tx.among(audit.c.action, actions))
    if projects is not None:
        query = query.where(tx.among(audit.c.project, projects))
    if until is not None:
        query = query.where(audit.c.at <= until)
    return tx.all(query)
