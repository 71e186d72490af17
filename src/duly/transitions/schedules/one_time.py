"""Recording the only occurrence of a one-time schedule when a pause has covered it."""

from collections.abc import Iterable

from duly.model.runs.state import RunState
from duly.store.definitions import tasks
from duly.store.runs.new_runs import RunTrigger
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs.enqueue import SkippedOccurrence, record_skipped


def skip_paused(tx: Tx, now: Micros, resumed: Iterable[TaskRecord], until: Micros) -> None:
    """Write a skipped record for each of these still paused tasks whose one time lies before `until`, and is unfired.

    Without it, the task would show as completed with nothing in its history.
    """
    skipped = []
    for task in (each for each in resumed if each.kind == "once"):
        try:
            slot = parsed.timeline_of(task, catalog.current(tx).calendars).next_slot(task.cursor or 0)
        except (ValueError, LookupError):  # the scheduler records a broken schedule
            continue
        if slot and slot.at <= until:
            trigger = RunTrigger("schedule", f"s{task.epoch:x}", slot.at, slot.due, slot.nominal)
            message = f"The task was paused by {task.paused_by} at its only time."
            skipped.append(SkippedOccurrence(tasks.run_template(task), trigger, RunState.SKIPPED, "paused", message))
    if skipped:
        record_skipped(tx, now, skipped)
