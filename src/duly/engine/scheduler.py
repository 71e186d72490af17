"""Enqueues a run for each occurrence as it comes due. Any number of schedulers may run; there is no leader."""

import logging
import time

from duly.model.settings import Settings
from duly.store.database import Store
from duly.store.definitions import tasks
from duly.store.transaction import Tx
from duly.timing.instants import MINUTE, SECOND, Micros, iso
from duly.transitions import triggers
from duly.transitions.definitions import catalog
from duly.transitions.schedules import clock_changes, timed_pauses
from duly.transitions.schedules.fire import fire_due
from duly.transitions.timetables.advance import advance_timetables

log = logging.getLogger(__name__)

BATCH = 512
_CONTENDED_PAUSE = 0.01


class SchedulerStep:
    """Calls `tick` in a transaction, and works out how long to sleep."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._poll = settings.poll.total_seconds()
        self._last_seen: tuple[Micros, float] | None = None
        """The store's time and the monotonic time at the last step."""

    def step(self) -> float:
        zone_rules = clock_changes.installed_zone_rules() if self._last_seen is None else None
        with self._store.write() as tx:
            began = time.monotonic()
            if zone_rules:
                clock_changes.adopt_zone_rules(tx, zone_rules)
            self._check_clock(tx, tx.now, began)
            busy, next_due = tick(tx, tx.now)
        self._last_seen = tx.now, began
        if next_due is None:
            return 0 if busy else self._poll
        if next_due <= tx.now:
            return 0 if busy else _CONTENDED_PAUSE
        return min(self._poll, (next_due - tx.now) / SECOND - (time.monotonic() - began))

    def _check_clock(self, tx: Tx, now: Micros, monotonic: float) -> None:
        """Log a jump of the clock, and replan the schedules at start or after a large step back."""
        if self._last_seen is not None:
            before, monotonic_before = self._last_seen
            jump = now - before - round((monotonic - monotonic_before) * SECOND)
            if abs(jump) > MINUTE:
                log.warning("The clock jumped, or the machine slept: it read %s and now %s.", iso(before), iso(now))
            if now > before - clock_changes.CORRECTION:
                return
        clock_changes.recover_from_jump(tx, now)


def tick(tx: Tx, now: Micros) -> tuple[bool, Micros | None]:
    """Process one batch of all that is due. Returns whether there was any, and when something is due next."""
    busy = fire_due(tx, now, BATCH)
    upcoming = [tasks.earliest_due(tx)]
    if catalog.current(tx).timed_pauses:
        moved, next_change = timed_pauses.poll(tx, now)
        busy |= moved
        upcoming = [tasks.earliest_due(tx), next_change]
    for poll in triggers.POLLS:
        if poll(tx, now, BATCH):
            busy = True
            upcoming.append(now)
    if catalog.current(tx).stored_timetables:
        moved, next_due = advance_timetables(tx, now)
        busy |= moved and next_due is not None and next_due <= now
        upcoming.append(next_due)
    return busy, min((due for due in upcoming if due is not None), default=None)
