"""A run that fails before any job has started is a failure like any other."""

from duly.store.runs import results, task_status
from duly.store.runs.events import Event
from duly.store.runs.task_status import Latest
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.schedules import events


def count_failure(tx: Tx, now: Micros, task: str, run_id: int, *, is_live: bool = True) -> None:
    """Call it before raising the alert. Drafts and backfills are not live, and leave the task's standing alone."""
    results.sample(tx, [(task, now, 0, True, None)])
    if is_live:
        task_status.note(tx, [Latest(task, run_id, "failed", now, None, None, 1)])
        events.emit(tx, now, [Event("failed", task, run_id)])
