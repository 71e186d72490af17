"""Simulates the scheduler and the workers from one event to the next. Every job succeeds."""

import heapq
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from duly.engine.scheduler import tick
from duly.model.runs.options import StopRequest
from duly.model.runs.outcome import Outcome
from duly.store import nodes, snapshot
from duly.store.definitions import tasks
from duly.store.runs import queue, runs
from duly.store.runs.queue import Claimant
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.store.triggers import external_runs
from duly.timing.instants import SECOND, Micros
from duly.transitions.definitions import catalog
from duly.transitions.runs import events, external
from duly.transitions.runs.claim import claim_all, reclaim
from duly.transitions.runs.claimed import Claim
from duly.transitions.runs.finish import AttemptResult, finish_attempts
from duly.transitions.runs.stop import stop_run
from duly.transitions.runs.waits import WaitExplainer, WaitReason

UNMEASURED = SECOND
"""The duration of a task that has never succeeded. It is short, so that no wait or overlap is invented."""
TOO_MANY = "too_many"
_STEPS_PER_RUN = 6
_ELSEWHERE = ""  # stands for the worker of an external run


class Simulation:
    """Advances a sandbox store through time, and notes when each run starts, ends or has to wait."""

    def __init__(
        self, tx: Tx, durations: Mapping[str, Micros], max_per_task: int, sees: Callable[[str, str], bool] | None
    ) -> None:
        self.waits: dict[int, WaitReason] = {}
        self.ends: dict[int, Micros] = {}
        self.started: set[int] = set()
        self.conditional: set[int] = set()
        self.dropped: dict[str, Micros] = {}
        """The tasks that turned out too frequent, and when."""
        self._tx = tx
        self._durations = durations
        self._max_per_task = max_per_task
        self._sees = sees
        self._workers = [node for node in nodes.everything(tx) if "worker" in node.roles and node.only_task is None]
        self._loads: Counter[str] = Counter()
        self._starts: Counter[str] = Counter()
        self._running: list[tuple[Micros, int, str, Claim]] = []
        self._explained_until = 0

    def run_until(self, now: Micros, end: Micros, budget: int) -> Micros:
        """Simulate up to `end`, or until the budget of runs is spent. Returns the time reached."""
        tx = self._tx
        self._adopt_running(now)
        for _ in range(budget * _STEPS_PER_RUN):
            tx.now = now
            self._finish(now)
            next_due = tick(tx, now).next_due
            reported, next_report = self._report(now)
            started = self._start(now) or reported
            if not (started and catalog.current(tx).subscribers) and not (next_due is not None and next_due <= now):
                self._explain(now)
                next_end = self._running[0][0] if self._running else None
                ahead = [at for at in (next_due, next_end, next_report, queue.next_delayed(tx, now)) if at is not None]
                if not ahead or min(ahead) > end:
                    return end
                if len(self.started) > 2 * budget:
                    break
                now = min(ahead)
        return now

    def still_waiting(self, now: Micros, rows: Sequence[RunRecord]) -> dict[int, WaitReason]:
        return WaitExplainer(self._tx, now, self._sees).of_all([run for run in rows if run.state == "queued"])

    def _adopt_running(self, now: Micros) -> None:
        for run_id in snapshot.running(self._tx):
            try:
                claims, run = reclaim(self._tx, [run_id]), runs.get(self._tx, run_id)
            except ValueError:  # its definition cannot be read, so it is left running
                continue
            if claims and run and run.started_at is not None:
                self._begin(claims[0], run.worker or _ELSEWHERE, run.started_at, now)

    def _begin(self, claim: Claim, worker: str, started_at: Micros, now: Micros) -> None:
        run = claim.run._replace(expect=None)  # expectations would judge made-up measures
        task = claim.task.model_copy(update={"expect": None}) if claim.task.expect else claim.task
        self.ends[run.id] = max(now, started_at + self._durations.get(run.task, UNMEASURED))
        heapq.heappush(self._running, (self.ends[run.id], run.id, worker, replace(claim, run=run, task=task)))
        self._loads[worker] += 1

    def _finish(self, now: Micros) -> None:
        ended = []
        while self._running and self._running[0][0] <= now:
            _, _, worker, claim = heapq.heappop(self._running)
            self._loads[worker] -= 1
            ended.append(AttemptResult(claim, Outcome()))
        finish_attempts(self._tx, now, ended)
        for name in {result.claim.run.task for result in ended}:
            if self._starts[name] > self._max_per_task + 1:
                self._drop(name, now)

    def _drop(self, name: str, now: Micros) -> None:
        """Stop simulating a task that runs too often. A long catch-up shows only as it runs."""
        self.dropped.setdefault(name, now)
        tasks.unschedule(self._tx, [name])
        catalog.changed(self._tx)
        for run in runs.pending_of(self._tx, [name]):
            if run.state == "queued":
                stop_run(self._tx, now, run, StopRequest("cancelled", TOO_MANY, ""))

    def _report(self, now: Micros) -> tuple[bool, Micros | None]:
        """Let external jobs start on time. Returns whether any did, and when the next is due."""
        waiting = external_runs.all_waiting(self._tx) if catalog.current(self._tx).external else []
        due = [run for run in waiting if run.due_at <= now]
        for run in due:
            self._begin(external.start(self._tx, now, run.id), _ELSEWHERE, now, now)
            self._starts[run.task] += 1
            self.started.add(run.id)
        return bool(due), min((run.due_at for run in waiting if run.due_at > now), default=None)

    def _start(self, now: Micros) -> bool:
        started = False
        for node in self._workers:
            if (free := node.concurrency - self._loads[node.id]) <= 0:
                continue
            claimant = Claimant(node.id, node.host, tuple(node.categories) if node.categories else None)
            for claim in claim_all(self._tx, now, claimant, free):
                if claim.checks_conditions:
                    events.emit_started(self._tx, now, [claim.run])
                    if any(not condition.succeeded for condition in claim.task.when):
                        self.conditional.add(claim.run.id)
                self._begin(claim, node.id, now, now)
                self._starts[claim.run.task] += 1
                self.started.add(claim.run.id)
                started = True
        return started

    def _explain(self, now: Micros) -> None:
        """Note, once for each run that could not start at once, what it waits for."""
        if queued := snapshot.queued_after(self._tx, self._explained_until):
            self._explained_until = max(run.id for run in queued)
            self.waits |= self.still_waiting(now, queued)
