"""Pausing and resuming tasks. A pause is not an outage: nothing is made up afterwards."""

from collections.abc import Collection

from duly.model.runs.blockers import Blocker
from duly.store.definitions import tasks
from duly.store.runs import wakeups
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog
from duly.transitions.runs import events
from duly.transitions.runs.blocking import wake_reserved_locks
from duly.transitions.schedules.fire import fire_among, flush_due
from duly.transitions.schedules.plan import set_cursors


def pause_tasks(tx: Tx, now: Micros, names: Collection[str], by: str, reason: str | None) -> list[TaskRecord]:
    """Pause tasks, and return those that were not paused already. It waits for no row but theirs.

    What was due until now is still fired: one batch here, and the rest by a scheduler or by the resume.
    """
    active = [task for task in tasks.named(tx, names, lock=True).values() if task.paused_at is None]
    if changing := [task.name for task in active]:
        tasks.update(tx, changing, paused_at=now, paused_by=by, pause_reason=reason, next_run=None)
        tasks.update(tx, [task.name for task in active if task.next_due and task.next_due > now], next_due=None)
        fire_among(tx, now, changing)
        wakeups.for_tasks(tx, changing, Blocker.TURN)  # a run by hand no longer waits behind the paused ones
        wake_reserved_locks(tx)
        catalog.changed(tx)
    return active


def resume_tasks(tx: Tx, now: Micros, names: Collection[str]) -> list[TaskRecord]:
    """Resume tasks, and return those that were paused."""
    paused = [task for task in tasks.named(tx, names, lock=True).values() if task.paused_at is not None]
    if changing := [task.name for task in paused]:
        flush_due(tx, now, changing)
        tasks.update(tx, changing, paused_at=None, paused_by=None, pause_reason=None, resumed_at=now)
        wakeups.for_tasks(tx, changing, Blocker.TURN, Blocker.PAUSE)
        catalog.changed(tx)
        set_cursors(tx, (it._replace(paused_at=None, cursor=max(it.cursor or 0, now)) for it in paused if it.rule))
        events.emit_scheduled(tx, now, changing)
    return paused
