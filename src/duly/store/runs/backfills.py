"""How far each backfill has come."""

from collections.abc import Collection

import sqlalchemy as sa

from duly.store.tables.runs import BackfillRecord, backfills
from duly.store.transaction import Tx
from duly.timing.instants import Micros


def add(tx: Tx, task: str, start: Micros, end: Micros, chunk: int | None, root_id: int | None = None) -> BackfillRecord:
    values = {"task": task, "span_start": start, "span_end": end, "reached": start, "chunk": chunk, "root_id": root_id}
    return tx.all(BackfillRecord, sa.insert(backfills).values(values).returning(backfills))[0]


def get(tx: Tx, backfill_id: int) -> BackfillRecord | None:
    return tx.first(BackfillRecord, sa.select(backfills).where(backfills.c.id == backfill_id))


def unfinished(tx: Tx, task: str) -> list[BackfillRecord]:
    query = sa.select(backfills).where(backfills.c.task == task, backfills.c.reached < backfills.c.span_end)
    return tx.all(BackfillRecord, query.order_by(backfills.c.id))


def of_span(tx: Tx, tasks: Collection[str], start: Micros, end: Micros) -> list[BackfillRecord]:
    """Return the tasks' backfills of exactly this span, finished or not, oldest first."""
    query = sa.select(backfills).where(backfills.c.span_start == start, backfills.c.span_end == end)
    return tx.all(BackfillRecord, query.where(tx.among(backfills.c.task, tasks)).order_by(backfills.c.id))


def advance(tx: Tx, backfill_id: int, start: Micros, end: Micros) -> bool:
    unmoved = sa.and_(backfills.c.id == backfill_id, backfills.c.reached == start)
    return tx.execute(sa.update(backfills).where(unmoved).values(reached=end)).rowcount > 0


def set_chunk(tx: Tx, backfill_id: int, chunk: int) -> None:
    tx.execute(sa.update(backfills).where(backfills.c.id == backfill_id).values(chunk=chunk))


def end_where_reached(tx: Tx, ids: Collection[int]) -> None:
    tx.execute(sa.update(backfills).where(tx.among(backfills.c.id, ids)).values(span_end=backfills.c.reached))


def forget(tx: Tx, tasks: Collection[str]) -> None:
    tx.execute(sa.delete(backfills).where(tx.among(backfills.c.task, tasks)))
