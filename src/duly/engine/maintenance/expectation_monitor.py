"""Detects overdue runs, missing workers and tasks that have stopped succeeding."""

import heapq
import time
from collections.abc import Callable, Sequence
from functools import partial

from duly.engine.maintenance.deadline_monitor import DeadlineMonitor
from duly.model.settings import Settings
from duly.store import meta
from duly.store.alerts import alert_state
from duly.store.database import Store
from duly.store.dialects.base import Contention
from duly.store.transaction import Tx
from duly.timing.instants import MINUTE, SECOND, Micros
from duly.transitions.alerts import alerts, expectations, no_worker, success_every
from duly.transitions.alerts.no_worker import MissingWorker
from duly.transitions.repair import approvals

GRACE = MINUTE
"""How long runs may lack a worker before that is reported, so that a worker can restart in peace."""
_BATCH = 200
_LOCK_TIMEOUT = 0.25
_CHECK_WORKERS_EVERY = 5 * SECOND
_MAX_INTERVAL = 10.0
_Enforce = Callable[[Tx, Micros, Sequence[int]], None]


class ExpectationMonitor:
    """Checks expectations on a timer. Any number of nodes may do so: the store lets one of them react."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._interval = min(settings.poll.total_seconds(), 1.0)
        self._deadlines = DeadlineMonitor(store)
        self._missing_since: dict[MissingWorker, Micros] = {}
        self._workers_checked_at: Micros = 0
        self._generation: str | None = None
        self._next_checks: list[tuple[Micros, str]] = []
        """A heap of when to check each task with `success_every`."""

    def step(self) -> float:
        began = time.thread_time()
        try:
            busy = self._check()
        except Exception:
            # After an outage every worker looks gone, and the heap may have lost what was taken from it.
            self._missing_since, self._generation = {}, None
            raise
        # A very long queue is checked less often, so that watching takes no more than a tenth of a core.
        return 0 if busy else min(max(self._interval, 10 * (time.thread_time() - began)), _MAX_INTERVAL)

    def _check(self) -> bool:
        """Run the checks that are due, and return whether more are. With all in order, it takes one transaction."""
        with self._store.read() as tx:
            overdue = expectations.overdue_runs(tx, tx.now)
            unanswered = approvals.overdue(tx, tx.now)
            generation = meta.generation(tx)
            reminders_due = alert_state.any_due(tx, tx.now, "failing")
        self._in_batches(expectations.enforce, overdue)
        self._in_batches(partial(approvals.expire, check_failure=expectations.check_failure_streak), unanswered)
        if not 0 <= tx.now - self._workers_checked_at < _CHECK_WORKERS_EVERY:
            self._check_workers()
        checks_due = generation != self._generation or bool(self._next_checks and self._next_checks[0][0] < tx.now)
        busy = self._deadlines.step(tx.now, generation)
        return busy | (checks_due and self._check_success_deadlines()) | (reminders_due and self._remind())

    def _in_batches(self, enforce: _Enforce, overdue: Sequence[int]) -> None:
        for start in range(0, len(overdue), _BATCH):
            batch = overdue[start : start + _BATCH]
            if not self._try_to_enforce(enforce, batch) and len(batch) > 1:
                for run_id in batch:  # one locked row must not keep the others' breaches from being reported
                    self._try_to_enforce(enforce, [run_id])

    def _try_to_enforce(self, enforce: _Enforce, run_ids: Sequence[int]) -> bool:
        try:
            with self._store.write(lock_timeout=_LOCK_TIMEOUT) as tx:
                enforce(tx, tx.now, run_ids)
        except Contention:
            return False
        return True

    def _check_workers(self) -> None:
        """Report the workers that have been missing for `GRACE`, and clear the reports of those that are back."""
        with self._store.read() as tx:
            missing, reported = no_worker.missing_workers(tx, tx.now), no_worker.reported(tx, tx.now)
        if tx.now - self._workers_checked_at > GRACE:  # after a sleep or a jump of the clock, every worker looks gone
            self._missing_since = {}
        self._workers_checked_at = now = tx.now
        self._missing_since = {worker: min(now, self._missing_since.get(worker, now)) for worker in missing}
        to_report = [it for it, since in self._missing_since.items() if now - since >= GRACE and it not in reported]
        served = [worker for worker, is_served in reported.items() if is_served]
        if to_report or served:
            with self._store.write() as tx:
                no_worker.resolve(tx, served)
                for worker in to_report:
                    no_worker.report(tx, tx.now, worker, missing[worker])
            self._missing_since |= dict.fromkeys(to_report, now)  # nobody may have wanted to hear of it

    def _check_success_deadlines(self) -> bool:
        """Check `success_every` for a batch of tasks. Returns whether more are due."""
        with self._store.read() as tx:
            if (generation := meta.generation(tx)) != self._generation:
                self._generation = generation
                self._next_checks = sorted((0, name) for name in success_every.candidates(tx))
            due: list[str] = []
            while self._next_checks and self._next_checks[0][0] < tx.now and len(due) < _BATCH:
                due.append(heapq.heappop(self._next_checks)[1])
            deadlines = list(success_every.deadlines(tx, tx.now, due)) if due else []
        for each in deadlines:
            heapq.heappush(self._next_checks, (each.check_again_at, each.health.task))
        if breached := [each.health.task for each in deadlines if each.broken]:
            with self._store.write() as tx:
                success_every.enforce(tx, tx.now, breached)
        return len(due) == _BATCH

    def _remind(self) -> bool:
        with self._store.write() as tx:
            return alerts.remind(tx, tx.now, 5 * _BATCH) == 5 * _BATCH
