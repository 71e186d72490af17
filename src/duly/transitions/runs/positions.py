"""Positions: how far a task has read each of its sources. One run at a time uses them."""

from duly.model.runs.positions import Position, Positions
from duly.store.runs import positions, progress, task_status
from duly.store.runs.progress import LogRow
from duly.store.runs.queue import ClaimedRun
from duly.store.transaction import Tx
from duly.text import abridged
from duly.timing.instants import Micros


def acquire(tx: Tx, run: ClaimedRun) -> dict[str, Position] | int:
    """Return the task's positions and keep them for this attempt, or return the id of the run that has them."""
    if run.origin == "backfill":
        return {}
    task_status.get(tx, run.task, lock=True)
    if (holder := positions.holder(tx, run.task)) not in (None, run.id):
        return holder
    positions.hold(tx, run.id, run.fencing_token)
    return positions.of_task(tx, run.task)


def save(tx: Tx, now: Micros, run: ClaimedRun, reached: Positions) -> None:
    """Store how far a job has read, except where a person or a later run has moved the position meanwhile."""
    status, basis = task_status.get(tx, run.task, lock=True), run.options.window
    if status is None:
        return
    stored = positions.of_task(tx, run.task)
    instants = {key: at for key, at in reached.items() if isinstance(at, int)}
    changes = {key: change for key, change in reached.items() if not isinstance(change, int)}
    if basis and basis.moves != status.moves:
        instants = {}
    moved = {key for key, change in changes.items() if key in stored and stored[key]["version"] != change["version"]}
    values = {key: change["value"] for key, change in changes.items() if key not in moved}
    values |= {key: None for key in instants if key in stored and stored[key]["version"]}
    saved = {key: next_version(stored.get(key), value) for key, value in values.items()}
    for key, change in changes.items():
        if key in saved and "basis" in change:
            saved[key]["basis"] = change["basis"]
    positions.save(tx, run.task, saved)
    task_status.set_positions(tx, run.task, instants)
    if kept := sorted(key for key in moved if stored[key]["value"] != changes[key]["value"]):
        names = abridged([repr(key) for key in kept], 10)
        text = f"These positions were moved after this run had read them, and stay where they were put: {names}."
        line = LogRow(run.id, run.fencing_token, None, run.attempt, run.task, run.project, now, "notice", text)
        progress.add_lines(tx, [line])


def next_version(before: Position | None, value: str | Micros | None) -> Position:
    return Position(value=value, version=before["version"] + 1 if before else 1)
