"""Claims runs and records their results. One transaction does both, for as many as there are."""

import json
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from duly.engine.heartbeat import BEATS_PER_LEASE, Heartbeat
from duly.engine.worker.attempt import AttemptRunner
from duly.engine.worker.result_buffer import ResultBuffer
from duly.engine.worker.threads import JobThreads
from duly.errors import StoreUnavailable
from duly.execution.job import STALE
from duly.execution.launcher import Launcher
from duly.model.settings import Settings
from duly.store.database import Store
from duly.store.runs import queue
from duly.store.runs.queue import Claimant
from duly.store.transaction import Tx
from duly.timing.instants import SECOND
from duly.transitions.definitions import catalog
from duly.transitions.runs.attempt import Claim
from duly.transitions.runs.claim import claim_runs, reclaim

Key = tuple[int, int]
"""A run's id and the number of the claim."""

_LARGEST_CLAIM = 512
_REPORT_EVERY = 0.2
_GATHER_FOR = 0.005
_GATHER_FOR_EACH = 0.0001


class Worker:
    def __init__(self, store: Store, settings: Settings, presence: Heartbeat, launcher: Launcher) -> None:
        self.wake: Callable[[], None] = lambda: None
        """Set by whoever runs the loop."""
        self.drained = threading.Event()
        self._store = store
        self._settings = settings
        self._presence = presence
        self._launcher = launcher
        self._claimant = Claimant(presence.id, settings.machine, settings.categories or None)
        self._threads = JobThreads()
        self._reports = ResultBuffer()
        self._attempts: dict[Key, AttemptRunner] = {}
        self._draining = False
        self._reloads = 0
        # Monotonic deadlines. A signal brings one forward to 0.
        self._look_at = 0.0
        self._compare_at = 0.0
        self._gather_until = 0.0
        self._awaited = 0

    @property
    def load(self) -> int:
        return len(self._attempts)

    def look_for_work(self) -> None:
        self._look_at = 0
        self.wake()

    def check_cancellations(self) -> None:
        """Something may have been cancelled, or taken from this worker."""
        self._compare_at = 0
        self.look_for_work()

    def restrict(self, task: str, until_id: int) -> None:
        self._claimant = replace(self._claimant, only_task=task, only_until=until_id)
        self.look_for_work()

    def drain(self) -> None:
        self._draining = True
        self.wake()

    def close(self) -> None:
        self._threads.close()
        self._launcher.close()

    def step(self) -> float:
        now = time.monotonic()
        if self._presence.reloads > self._reloads:
            self._launcher.reload()
        self._reloads = self._presence.reloads
        if self._awaited > 0 and now < self._gather_until:
            return self._gather_until - now
        self._awaited = 0
        self._threads.spread()
        has_room = not self._draining and self.load < self._settings.concurrency
        if self._reports or now >= self._compare_at or (has_room and now >= self._look_at):
            self._exchange(now)
        if self._reports or self._awaited > 0:
            return 0
        if self._draining and not self._attempts:
            self.drained.set()
        has_room = not self._draining and self.load < self._settings.concurrency
        delay = min(self._compare_at, self._look_at if has_room else self._compare_at) - time.monotonic()
        return min(delay, _REPORT_EVERY) if self._attempts else delay

    def _exchange(self, now: float) -> None:
        comparing = now >= self._compare_at
        self._look_at = now + self._settings.poll.total_seconds()
        if comparing:
            self._compare_at = now + min(self._settings.lease / BEATS_PER_LEASE, self._settings.poll).total_seconds()
        try:
            with self._store.write() as tx:
                ended = {_key(claim) for claim in self._reports.write(tx, tx.now)}
                stops, claims = self._compare(tx, ended) if comparing else ({}, [])
                claims += self._claim(tx, self.load - len(ended) + len(claims))
                connections = catalog.current(tx).connections if claims else {}
        except Exception as error:
            # The commit may have gone through with only its reply lost. Comparing finds such claims.
            self._compare_at = self._look_at = 0
            if not isinstance(error, StoreUnavailable):
                self._reports.write_apart(self._store)
            raise
        self._reports.written()
        for key in ended:
            self._attempts.pop(key, None)
        for key, reason in stops.items():
            self._attempts[key].stop.request(reason)
        self._start(claims, connections)

    def _compare(self, tx: Tx, ended: set[Key]) -> tuple[dict[Key, str], list[Claim]]:
        """Which jobs must stop, and which runs the store says are ours though we have not started them."""
        ours = {(run_id, claims): stop for run_id, claims, stop in queue.running_on(tx, self._presence.id)}
        stops = dict.fromkeys(self._attempts.keys() - ended - ours.keys(), STALE)
        stops |= {key: json.loads(stop)["reason"] for key, stop in ours.items() if stop and key in self._attempts}
        unknown = [run_id for run_id, _ in ours.keys() - self._attempts.keys()]
        return stops, reclaim(tx, unknown) if unknown else []

    def _claim(self, tx: Tx, load: int) -> list[Claim]:
        if self._draining:
            tx.signal("work")  # what has just ended may let another worker start something
            return []
        wanted = min(self._settings.concurrency - load, _LARGEST_CLAIM)
        if wanted <= 0:
            return []
        if self._claimant.id != self._presence.id:
            self._claimant = replace(self._claimant, id=self._presence.id)
        claims = claim_runs(tx, tx.now, self._claimant, wanted)
        if len(claims) == wanted:
            self._look_at = 0
        elif (delayed := queue.next_delayed(tx, tx.now)) is not None:
            self._look_at = min(self._look_at, time.monotonic() + (delayed - tx.now) / SECOND)
        return claims

    def _start(self, claims: list[Claim], connections: Mapping[str, str]) -> None:
        attempts = [
            AttemptRunner(claim, connections, self._store, self._launcher, self._reports, self._job_ended)
            for claim in claims
        ]
        self._attempts.update((_key(attempt.claim), attempt) for attempt in attempts)
        if self._look_at == 0 and len(attempts) > 1:
            # More is waiting. Short jobs get a moment to end together, or each would cost a commit of its own.
            self._awaited = len(attempts)
            self._gather_until = time.monotonic() + _GATHER_FOR + _GATHER_FOR_EACH * len(attempts)
            self._threads.run_in_lanes(attempts)
        else:
            self._threads.run(attempts)

    def _job_ended(self) -> None:
        self._awaited -= 1  # a lost update only lets the moment run out
        if self._awaited <= 0:
            self.wake()


def _key(claim: Claim) -> Key:
    return claim.order.id, claim.order.claims
