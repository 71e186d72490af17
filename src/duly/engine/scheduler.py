"""Enqueues a run for each occurrence as it comes due. Any number of schedulers may run; there is no leader."""

import logging
import time
from typing import NamedTuple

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
_STANDBY = SECOND // 4
"""While others fire the schedules, as a worker does that claims early, a scheduler checks this long after them."""


class Tick(NamedTuple):
    """What one batch has done, and what comes next."""

    busy: bool
    next_schedule: Micros | None
    next_other: Micros | None
    """For timetables, timed pauses and events."""

    @property
    def next_due(self) -> Micros | None:
        return min((due for due in (self.next_schedule, self.next_other) if due is not None), default=None)


class SchedulerStep:
    """Calls `tick` in a transaction, and computes how long to sleep."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._poll = settings.poll.total_seconds()
        self._last_seen: tuple[Micros, float] | None = None
        """The store's time and the monotonic time at the last step."""
        self._expected: Micros | None = None
        """When a schedule was due next, as of the last step."""
        self._sleeps_until = 0.0

    def step(self) -> float:
        zone_rules = clock_changes.installed_zone_rules() if self._last_seen is None else None
        with self._store.write() as tx:
            began = time.monotonic()
            if zone_rules:
                clock_changes.adopt_zone_rules(tx, zone_rules)
            self._check_clock(tx, tx.now, began)
            ticked = tick(tx, tx.now)
        self._last_seen = tx.now, began
        if (expected := ticked.next_schedule) and self._was_preceded(ticked, tx.now, began):
            ticked = ticked._replace(next_schedule=expected + _STANDBY)
        delay = self._delay(ticked, tx.now, began)
        self._expected, self._sleeps_until = expected, time.monotonic() + delay
        return delay

    def _was_preceded(self, ticked: Tick, now: Micros, began: float) -> bool:
        """Return whether somebody else has fired what this step woke for. It will take the next one too, or signal."""
        was_signalled = began < self._sleeps_until
        is_next_ahead = (ticked.next_schedule or 0) > now
        return (
            self._expected is not None
            and self._expected <= now
            and is_next_ahead
            and not (ticked.busy or was_signalled)
        )

    def _delay(self, ticked: Tick, now: Micros, began: float) -> float:
        if ticked.next_due is None:
            return 0 if ticked.busy else self._poll
        if ticked.next_due <= now:
            return 0 if ticked.busy else _CONTENDED_PAUSE
        return min(self._poll, (ticked.next_due - now) / SECOND - (time.monotonic() - began))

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


def tick(tx: Tx, now: Micros) -> Tick:
    """Process one batch of all that is due."""
    busy = fire_due(tx, now, BATCH)
    upcoming: list[Micros | None] = []
    if catalog.current(tx).timed_pauses:
        moved, next_change = timed_pauses.poll(tx, now)
        busy |= moved
        upcoming.append(next_change)
    for poll in triggers.POLLS:
        if poll(tx, now, BATCH):
            busy = True
            upcoming.append(now)
    if catalog.current(tx).stored_timetables:
        moved, next_due = advance_timetables(tx, now)
        busy |= moved and next_due is not None and next_due <= now
        upcoming.append(next_due)
    return Tick(busy, tasks.earliest_due(tx), min((due for due in upcoming if due is not None), default=None))
