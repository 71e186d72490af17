"""The positions that do not follow a watermark, and which run is using them."""

import json
from collections.abc import Collection, Mapping

import sqlalchemy as sa

from duly.model.runs.positions import Position
from duly.model.runs.state import RunState
from duly.store.runs import progress
from duly.store.tables.definitions import meta
from duly.store.tables.runs import notes, positions, runs
from duly.store.transaction import Tx

_HELD = "duly:holds-positions"


def _prefix(task: str) -> str:
    return f"position:{task}:"


def _of_task(task: str) -> sa.ColumnElement[bool]:
    return sa.func.substr(meta.c.name, 1, len(_prefix(task))) == _prefix(task)


def of_task(tx: Tx, task: str) -> dict[str, Position]:
    """Return all of a task's positions, those that follow its watermark included."""
    instants = tx.pairs(sa.select(positions.c.name, positions.c.at).where(positions.c.task == task))
    values = tx.pairs(sa.select(meta.c.name, meta.c.value).where(_of_task(task)))
    found = {name: Position(value=at, version=0) for name, at in instants.items()}
    for name, text in values.items():
        position = json.loads(text)
        if position["value"] is None and (key := name.removeprefix(_prefix(task))) in instants:
            position["value"] = instants[key]
        found[name.removeprefix(_prefix(task))] = position
    return dict(sorted(found.items()))


def save(tx: Tx, task: str, changed: Mapping[str, Position]) -> None:
    """Store positions, in place of any of the same keys that followed the watermark."""
    if not changed:
        return
    tx.execute(sa.delete(positions).where(positions.c.task == task, tx.among(positions.c.name, changed)))
    tx.upsert(meta, [{"name": _prefix(task) + key, "value": json.dumps(each)} for key, each in changed.items()])


def forget(tx: Tx, tasks: Collection[str]) -> None:
    for task in tasks:
        tx.execute(sa.delete(meta).where(_of_task(task)))


def holder(tx: Tx, task: str) -> int | None:
    """Return the run whose running attempt is using the task's positions."""
    query = sa.select(runs.c.id, runs.c.fencing_token, notes.c.value).join_from(
        runs, notes, notes.c.run_id == runs.c.id
    )
    is_running = runs.c.ended_at.is_(None) & (runs.c.state == RunState.RUNNING)
    held = tx.execute(query.where(runs.c.task == task, is_running, notes.c.name == _HELD))
    return next((run_id for run_id, token, held_with in held if token == held_with), None)


def hold(tx: Tx, run_id: int, fencing_token: int) -> None:
    """Mark an attempt as using its task's positions. The mark expires when the attempt ends."""
    progress.save_note(tx, run_id, _HELD, fencing_token)
