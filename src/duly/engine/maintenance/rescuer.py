"""Takes over the runs of nodes whose lease has expired."""

from duly.engine.heartbeat import BEATS_PER_LEASE
from duly.model.settings import Settings
from duly.store.database import Store
from duly.timing.instants import SECOND, Micros, span
from duly.transitions.runs import rescue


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

    def step(self) -> float:
        last, self._last_contact = self._last_contact, None  # so that a failure breaks the contact
        with self._store.write() as tx:
            if last is None or not 0 <= tx.now - last <= 2.5 * self._interval:
                self._contact_since = tx.now
            self._steps += 1
            if self._steps % BEATS_PER_LEASE == 0:
                tx.dialect.end_frozen(tx.raw)
            rescued = rescue.rescue_runs(tx, tx.now, tx.now - self._contact_since)
        self._last_contact = tx.now
        return 0 if rescued == rescue.BATCH else self._interval / SECOND
