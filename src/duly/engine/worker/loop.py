"""The worker's loop: one transaction records the results that have come in and claims runs for the free slots."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace

from duly.engine.heartbeat import BEATS_PER_LEASE, Heartbeat
from duly.engine.worker.attempt import AttemptRunner
from duly.engine.worker.batching import BatchWindow
from duly.engine.worker.result_buffer import ResultBuffer
from duly.engine.worker.threads import JobThreads
from duly.errors import StoreUnavailable
from duly.execution.job import STALE
from duly.execution.launcher import Launcher
from duly.model.runs.blockers import LONGEST_SLEEP
from duly.model.settings import Settings
from duly.store.database import Store
from duly.store.dialects.base import Contention
from duly.store.runs import queue
from duly.store.runs.queue import Claimant
from duly.store.transaction import Tx
from duly.timing.instants import SECOND
from duly.transitions.definitions import catalog
from duly.transitions.runs.claim import claim_runs, reclaim
from duly.transitions.runs.claimed import Claim

ClaimKey = tuple[int, int]
"""A run's id and the fencing token of its claim."""

_MAX_CLAIM = 512
_REPORT_EVERY = 0.2
_LOCK_TIMEOUT = 0.25


class Worker:
    """Claims queued runs up to the node's concurrency, starts them in threads and records their results."""

    def __init__(self, store: Store, settings: Settings, heartbeat: Heartbeat, launcher: Launcher) -> None:
        self.wake: Callable[[], None] = lambda: None
        """Set by whoever runs the loop."""
        self.drained = threading.Event()
        self._store = store
        self._settings = settings
        self._heartbeat = heartbeat
        self._launcher = launcher
        self._claimant = Claimant(heartbeat.id, settings.machine, settings.categories or None)
        self._threads = JobThreads()
        self._batch = BatchWindow()
        self._results = ResultBuffer()
        self._attempts: dict[ClaimKey, AttemptRunner] = {}
        self._draining = False
        self._reloads = 0
        # Monotonic deadlines. A signal brings one forward to 0.
        self._claim_at = 0.0
        self._reconcile_at = 0.0

    @property
    def load(self) -> int:
        return len(self._attempts) - self._results.postponed_results

    def look_for_work(self) -> None:
        self._claim_at = 0
        self.wake()

    def check_cancellations(self) -> None:
        """Check at the next step whether any running job was cancelled or taken from this worker."""
        self._reconcile_at = 0
        self.look_for_work()

    def restrict(self, task: str, until_id: int) -> None:
        """Claim only this task's runs, up to the given id."""
        self._claimant = replace(self._claimant, only_task=task, only_until=until_id)
        self.look_for_work()

    def drain(self) -> None:
        """Stop claiming. `drained` is set once the running jobs have ended and been recorded."""
        self._draining = True
        self.wake()

    def close(self) -> None:
        self._threads.close()
        self._launcher.close()

    def step(self) -> float:
        now = time.monotonic()
        if self._heartbeat.reloads > self._reloads:
            self._launcher.reload()
        self._reloads = self._heartbeat.reloads
        if wait := self._batch.remaining():
            return wait
        self._threads.spread_batch()
        self._results.retry_postponed(self._store)
        if self._results or now >= self._reconcile_at or (self._has_slot() and now >= self._claim_at):
            self._record_and_claim(now)
        if self._results or self._batch.is_open():
            return 0
        if self._draining and not self._attempts:
            self.drained.set()
        delay = min(self._reconcile_at, self._claim_at if self._has_slot() else self._reconcile_at) - time.monotonic()
        return min(delay, _REPORT_EVERY) if self._attempts else delay

    def _has_slot(self) -> bool:
        return not self._draining and self.load < self._settings.concurrency

    def _record_and_claim(self, now: float) -> None:
        reconciling = now >= self._reconcile_at
        self._claim_at = now + min(self._settings.poll.total_seconds(), LONGEST_SLEEP / SECOND)
        if reconciling:
            self._reconcile_at = now + min(self._settings.lease / BEATS_PER_LEASE, self._settings.poll).total_seconds()
        try:
            with self._store.write(lock_timeout=_LOCK_TIMEOUT) as tx:
                ended = {_key(claim) for claim in self._results.write(tx, tx.now)}
                stops, claims = self._reconcile(tx, ended) if reconciling else ({}, [])
                claims += self._claim(tx, self.load - len(ended) + len(claims))
                connections = catalog.current(tx).connections if claims else {}
        except Exception as error:
            # The commit may have gone through with only its reply lost. Reconciling finds such claims.
            self._reconcile_at = self._claim_at = 0
            if isinstance(error, Contention) or not isinstance(error, StoreUnavailable):
                self._results.write_separately(self._store)
            raise
        self._results.written()
        for key in ended:
            self._attempts.pop(key, None)
        for key, reason in stops.items():
            self._attempts[key].stop.request(reason)
        self._start(claims, connections)

    def _reconcile(self, tx: Tx, ended: set[ClaimKey]) -> tuple[dict[ClaimKey, str], list[Claim]]:
        """Compare with the store. Returns the jobs that must stop, and our claims that were never started."""
        ours = queue.running_on(tx, self._heartbeat.id)
        stops = dict.fromkeys(self._attempts.keys() - ended - ours.keys(), STALE)
        stops |= {key: stop.reason for key, stop in ours.items() if stop and key in self._attempts}
        unknown = [run_id for run_id, _ in ours.keys() - self._attempts.keys()]
        return stops, reclaim(tx, unknown) if unknown else []

    def _claim(self, tx: Tx, load: int) -> list[Claim]:
        if self._draining:
            tx.signal("work")  # what has just ended may let another worker start something
            return []
        wanted = min(self._settings.concurrency - load, _MAX_CLAIM)
        if wanted <= 0:
            return []
        if self._claimant.id != self._heartbeat.id:
            self._claimant = replace(self._claimant, id=self._heartbeat.id)
        self._heartbeat.unregister_lost_tasks(tx)
        claims, again_at = claim_runs(tx, tx.now, self._claimant, wanted)
        if again_at == tx.now:
            self._claim_at = 0
        elif again_at is not None:
            self._claim_at = min(self._claim_at, time.monotonic() + (again_at - tx.now) / SECOND)
        return claims

    def _start(self, claims: list[Claim], connections: Mapping[str, str]) -> None:
        attempts = [
            AttemptRunner(claim, connections, self._store, self._launcher, self._results, self._job_ended)
            for claim in claims
        ]
        self._attempts.update((_key(attempt.claim), attempt) for attempt in attempts)
        if self._claim_at == 0 and len(attempts) > 1:
            # More is waiting. Short jobs get a moment to end together, or each would cost a commit of its own.
            self._batch.open(len(attempts))
            self._threads.run_batch(attempts)
        else:
            self._threads.run(attempts)

    def _job_ended(self) -> None:
        if self._batch.job_ended():
            self.wake()


def _key(claim: Claim) -> ClaimKey:
    return claim.run.id, claim.run.fencing_token
