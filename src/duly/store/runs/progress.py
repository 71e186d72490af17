"""What a run writes as it goes: log lines, the records of its steps and items, and notes for later attempts."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.model.runs.log import OUTPUT
from duly.model.runs.outcome import Part
from duly.store.batches import batch_insert
from duly.store.tables.runs import logs, notes, parts
from duly.store.transaction import Tx
from duly.timing.instants import Micros


class LogRow(NamedTuple):
    run_id: int
    fencing_token: int
    line: int | None
    attempt: int
    task: str
    project: str
    at: Micros
    level: str
    text: str
    step: str | None = None
    item: str | None = None
    rank: int = OUTPUT


_ADD_LINES = batch_insert(logs, LogRow._fields, "DO NOTHING")
_PART = [field.name for field in fields(Part)]


def add_lines(tx: Tx, lines: Sequence[LogRow]) -> None:
    tx.write_many(_ADD_LINES, lines)


def parts_of(tx: Tx, run_id: int) -> list[Part]:
    query = sa.select(*(parts.c[name] for name in _PART)).where(parts.c.run_id == run_id)
    return [Part(*row) for row in tx.execute(query.order_by(parts.c.position, parts.c.step, parts.c.item))]


def part(tx: Tx, run_id: int, step: str) -> Part | None:
    query = sa.select(*(parts.c[name] for name in _PART)).where(parts.c.run_id == run_id)
    return next((Part(*row) for row in tx.execute(query.where(parts.c.step == step, parts.c.item == ""))), None)


def remove_parts(tx: Tx, run_id: int, steps: Collection[str]) -> None:
    """Delete the records of these steps and of their items."""
    tx.execute(sa.delete(parts).where(parts.c.run_id == run_id, tx.among(parts.c.step, steps)))


def cancel_waiting_parts(tx: Tx, now: Micros, run_ids: Collection[int]) -> None:
    if run_ids:
        waiting = sa.and_(tx.among(parts.c.run_id, run_ids), parts.c.state == "waiting")
        tx.execute(sa.update(parts).where(waiting).values(state="cancelled", ended_at=now))


def save_parts(tx: Tx, run_id: int, changed: Sequence[Part]) -> None:
    latest = {(part.step, part.item): part for part in changed}.values()
    tx.upsert(parts, [{"run_id": run_id, **{name: getattr(part, name) for name in _PART}} for part in latest])


def fail_running_parts(tx: Tx, now: Micros, run_id: int, reason: str) -> None:
    running = sa.and_(parts.c.run_id == run_id, parts.c.state == "running")
    tx.execute(sa.update(parts).where(running).values(state="failed", reason=reason, ended_at=now))


def notes_of(tx: Tx, run_id: int) -> dict[str, Any]:
    return tx.pairs(sa.select(notes.c.name, notes.c.value).where(notes.c.run_id == run_id))


def remove_notes(tx: Tx, run_id: int, names: Collection[str]) -> None:
    tx.execute(sa.delete(notes).where(notes.c.run_id == run_id, tx.among(notes.c.name, names)))


def save_note(tx: Tx, run_id: int, name: str, value: Any) -> None:
    """Save a value for later attempts. None deletes it."""
    if value is None:
        tx.execute(sa.delete(notes).where(notes.c.run_id == run_id, notes.c.name == name))
    else:
        tx.upsert(notes, [{"run_id": run_id, "name": name, "value": value}])
