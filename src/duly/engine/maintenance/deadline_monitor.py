"""Checks each `finish_by` as its time of day passes."""

import heapq
import logging

from duly.store import nodes
from duly.store.alerts import alert_state
from duly.store.database import Store
from duly.store.definitions import tasks
from duly.store.timetables import timetables
from duly.store.transaction import Tx
from duly.timing.instants import DAY, MINUTE, Micros
from duly.transitions.alerts import deadlines
from duly.transitions.alerts.deadlines import Deadline
from duly.transitions.alerts.due_work import DueWork, Undone

log = logging.getLogger(__name__)
_BATCH = 50
_WAIT_FOR_SCHEDULER = MINUTE


class DeadlineMonitor:
    """Keeps the deadlines in the order in which they fall. After an outage, the last of each is checked."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._generation: str | None = None
        self._loaded = False
        self._next: list[tuple[Micros, str, Deadline]] = []
        self._waiting_since: Micros | None = None

    def step(self, now: Micros, generation: str | None) -> bool:
        """Check a batch of the deadlines that have passed, and return whether more have."""
        clock_went_back = bool(self._next) and self._next[0][0] > now + 2 * DAY
        if not self._loaded or generation != self._generation or clock_went_back:
            self._load(generation)
        if not (self._next and self._next[0][0] < now):
            return False
        self._loaded = False  # an error must not lose what is taken from the heap
        with self._store.read() as tx:
            found = [] if self._waits_for_scheduler(tx) else self._evaluate(tx)
        if found:
            with self._store.write() as tx:
                for deadline, at, undone in found:
                    deadlines.check(tx, tx.now, deadline, at, undone)
        self._loaded = True
        return len(found) == _BATCH

    def _load(self, generation: str | None) -> None:
        with self._store.read() as tx:
            found = {each.key: each for each in deadlines.everything(tx)}
            checked = alert_state.in_cooldown(tx, tx.now, "deadline", found)
        upcoming = {key: it.after(tx.now) if key in checked else it.last_until(tx.now) for key, it in found.items()}
        self._next = sorted((at, key, found[key]) for key, at in upcoming.items())
        self._generation, self._loaded = generation, True

    def _waits_for_scheduler(self, tx: Tx) -> bool:
        """A scheduler that is catching up after an outage is about to record what became of the work."""
        due = [tasks.earliest_due(tx), *(each.next_due for each in timetables.poll(tx))]
        is_behind = any(at is not None and at < self._next[0][2].last_until(tx.now) for at in due)
        if not is_behind or not any("scheduler" in node.roles for node in nodes.alive(tx, tx.now)):
            self._waiting_since = None
            return False
        self._waiting_since = self._waiting_since or tx.now
        return tx.now - self._waiting_since < _WAIT_FOR_SCHEDULER

    def _evaluate(self, tx: Tx) -> list[tuple[Deadline, Micros, Undone | None]]:
        found: list[tuple[Deadline, Micros, Undone | None]] = []
        known: dict[tuple[Micros, Micros], DueWork] = {}
        while self._next[0][0] < tx.now and len(found) < _BATCH:
            _, key, deadline = self._next[0]
            heapq.heapreplace(self._next, (deadline.after(tx.now), key, deadline))
            at = deadline.last_until(tx.now)
            try:
                found.append((deadline, at, deadlines.undone_at(tx, deadline, at, known)))
            except (ValueError, LookupError):  # a definition in its chain is broken, and its own runs say so
                log.exception("The deadline of %r cannot be checked", deadline.task)
        return found
