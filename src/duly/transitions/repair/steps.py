"""Choosing the steps that a retry runs. An attempt runs every step that has no record of having been got past."""

import json
from collections.abc import Collection, Iterator
from dataclasses import replace

from duly.model.runs.outcome import Part
from duly.model.runs.overrides import OVERRULED, Ending, describe_ending
from duly.model.tasks.step_paths import PlacedStep
from duly.store.runs import progress
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros


def forget(tx: Tx, run_id: int, paths: Collection[str] | None) -> None:
    """Have these steps, or the whole task, run again with all that is within them."""
    wanted = None if paths is None else set(paths)
    parts = [
        part for part in progress.parts_of(tx, run_id) if wanted is None or not wanted.isdisjoint(_outward(part.step))
    ]
    progress.remove_parts(tx, run_id, {part.step for part in parts})
    # The notes of an unfinished step stay: they may name work that is still running elsewhere.
    finished = {(part.step, part.item) for part in parts if part.state == "succeeded"}
    notes = [name for name in progress.notes_of(tx, run_id) if name.startswith("[")]
    progress.remove_notes(tx, run_id, [name for name in notes if tuple(json.loads(name)[:2]) in finished])


def reenter(tx: Tx, run_id: int, placed: PlacedStep) -> None:
    """Have the steps that a step is within entered again. What else is within them stays done."""
    outer = {each.path for each in placed.ancestors()}
    parts = [part for part in progress.parts_of(tx, run_id) if part.step in outer]
    progress.save_parts(tx, run_id, [Part(it.step, it.item, "waiting", it.attempt, it.position) for it in parts])


def skip(tx: Tx, now: Micros, run: RunRecord, path: str, message: str) -> Ending | None:
    """Have a step count as got past. Returns how it had really ended, if it had started."""
    parts = progress.parts_of(tx, run.id)
    last = max((part.position for part in parts), default=0)
    part = next((each for each in parts if (each.step, each.item) == (path, "")), None)
    part = part or Part(path, "", "waiting", run.attempt, last + 1)
    was = None if part.started_at is None else Ending(state=part.state, reason=part.reason, message=part.message)
    skipped = replace(
        part,
        state="skipped",
        reason=OVERRULED,
        message=f"{message} {describe_ending(was)}" if was else message,
        ended_at=part.ended_at or now,
        result=None,
        value={"window": [run.window_start, run.window_end]} if run.window_end is not None else None,
    )
    progress.save_parts(tx, run.id, [skipped])
    return was


def _outward(path: str) -> Iterator[str]:
    """Yield a step's path, and those of the steps that it is within."""
    while path:
        yield path
        path = path.rpartition("/")[0]
