"""What has been reported already, so that it is not reported again."""

from collections.abc import Collection, Sequence
from typing import Literal

import sqlalchemy as sa

from duly.store.tables.alerts import breaches, troubles
from duly.store.tables.runs import runs
from duly.store.transaction import Inserts, Row, Tx
from duly.timing.instants import Micros

Kind = Literal["failing", "missed", "unserved"]
_ADD = Inserts(troubles, ("kind", "subject", "since", "quiet_until", "run_id"), "ON CONFLICT DO NOTHING")


def among(tx: Tx, kind: Kind, subjects: Collection[str]) -> set[str]:
    sql = "SELECT subject FROM duly_troubles WHERE kind = :kind AND subject IN :subjects"
    return {row[0] for row in tx.query(sql, kind=kind, subjects=list(subjects))}


def in_cooldown(tx: Tx, now: Micros, kind: Kind, subjects: Collection[str]) -> set[str]:
    sql = "SELECT subject FROM duly_troubles WHERE kind = :kind AND subject IN :subjects AND quiet_until + 0 > :now"
    return {row[0] for row in tx.query(sql, kind=kind, subjects=list(subjects), now=now)} if subjects else set()


def subjects(tx: Tx, kind: Kind) -> set[str]:
    return {row[0] for row in tx.query("SELECT subject FROM duly_troubles WHERE kind = :kind", kind=kind)}


def add(tx: Tx, now: Micros, kind: Kind, quiet_until: Micros, rows: Collection[tuple[str, int]]) -> None:
    """Each row is (subject, run id)."""
    tx.insert_many(_ADD, [(kind, subject, now, quiet_until, run_id) for subject, run_id in sorted(rows)])


def start_cooldown(tx: Tx, now: Micros, kind: Kind, subject: str, quiet_until: Micros) -> bool:
    """True for the one caller who finds the trouble new, or its quiet time over."""
    sql = """
        INSERT INTO duly_troubles (kind, subject, since, quiet_until) VALUES (:kind, :subject, :now, :until)
        ON CONFLICT (kind, subject) DO UPDATE SET quiet_until = :until WHERE duly_troubles.quiet_until <= :now
        RETURNING kind
    """
    return bool(tx.query(sql, kind=kind, subject=subject, now=now, until=quiet_until))


def any_due(tx: Tx, now: Micros, kind: Kind) -> bool:
    sql = "SELECT 1 FROM duly_troubles WHERE kind = :kind AND quiet_until <= :now LIMIT 1"
    return bool(tx.query(sql, kind=kind, now=now))


def take_due(tx: Tx, now: Micros, kind: Kind, quiet_until: Micros, limit: int) -> Sequence[Row]:
    query = sa.select(troubles).where(troubles.c.kind == kind, troubles.c.quiet_until <= now)
    rows = tx.all(query.limit(limit).with_for_update(skip_locked=True))
    taken = tx.among(troubles.c.subject, [row.subject for row in rows])
    tx.execute(sa.update(troubles).where(troubles.c.kind == kind, taken).values(quiet_until=quiet_until))
    return rows


def end(tx: Tx, kind: Kind, subjects: Collection[str]) -> None:
    if subjects:
        tx.execute(sa.delete(troubles).where(troubles.c.kind == kind, tx.among(troubles.c.subject, subjects)))


def add_breach(tx: Tx, now: Micros, task: str, expectation: str, occasion: str, run_id: int | None) -> bool:
    """True for the one caller who is to react. Without a run, it takes the place of the task's earlier one."""
    sql = """
        INSERT INTO duly_breaches (task, expectation, occasion, run_id, at)
        VALUES (:task, :expectation, :occasion, :run, :now) ON CONFLICT DO NOTHING RETURNING at
    """
    added = bool(tx.query(sql, task=task, expectation=expectation, occasion=occasion, run=run_id, now=now))
    if added and run_id is None:
        sql = "DELETE FROM duly_breaches WHERE task = :task AND expectation = :expectation AND occasion <> :occasion"
        tx.query(sql, task=task, expectation=expectation, occasion=occasion)
    return added


def breaches_of(tx: Tx, run_ids: Collection[int]) -> dict[tuple[int, str], Micros]:
    """When each was seen, by run and expectation."""
    sql = "SELECT run_id, expectation, at FROM duly_breaches WHERE run_id IN :ids"
    return {(run_id, expectation): at for run_id, expectation, at in tx.query(sql, ids=list(run_ids))}


def prune(tx: Tx, now: Micros, limit: int) -> int:
    """A breach is remembered as long as its run, which may yet be retried by hand."""
    tx.execute(sa.delete(troubles).where(troubles.c.kind == "missed", troubles.c.quiet_until <= now))
    gone = sa.and_(breaches.c.run_id.is_not(None), ~sa.exists().where(runs.c.id == breaches.c.run_id))
    ids = tx.values(sa.select(breaches.c.run_id).where(gone).limit(limit))
    if ids:
        tx.execute(sa.delete(breaches).where(tx.among(breaches.c.run_id, ids)))
    return len(ids)
