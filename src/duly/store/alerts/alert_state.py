"""What has been reported already, so that it is not reported again."""

from collections.abc import Collection
from typing import Any, Literal

import sqlalchemy as sa

from duly.store.batches import batch_insert
from duly.store.sql import NOW, InList
from duly.store.tables.alerts import AlertStateRecord, BreachRecord, alert_state, breaches
from duly.store.tables.runs import runs
from duly.store.transaction import Tx
from duly.timing.instants import Micros

Kind = Literal["failing", "unrepaired", "missed", "unserved", "deadline", "predicted", "recovered", "report"]
_COOLDOWNS = ("missed", "deadline", "predicted", "recovered")

_RENEW = batch_insert(
    alert_state,
    ("subject", "kind", "since", "quiet_until"),
    "(kind, subject) DO UPDATE SET quiet_until = excluded.quiet_until"
    f" WHERE {alert_state.name}.quiet_until <= excluded.since",
    returning="subject",
)
_ADD = batch_insert(alert_state, AlertStateRecord._fields, "DO NOTHING")


def _select_subjects(kind: Kind) -> sa.Select[Any]:
    return sa.select(alert_state.c.subject).where(alert_state.c.kind == kind)


def subjects(tx: Tx, kind: Kind) -> set[str]:
    return {subject for (subject,) in tx.prepared(lambda: _select_subjects(kind))}


def among(tx: Tx, kind: Kind, names: Collection[str]) -> set[str]:
    """Return those of the subjects that have an open problem of this kind."""
    found = tx.prepared(lambda: _select_subjects(kind).where(InList(alert_state.c.subject, "names")), names=list(names))
    return {subject for (subject,) in found}


def in_cooldown(tx: Tx, now: Micros, kind: Kind, names: Collection[str]) -> set[str]:
    query = _select_subjects(kind).where(tx.among(alert_state.c.subject, names), alert_state.c.quiet_until + 0 > now)
    return set(tx.values(query)) if names else set()


def add(tx: Tx, now: Micros, kind: Kind, quiet_until: Micros, rows: Collection[tuple[str, int]]) -> None:
    """Open problems. Each row is (subject, run id)."""
    tx.write_many(_ADD, [(kind, subject, now, quiet_until, run_id) for subject, run_id in sorted(rows)])


def start_cooldown(tx: Tx, now: Micros, kind: Kind, subject: str, quiet_until: Micros) -> bool:
    """Open a problem or renew its cooldown. Returns True for the one caller who is to alert."""
    return bool(start_cooldowns(tx, now, kind, [subject], quiet_until))


def start_cooldowns(tx: Tx, now: Micros, kind: Kind, names: Collection[str], quiet_until: Micros) -> set[str]:
    """Do `start_cooldown` for many subjects, and return those on which the caller is to alert."""
    return {subject for (subject,) in tx.write_many(_RENEW, [(name, kind, now, quiet_until) for name in sorted(names)])}


def cooldowns(tx: Tx, kind: Kind, names: Collection[str]) -> dict[str, Micros]:
    query = sa.select(alert_state.c.subject, alert_state.c.quiet_until).where(alert_state.c.kind == kind)
    return tx.pairs(query.where(tx.among(alert_state.c.subject, names))) if names else {}


def advance(tx: Tx, kind: Kind, subject: str, past: Micros, to: Micros) -> bool:
    """Move a subject's time to `to`. Returns True for the one caller who has found it before `past`."""
    insert = tx.dialect.insert(alert_state).values(kind=kind, subject=subject, since=to, quiet_until=to)
    upsert = insert.on_conflict_do_update(
        index_elements=["kind", "subject"], set_={"quiet_until": to}, where=alert_state.c.quiet_until < past
    )
    return bool(tx.values(upsert.returning(alert_state.c.kind)))


def any_due(tx: Tx, now: Micros, kind: Kind) -> bool:
    return bool(tx.prepared(lambda: _select_subjects(kind).where(alert_state.c.quiet_until <= NOW).limit(1), now=now))


def take_due(tx: Tx, now: Micros, kind: Kind, quiet_until: Micros, limit: int) -> list[AlertStateRecord]:
    """Return the problems whose cooldown is over, and start another for each."""
    query = sa.select(alert_state).where(alert_state.c.kind == kind, alert_state.c.quiet_until <= now)
    rows = tx.all(AlertStateRecord, query.limit(limit).with_for_update(skip_locked=True))
    taken = tx.among(alert_state.c.subject, [row.subject for row in rows])
    tx.execute(sa.update(alert_state).where(alert_state.c.kind == kind, taken).values(quiet_until=quiet_until))
    return rows


def resolve(tx: Tx, kind: Kind, names: Collection[str]) -> None:
    if names:
        tx.execute(sa.delete(alert_state).where(alert_state.c.kind == kind, tx.among(alert_state.c.subject, names)))


def run_of(tx: Tx, kind: Kind, subject: str) -> int | None:
    query = sa.select(alert_state.c.run_id).where(alert_state.c.kind == kind, alert_state.c.subject == subject)
    return next(iter(tx.values(query)), None)


def _unrepaired_of(tx: Tx, tasks: Collection[str]) -> sa.ColumnElement[bool]:
    of_tasks = sa.exists().where(runs.c.id == alert_state.c.run_id, tx.among(runs.c.task, tasks))
    return sa.and_(alert_state.c.kind == "unrepaired", of_tasks)


def unrepaired_runs(tx: Tx, task: str, limit: int | None = None) -> list[int]:
    """Return the ids of a task's failed runs for files and deliveries, in order."""
    return sorted(tx.values(sa.select(alert_state.c.run_id).where(_unrepaired_of(tx, [task])).limit(limit)))


def forget_unrepaired(tx: Tx, tasks: Collection[str]) -> None:
    if tasks:
        tx.execute(sa.delete(alert_state).where(_unrepaired_of(tx, tasks)))


def add_breach(tx: Tx, breach: BreachRecord) -> bool:
    """Record a breach. Returns True for the one caller who is to react. Without a run, it replaces the task's last."""
    insert = tx.dialect.insert(breaches).on_conflict_do_nothing().returning(breaches.c.at)
    added = tx.values(insert.values(breach._asdict()))
    if added and breach.run_id is None:
        same = sa.and_(breaches.c.task == breach.task, breaches.c.expectation == breach.expectation)
        tx.execute(sa.delete(breaches).where(same, breaches.c.dedup_key != breach.dedup_key))
    return bool(added)


def breaches_of(tx: Tx, run_ids: Collection[int]) -> dict[tuple[int, str], Micros]:
    """Return when each breach was seen, by run and expectation."""
    query = sa.select(breaches.c.run_id, breaches.c.expectation, breaches.c.at)
    rows = tx.execute(query.where(tx.among(breaches.c.run_id, run_ids)))
    return {(run_id, expectation): at for run_id, expectation, at in rows}


def prune(tx: Tx, now: Micros, limit: int) -> int:
    """Delete what is over. A breach is remembered as long as its run, which may yet be retried by hand."""
    tx.execute(sa.delete(alert_state).where(alert_state.c.kind.in_(_COOLDOWNS), alert_state.c.quiet_until <= now))
    is_pruned = ~sa.exists().where(runs.c.id == alert_state.c.run_id)
    resolve(tx, "unrepaired", tx.values(_select_subjects("unrepaired").where(is_pruned).limit(limit)))
    gone = sa.and_(breaches.c.run_id.is_not(None), ~sa.exists().where(runs.c.id == breaches.c.run_id))
    ids = tx.values(sa.select(breaches.c.run_id).where(gone).limit(limit))
    if ids:
        tx.execute(sa.delete(breaches).where(tx.among(breaches.c.run_id, ids)))
    return len(ids)
