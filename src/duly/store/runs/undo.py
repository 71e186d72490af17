"""Undoing a committed change to pending runs. It reads them all, so it is for a simulation's small store alone."""

from typing import NamedTuple

import sqlalchemy as sa

from duly.model.runs.blockers import Blocker
from duly.store.runs import reservations, wakeups
from duly.store.tables.definitions import audit
from duly.store.tables.runs import RunRecord, runs
from duly.store.transaction import Tx


class Before(NamedTuple):
    pending: dict[int, RunRecord]
    last_audit_id: int


class Undo(NamedTuple):
    added: list[RunRecord]
    changed: list[RunRecord]
    """As they were."""
    audit_ids: range


def remember(tx: Tx) -> Before:
    pending = tx.all(RunRecord, sa.select(runs).where(runs.c.ended_at.is_(None)))
    return Before({run.id: run for run in pending}, tx.integer(sa.select(sa.func.max(audit.c.id))) or 0)


def since(tx: Tx, before: Before) -> Undo:
    after = remember(tx)
    added = [run for run in after.pending.values() if run.id not in before.pending]
    changed = [run for run in before.pending.values() if after.pending.get(run.id) != run]
    return Undo(added, changed, range(before.last_audit_id + 1, after.last_audit_id + 1))


def apply(tx: Tx, undo: Undo) -> None:
    """A run that has been attempted meanwhile stays as it is."""
    is_untouched = runs.c.fencing_token == 0
    reservations.remove(tx, [run.id for run in undo.added])
    tx.execute(sa.delete(runs).where(tx.among(runs.c.id, [run.id for run in undo.added]), is_untouched))
    for run in undo.changed:
        is_it = (runs.c.id == run.id) & (runs.c.fencing_token == run.fencing_token)
        tx.execute(sa.update(runs).prefix_with("OR IGNORE").where(is_it).values(run._asdict()))
    tx.execute(sa.delete(audit).where(tx.among(audit.c.id, list(undo.audit_ids))))
    wakeups.for_tasks(tx, [run.task for run in (*undo.added, *undo.changed)], Blocker.TURN)
