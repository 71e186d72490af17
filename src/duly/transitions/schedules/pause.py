"""A pause is not an outage: nothing is made up afterwards."""

from collections.abc import Collection

from duly.store.definitions import tasks
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog
from duly.transitions.schedules import events
from duly.transitions.schedules.fire import flush_due
from duly.transitions.schedules.plan import set_cursors


def pause_tasks(tx: Tx, now: Micros, names: Collection[str], by: str, reason: str | None) -> list[Row]:
    """The tasks that were not paused already."""
    rows = [row for row in tasks.named(tx, names, lock=True).values() if row.paused_at is None]
    if changing := [row.name for row in rows]:
        flush_due(tx, now, changing)
        tasks.update(tx, changing, paused_at=now, paused_by=by, pause_reason=reason, next_due=None, next_run=None)
        catalog.changed(tx)
    return rows


def resume_tasks(tx: Tx, now: Micros, names: Collection[str]) -> list[Row]:
    """The tasks that were paused."""
    rows = [row for row in tasks.named(tx, names, lock=True).values() if row.paused_at is not None]
    if changing := [row.name for row in rows]:
        tasks.update(tx, changing, paused_at=None, paused_by=None, pause_reason=None, resumed_at=now)
        catalog.changed(tx)
        set_cursors(tx, ((row, row.epoch, max(row.cursor, now)) for row in rows if row.rule), resuming=True)
        events.emit_scheduled(tx, now, changing)
    return rows
