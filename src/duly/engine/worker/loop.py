"""The worker's loop: one transaction records the results that have come in and claims runs for the free slots."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

from duly.engine.heartbeat import BEATS_PER_LEASE, Heartbeat
from duly.engine.worker.attempt import AttemptRunner
from duly.engine.worker.batching import BatchWindow
from duly.engine.worker.look_ahead import LookAhead
from duly.engine.worker.parallel_write import ParallelWrite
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
from duly.timing.instants import SECOND, Micros
from duly.transitions.definitions import catalog
from duly.transitions.runs.claim import Claimed, claim_runs, reclaim
from duly.transitions.runs.claimed import Claim
from duly.transitions.runs.early_claim import claim_early

ClaimKey = tuple[int, int]
"""A run's id and the fencing token of its claim."""

_MAX_CLAIM = 512
_LARGE_BATCH = 64  # for fewer runs, a second transaction costs more than it saves
_MAX_EARLY = 64  # each waits in a thread of its own
_REPORT_EVERY = 0.2
_LOCK_TIMEOUT = 0.25


class Worker:
    """Claims queued runs up to the node's concurrency, starts them in threads and records their results.

    `claims_early` is for a node that is also a scheduler: see `transitions/runs/early_claim.py`.
    """

    def __init__(
        self, store: Store, settings: Settings, heartbeat: Heartbeat, launcher: Launcher, *, claims_early: bool = False
    ) -> None:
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
        self._look_ahead = LookAhead(is_enabled=claims_early)
        self._results = ResultBuffer()
        self._attempts: dict[ClaimKey, AttemptRunner] = {}
        self._draining = False
        self._reloads = 0
        # A server can record the results of one half of the slots while the other half is claimed.
        self._has_two_writers = settings.concurrency >= 2 * _LARGE_BATCH and not store.dialect.has_one_writer
        self._largest_claim = min(settings.concurrency // (2 if self._has_two_writers else 1), _MAX_CLAIM)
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
        if self._claimant.id != self._heartbeat.id:  # it has joined again, and counts reloads from 0
            self._claimant = replace(self._claimant, id=self._heartbeat.id)
            self._reloads = 0
        self._reload_if_asked(self._heartbeat.reloads)
        if wait := self._batch.remaining():
            return wait
        self._threads.spread_batch()
        self._results.retry_postponed(self._store)
        if self._is_flooded(now):
            self._record_and_claim_in_parallel(now)
        elif self._results or now >= self._next_transaction():
            self._record_and_claim(now, self._results)
        if self._results or self._batch.is_open():
            return 0
        if self._draining and not self._attempts:
            self.drained.set()
        delay = self._next_transaction() - time.monotonic()
        return min(delay, _REPORT_EVERY) if self._attempts else delay

    def _reload_if_asked(self, reloads: int) -> None:
        if reloads > self._reloads:
            self._launcher.reload()
            self._reloads = reloads

    def _next_transaction(self) -> float:
        return min(self._reconcile_at, self._look_ahead.at, self._claim_at if self._has_slot() else math.inf)

    def _has_slot(self) -> bool:
        return not self._draining and self.load < self._settings.concurrency

    def _is_flooded(self, now: float) -> bool:
        """Return whether a large batch of results waits, and a large batch of runs can be claimed without its slots."""
        if not self._has_two_writers or self._draining or self._claim_at > 0 or now >= self._reconcile_at:
            return False
        return min(self._results.new_updates, self._settings.concurrency - self.load) >= _LARGE_BATCH

    def _record_and_claim_in_parallel(self, now: float) -> None:
        recording = ParallelWrite(self._store, self._results, _LOCK_TIMEOUT)
        try:
            self._record_and_claim(now, ResultBuffer())  # only claims, as `recording` has the results
        finally:
            self._forget(map(_key, recording.wait()))
            self._claim_at = 0  # the claim has not seen the runs that these results let start

    def _record_and_claim(self, now: float, results: ResultBuffer) -> None:
        reconciling = now >= self._reconcile_at
        self._claim_at = now + min(self._settings.poll.total_seconds(), LONGEST_SLEEP / SECOND)
        if reconciling:
            self._reconcile_at = now + min(self._settings.lease / BEATS_PER_LEASE, self._settings.poll).total_seconds()
        try:
            with self._store.write(lock_timeout=_LOCK_TIMEOUT) as tx:
                clock_offset = time.monotonic() - tx.now / SECOND
                ended = {_key(claim) for claim in results.write(tx, tx.now)}
                stops, found = self._reconcile(tx, ended) if reconciling else ({}, [])
                free = self._free_slots(tx, self.load - len(ended) + len(found))
                early = self._claim_early(tx, free)
                claimed = early or (claim_runs(tx, tx.now, self._claimant, free) if free else Claimed([], None))
                connections = catalog.current(tx).connections if found or claimed.claims else {}
        except Exception as error:
            # The commit may have gone through with only its reply lost. Reconciling finds such claims.
            self._reconcile_at = self._claim_at = 0
            if isinstance(error, Contention) or not isinstance(error, StoreUnavailable):
                results.write_separately(self._store)
            raise
        results.written()
        self._forget(ended)
        for key, reason in stops.items():
            self._attempts[key].stop.request(reason)
        self._plan_next(claimed, tx.now, clock_offset)
        self._reload_if_asked(claimed.reloads)
        self._start(found if early else found + claimed.claims, connections)
        if early:
            self._start_when_due(early.claims, connections, clock_offset)

    def _forget(self, ended: Iterable[ClaimKey]) -> None:
        for key in ended:
            self._attempts.pop(key, None)

    def _reconcile(self, tx: Tx, ended: set[ClaimKey]) -> tuple[dict[ClaimKey, str], list[Claim]]:
        """Compare with the store. Returns the jobs that must stop, and our claims that were never started."""
        ours = queue.running_on(tx, self._heartbeat.id)
        stops = dict.fromkeys(self._attempts.keys() - ended - ours.keys(), STALE)
        stops |= {key: stop.reason for key, stop in ours.items() if stop and key in self._attempts}
        unknown = [run_id for run_id, _ in ours.keys() - self._attempts.keys()]
        return stops, reclaim(tx, unknown) if unknown else []

    def _free_slots(self, tx: Tx, load: int) -> int:
        """Return how many runs to claim."""
        if self._draining:
            tx.signal("work")  # what has just ended may let another worker start something
            return 0
        self._heartbeat.unregister_lost_tasks(tx)
        return max(0, min(self._settings.concurrency - load, self._largest_claim))

    def _claim_early(self, tx: Tx, free: int) -> Claimed | None:
        """Return the early claims, or None if the queue needs an ordinary claim."""
        return claim_early(tx, tx.now, self._claimant, min(free, _MAX_EARLY)) if self._look_ahead.take() else None

    def _plan_next(self, claimed: Claimed, now: Micros, clock_offset: float) -> None:
        """Note when to claim again."""
        if claimed.again_at == now:
            self._claim_at = 0
        elif claimed.again_at is not None:
            self._claim_at = min(self._claim_at, claimed.again_at / SECOND + clock_offset)
        self._look_ahead.expect(claimed.next_due, clock_offset)

    def _add_attempts(
        self, claims: list[Claim], connections: Mapping[str, str], on_end: Callable[[], None]
    ) -> list[AttemptRunner]:
        attempts = [AttemptRunner(it, connections, self._store, self._launcher, self._results, on_end) for it in claims]
        self._attempts.update((_key(attempt.claim), attempt) for attempt in attempts)
        return attempts

    def _start_when_due(self, claims: list[Claim], connections: Mapping[str, str], clock_offset: float) -> None:
        attempts = self._add_attempts(claims, connections, self._early_job_ended)
        self._threads.run([partial(_call_at, it.claim.run.due_at / SECOND + clock_offset, it) for it in attempts])

    def _start(self, claims: list[Claim], connections: Mapping[str, str]) -> None:
        attempts = self._add_attempts(claims, connections, self._job_ended)
        if self._claim_at == 0 and len(attempts) > 1:
            # More is waiting. Short jobs get a moment to end together, or each would cost a commit of its own.
            self._batch.open(len(attempts))
            self._threads.run_batch(attempts)
        else:
            self._threads.run(attempts)

    def _job_ended(self) -> None:
        if self._batch.job_ended():
            self.wake()

    def _early_job_ended(self) -> None:
        if not self._look_ahead.is_near():
            self.wake()


def _call_at(monotonic: float, job: Callable[[], None]) -> None:
    time.sleep(max(0, monotonic - time.monotonic()))
    job()


def _key(claim: Claim) -> ClaimKey:
    return claim.run.id, claim.run.fencing_token
