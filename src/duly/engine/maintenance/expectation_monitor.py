"""Noticing what does not happen. Any number of nodes may watch: the store lets one of them react."""

import heapq
import time
from collections.abc import Sequence

from duly.model.settings import Settings
from duly.store import meta
from duly.store.alerts import alert_state
from duly.store.database import Store
from duly.timing.instants import MINUTE, SECOND, Micros
from duly.transitions.alerts import alerts, expectations, no_worker, success_every
from duly.transitions.alerts.no_worker import MissingWorker

GRACE = MINUTE
"""How long work may be unserved before that is reported, so that a worker can restart in peace."""
_BATCH = 200
_LOOK_FOR_GAPS_EVERY = 5 * SECOND
_LONGEST_REST = 10.0


class ExpectationMonitor:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._interval = min(settings.poll.total_seconds(), 1.0)
        self._unserved_since: dict[MissingWorker, Micros] = {}
        self._gaps_seen_at: Micros = 0
        self._generation: str | None = None
        self._agenda: list[tuple[Micros, str]] = []
        """A heap of when to look at each task with `success_every`."""

    def step(self) -> float:
        began = time.thread_time()
        try:
            busy = self._watch()
        except Exception:
            # After an outage every worker looks gone, and the agenda may have lost what was taken from it.
            self._unserved_since, self._generation = {}, None
            raise
        # A very long queue is looked at less often, so that watching takes no more than a tenth of a core.
        return 0 if busy else min(max(self._interval, 10 * (time.thread_time() - began)), _LONGEST_REST)

    def _watch(self) -> bool:
        """Tells whether more is due. With all in order, it takes one transaction."""
        with self._store.read() as tx:
            suspects = expectations.overdue_runs(tx, tx.now)
            generation = meta.read(tx, "generation")
            reminders_due = alert_state.any_due(tx, tx.now, "failing")
        self._enforce(suspects)
        if not 0 <= tx.now - self._gaps_seen_at < _LOOK_FOR_GAPS_EVERY:
            self._watch_gaps()
        has_agenda = generation != self._generation or bool(self._agenda and self._agenda[0][0] < tx.now)
        return (has_agenda and self._watch_successes()) | (reminders_due and self._remind())

    def _enforce(self, suspects: Sequence[int]) -> None:
        for start in range(0, len(suspects), _BATCH):
            with self._store.write() as tx:
                expectations.enforce(tx, tx.now, suspects[start : start + _BATCH])

    def _watch_gaps(self) -> None:
        with self._store.read() as tx:
            gaps, reported = no_worker.gaps(tx, tx.now), no_worker.reported(tx, tx.now)
        self._gaps_seen_at = now = tx.now
        self._unserved_since = {gap: min(now, self._unserved_since.get(gap, now)) for gap in gaps}
        lasting = [gap for gap, since in self._unserved_since.items() if now - since >= GRACE and gap not in reported]
        served = [gap for gap, is_served in reported.items() if is_served]
        if lasting or served:
            with self._store.write() as tx:
                no_worker.forget(tx, served)
                for gap in lasting:
                    no_worker.report(tx, tx.now, gap, gaps[gap])
            self._unserved_since |= dict.fromkeys(lasting, now)  # nobody may have wanted to hear of it

    def _watch_successes(self) -> bool:
        """Tells whether more are due."""
        with self._store.read() as tx:
            if (generation := meta.read(tx, "generation")) != self._generation:
                self._generation, self._agenda = generation, sorted((0, name) for name in success_every.candidates(tx))
            due: list[str] = []
            while self._agenda and self._agenda[0][0] < tx.now and len(due) < _BATCH:
                due.append(heapq.heappop(self._agenda)[1])
            outlooks = list(success_every.outlooks(tx, tx.now, due)) if due else []
        for each in outlooks:
            heapq.heappush(self._agenda, (each.look_again_at, each.record.task))
        if dry := [each.record.task for each in outlooks if each.broken]:
            with self._store.write() as tx:
                success_every.enforce(tx, tx.now, dry)
        return len(due) == _BATCH

    def _remind(self) -> bool:
        with self._store.write() as tx:
            return alerts.remind(tx, tx.now, 5 * _BATCH) == 5 * _BATCH
