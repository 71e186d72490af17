"""The definition that a run is pinned to, for the commands that must know its steps."""

from typing import NamedTuple

from duly.engine.worker.attempt import pinned_tasks
from duly.errors import Refused
from duly.model.tasks.step_paths import PlacedStep, all_steps
from duly.model.tasks.task import Task
from duly.store.definitions import revisions
from duly.store.runs import backfills, task_status
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.transitions.definitions import parsed


class Pinned(NamedTuple):
    task: Task
    steps: list[PlacedStep]
    windowed: bool


def pinned(tx: Tx, run: RunRecord) -> Pinned:
    """Load a run's revision, with the tasks that are its steps."""
    if (body := revisions.get(tx, run.task, run.revision)) is None:
        raise Refused(f"Revision {run.revision} of {run.task} is no longer kept. Start a new run: duly run {run.task}")
    try:
        task = parsed.definition(body.definition)
        steps = all_steps(task, pinned_tasks(tx, run.options.subtask_revisions or {}))
    except ValueError as error:
        raise Refused(f"The definition of run {run.id} cannot be read: {error}") from None
    return Pinned(task, steps, task.window is not None or run.origin == "backfill")


def window_is_unread(tx: Tx, run: RunRecord) -> bool:
    """Return whether the run has a window, and that is still the next one to be read."""
    if (basis := run.options.window) is None or run.window_end is None:
        return False
    if run.options.backfill_id:
        backfill = backfills.get(tx, run.options.backfill_id)
        return backfill is not None and backfill.reached == basis.watermark
    status = task_status.get(tx, run.task, lock=True)
    return status is not None and (status.watermark, status.moves) == (basis.watermark, basis.moves)
