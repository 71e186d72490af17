"""Samples and buckets. An attempt is in one or the other, so a reader adds both within one transaction."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from duly.model.history.trends import Range, Sums, of_attempt
from duly.store.tables.definitions import audit
from duly.store.tables.runs import samples
from duly.store.tables.trends import buckets
from duly.store.transaction import Inserts, Tx
from duly.timing.instants import Micros

_SAMPLE = "task, at, failed, errors, duration, rows_read, rows_written, read_time, write_time"
_FULL = 2**60
_SUMS = ", ".join(
    f"{name} = CASE WHEN abs(duly_buckets.{name}) > {_FULL} THEN duly_buckets.{name} "
    f"ELSE coalesce(duly_buckets.{name} + excluded.{name}, duly_buckets.{name}, excluded.{name}) END"
    for name in Sums._fields
)
_ADD = Inserts(
    buckets, ("width", "start", "task", *Sums._fields), f"ON CONFLICT (width, start, task) DO UPDATE SET {_SUMS}"
)


def sample_instant(tx: Tx, *, newest: bool = False, skipping: int = 0) -> Micros | None:
    order = samples.c.id.desc() if newest else samples.c.id
    at: Micros | None = tx.value(sa.select(samples.c.at).order_by(order).limit(1).offset(skipping))
    return at


def take_samples(tx: Tx, limit: int) -> list[tuple[str, Micros, Sums]]:
    """Remove the oldest. The caller holds the lock "trends"."""
    ids = [row[0] for row in tx.query("SELECT id FROM duly_samples ORDER BY id LIMIT :most", most=limit)]
    rows = tx.query(f"DELETE FROM duly_samples WHERE id IN :ids RETURNING {_SAMPLE}", ids=ids) if ids else []
    return [(row[0], row[1], of_attempt(*row[2:])) for row in rows]


def add(tx: Tx, rows: Sequence[tuple[Micros, Micros, str, Sums]]) -> None:
    """Each row is (width, start, task, sums)."""
    tx.insert_many(_ADD, [(*row[:3], *row[3]) for row in rows])


def has_buckets_before(tx: Tx, width: Micros, before: Micros) -> bool:
    oldest = tx.value(sa.select(sa.func.min(buckets.c.start)).where(buckets.c.width == width))
    return oldest is not None and oldest < before


def drop_buckets(tx: Tx, width: Micros, before: Micros, limit: int) -> None:
    """About `limit` of the oldest."""
    old = sa.and_(buckets.c.width == width, buckets.c.start < before)
    key = (buckets.c.start, buckets.c.task)
    if last := tx.first(sa.select(*key).where(old).order_by(*key).limit(1).offset(limit - 1)):
        old = sa.and_(buckets.c.width == width, sa.tuple_(*key) <= tuple(last))
    tx.execute(sa.delete(buckets).where(old))


def sums_of(tx: Tx, now: Micros, task: str, chosen: Range) -> list[tuple[Micros, Sums]]:
    first = chosen.first(now)
    starts = tx.among(buckets.c.start, range(first, now + 1, chosen.width))
    query = sa.select(buckets.c.start, *(buckets.c[name] for name in Sums._fields))
    folded = tx.all(query.where(buckets.c.width == chosen.width, starts, buckets.c.task == task))
    fresh = tx.query(f"SELECT {_SAMPLE} FROM duly_samples WHERE task = :task AND at >= :first", task=task, first=first)
    return [*((row[0], Sums(*row[1:])) for row in folded), *((row[1], of_attempt(*row[2:])) for row in fresh)]


def folded_errors(now: Micros, task: sa.ColumnElement[str], chosen: Range) -> sa.ScalarSelect[Any]:
    within = (buckets.c.width == chosen.width, buckets.c.task == task, buckets.c.start.between(chosen.first(now), now))
    return sa.select(sa.func.sum(buckets.c.errors)).where(*within, sa.text("duly_buckets.errors > 0")).scalar_subquery()


def unfolded_errors(now: Micros, chosen: Range) -> sa.Subquery:
    """With the columns `task` and `errors`."""
    errors = sa.func.sum(sa.case((samples.c.errors > 0, samples.c.errors), else_=1)).label("errors")
    erring = (samples.c.failed | (samples.c.errors > 0), samples.c.at.between(chosen.first(now), now))
    return sa.select(samples.c.task, errors).where(*erring).group_by(samples.c.task).subquery()


def pause_deeds(tx: Tx, task: str, since: Micros) -> list[tuple[Micros, str]]:
    """Oldest first, from the last one before `since`."""
    query = sa.select(audit.c.at, audit.c.action).order_by(audit.c.id.desc())
    query = query.where(audit.c.name == task, audit.c.kind == "task", audit.c.action.in_(["pause", "resume", "remove"]))
    rows = [*tx.all(query.where(audit.c.at >= since)), *tx.all(query.where(audit.c.at < since).limit(1))]
    return [(row.at, row.action) for row in reversed(rows)]
