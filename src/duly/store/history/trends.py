"""Samples and buckets. An attempt is in one or the other, so a reader adds both within one transaction."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from duly.model.history.trends import MAX_SAMPLE, Range, Sums, of_attempt
from duly.store.batches import batch_insert
from duly.store.sql import select_fields
from duly.store.tables.runs import SampleRecord, samples
from duly.store.tables.trends import buckets
from duly.store.transaction import Tx
from duly.timing.instants import Micros

_FULL = 2**60
_SUMS = ", ".join(
    f"{name} = CASE WHEN abs(duly_buckets.{name}) > {_FULL} THEN duly_buckets.{name} "
    f"ELSE coalesce(duly_buckets.{name} + excluded.{name}, duly_buckets.{name}, excluded.{name}) END"
    for name in Sums._fields
)
_ADD = batch_insert(buckets, ("width", "start", "task", *Sums._fields), f"(width, start, task) DO UPDATE SET {_SUMS}")


def sample_instant(tx: Tx, *, newest: bool = False, skipping: int = 0) -> Micros | None:
    """Return the time of the oldest or the newest sample."""
    order = samples.c.id.desc() if newest else samples.c.id
    return tx.integer(sa.select(samples.c.at).order_by(order).limit(1).offset(skipping))


def take_samples(tx: Tx, limit: int) -> list[tuple[str, Micros, Sums]]:
    """Delete the oldest samples, and return them. The caller holds the lock "trends"."""
    ids = tx.values(sa.select(samples.c.id).order_by(samples.c.id).limit(limit))
    taken = tx.all(SampleRecord, sa.delete(samples).where(tx.among(samples.c.id, ids)).returning(samples))
    return [(sample.task, sample.at, _sums(sample)) for sample in taken]


def _sums(it: SampleRecord) -> Sums:
    return of_attempt(it.failed, it.errors, it.duration, it.rows_read, it.rows_written, it.read_time, it.write_time)


def add(tx: Tx, rows: Sequence[tuple[Micros, Micros, str, Sums]]) -> None:
    """Add sums to their buckets. Each row is (width, start, task, sums)."""
    tx.write_many(_ADD, [(width, start, task, *sums) for width, start, task, sums in rows])


def has_buckets_before(tx: Tx, width: Micros, before: Micros) -> bool:
    oldest = tx.value(sa.select(sa.func.min(buckets.c.start)).where(buckets.c.width == width))
    return oldest is not None and oldest < before


def drop_buckets(tx: Tx, width: Micros, before: Micros, limit: int) -> None:
    """Delete about `limit` of the oldest buckets."""
    old = sa.and_(buckets.c.width == width, buckets.c.start < before)
    key = (buckets.c.start, buckets.c.task)
    if last := tx.execute(sa.select(*key).where(old).order_by(*key).limit(1).offset(limit - 1)).first():
        old = sa.and_(buckets.c.width == width, sa.tuple_(*key) <= tuple(last))
    tx.execute(sa.delete(buckets).where(old))


def sums_of(tx: Tx, now: Micros, task: str, chosen: Range) -> list[tuple[Micros, Sums]]:
    """Return a task's buckets and samples within a range, each with its time."""
    first = chosen.first(now)
    starts = tx.among(buckets.c.start, range(first, now + 1, chosen.width))
    query = select_fields(Sums, buckets).add_columns(buckets.c.start)
    stored = tx.execute(query.where(buckets.c.width == chosen.width, starts, buckets.c.task == task)).all()
    fresh = tx.all(SampleRecord, sa.select(samples).where(samples.c.task == task, samples.c.at >= first))
    return [*((start, Sums(*sums)) for *sums, start in stored), *((each.at, _sums(each)) for each in fresh)]


def bucket_errors(now: Micros, task: sa.ColumnElement[str], chosen: Range) -> sa.ScalarSelect[Any]:
    """Build the sum of a task's errors that have been rolled up."""
    within = (buckets.c.width == chosen.width, buckets.c.task == task, buckets.c.start.between(chosen.first(now), now))
    return sa.select(_total(buckets.c.errors)).where(*within, sa.text("duly_buckets.errors > 0")).scalar_subquery()


def sample_errors(now: Micros, chosen: Range) -> sa.Subquery:
    """Build the errors that have not been rolled up yet, with the columns `task` and `errors`."""
    each = sa.case((samples.c.errors > MAX_SAMPLE, MAX_SAMPLE), (samples.c.errors > 0, samples.c.errors), else_=1)
    errors = _total(each).label("errors")
    erring = (samples.c.failed | (samples.c.errors > 0), samples.c.at.between(chosen.first(now), now))
    return sa.select(samples.c.task, errors).where(*erring).group_by(samples.c.task).subquery()


def _total(counts: sa.ColumnElement[Any]) -> sa.ColumnElement[int]:
    """Build a sum that stops at `_FULL`. It adds floats, as SQLite fails the whole query when integers overflow."""
    total = sa.func.sum(sa.cast(counts, sa.Double))
    return sa.cast(sa.case((total > _FULL, _FULL), else_=total), sa.BigInteger)
