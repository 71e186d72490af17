"""Takes over the runs of nodes whose lease has expired."""

from duly.engine.heartbeat import BEATS_PER_LEASE
from duly.model.settings import Settings
from duly.store import nodes
from duly.store.database import Store
from duly.timing.instants import SECOND, Micros, span
from duly.transitions.runs import rescue
from duly.transitions.runs.blocking import wake_reserved_locks

_RECHECK_LOCKS_EVERY = 4 * BEATS_PER_LEASE


class Rescuer:
    """Rescues the runs of dead nodes, but only after a whole lease of unbroken contact with the store.

    After an outage, a sleep or a step of the clock, every node looks silent. Any of those breaks the contact, so
    the healthy ones get their time to be heard.
    """

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._interval = span(settings.lease) // BEATS_PER_LEASE
        self._contact_since: Micros = 0
        self._last_contact: Micros | None = None
        self._steps = 0
        self._workers: set[str] = set()

    def step(self) -> float:
        last, self._last_contact = self._last_contact, None  # so that a failure breaks the contact
        with self._store.write() as tx:
            if last is None or not 0 <= tx.now - last <= 2.5 * self._interval:
                self._contact_since = tx.now
            self._steps += 1
            if self._steps % BEATS_PER_LEASE == 0:
                tx.dialect.end_frozen(tx.raw)
            workers = {node.id for node in nodes.alive(tx, tx.now) if node.state == "active"}
            if self._workers - workers or self._steps % _RECHECK_LOCKS_EVERY == 1:
                wake_reserved_locks(tx)
            rescued = rescue.rescue_runs(tx, tx.now, tx.now - self._contact_since)
        self._last_contact, self._workers = tx.now, workers
        return 0 if rescued == rescue.BATCH else self._interval / SECOND
