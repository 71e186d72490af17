"""Raising events. Each commits with its cause, and the scheduler turns it into a run."""

from collections.abc import Collection, Iterable

from duly.store.definitions import tasks
from duly.store.runs import events
from duly.store.runs.events import Event
from duly.store.runs.queue import ClaimedRun
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog

_START_EVENTS = {
    "hand": "started_by_hand",
    "schedule": "started_on_schedule",
    "event": "started_on_schedule",
    "timetable": "started_on_schedule",
}


def emit(tx: Tx, now: Micros, raised: Iterable[Event]) -> None:
    subscribers = catalog.current(tx).subscribers
    if not subscribers:
        return
    rows = [
        (subscriber.task, event)
        for event in raised
        for subscriber in subscribers.get((event.type, event.task), ())
        if subscriber.start <= now and (subscriber.end is None or now <= subscriber.end)
    ]
    if rows:
        events.add(tx, now, rows)
        tx.signal("schedule")


def emit_started(tx: Tx, now: Micros, orders: Iterable[ClaimedRun]) -> None:
    """A retry is no new start."""
    starts = (order for order in orders if order.attempt == 1 and order.origin in _START_EVENTS)
    emit(tx, now, (Event(_START_EVENTS[order.origin], order.task, order.id) for order in starts))


def emit_scheduled(tx: Tx, now: Micros, names: Iterable[str]) -> None:
    """For those of the tasks that now wait for a next time."""
    subscribers = catalog.current(tx).subscribers
    watched: Collection[str] = {name for name in names if ("scheduled", name) in subscribers} if subscribers else ()
    rows = tasks.named(tx, watched).values()
    emit(tx, now, (Event("scheduled", row.name) for row in rows if _awaits_more(row, now)))


def _awaits_more(row: Row, now: Micros) -> bool:
    if row.kind in ("event", "at_startup"):
        return row.paused_at is None and (row.ends_at is None or now <= row.ends_at)
    return row.next_run is not None
