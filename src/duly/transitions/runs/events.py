"""Raising events. Each commits with its cause, and the scheduler turns it into a run."""

from collections.abc import Collection, Iterable

from duly.store.definitions import tasks
from duly.store.runs import events
from duly.store.runs.events import Event
from duly.store.runs.queue import ClaimedRun
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog
from duly.transitions.runs.claimed import is_live

_START_EVENTS = {"hand": "started_by_hand"} | dict.fromkeys(("schedule", "event", "timetable"), "started_on_schedule")


def emit(tx: Tx, now: Micros, raised: Iterable[Event], only: Collection[str] | None = None) -> None:
    """Store each event once for every task that waits for it, or for `only` those of them."""
    known = catalog.current(tx)
    if not (subscribers := known.subscribers):
        return
    rows = [
        (subscriber.task, event)
        for event in raised
        for subscriber in subscribers.get((event.type, event.task), ())
        if subscriber.start <= now and (subscriber.end is None or now <= subscriber.end)
        if not known.has_timed_pause(subscriber.task, now) and (only is None or subscriber.task in only)
    ]
    if rows:
        events.add(tx, now, rows)
        tx.signal("schedule")


def emit_started(tx: Tx, now: Micros, runs: Iterable[ClaimedRun]) -> None:
    """Raise the start events of runs. A retry is not a new start."""
    if starts := [run for run in runs if run.attempt == 1 and run.origin in _START_EVENTS and is_live(run)]:
        emit(tx, now, map(_started, starts))


def _started(run: ClaimedRun) -> Event:
    return Event(_START_EVENTS[run.origin], run.task, run.id, None, run.window_start, run.window_end, run.business_date)


def emit_scheduled(tx: Tx, now: Micros, names: Iterable[str]) -> None:
    """Raise `scheduled` for those of the tasks that now wait for a next time."""
    if subscribers := catalog.current(tx).subscribers:
        watched = tasks.named(tx, {name for name in names if ("scheduled", name) in subscribers}).values()
        emit(tx, now, (Event("scheduled", task.name) for task in watched if _will_run_again(task, now)))


def _will_run_again(task: TaskRecord, now: Micros) -> bool:
    if task.untimed:
        return task.paused_at is None and (task.ends_at is None or now <= task.ends_at)
    return task.next_run is not None
