"""Runs one attempt of a claimed run in a job thread, and connects the job to the store."""

import itertools
import json
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from duly.engine.files.run_file import run_on_file
from duly.engine.worker.result_buffer import JobUpdate, ResultBuffer
from duly.errors import BadValue, StoreUnavailable
from duly.execution import tracing
from duly.execution.execute import execute
from duly.execution.job import STALE, Job, Reporter, Stop
from duly.execution.launcher import Launcher
from duly.execution.output import storable
from duly.execution.project_access import access_of
from duly.execution.steps.progress import Fenced
from duly.model.runs.outcome import LogLine, Measures, Outcome, Part
from duly.model.runs.positions import Position
from duly.model.secrets import verbatim
from duly.model.tasks.limit_checks import check_limits, check_subtasks
from duly.model.tasks.projects import ProjectLimits
from duly.model.tasks.task import Task
from duly.store.database import Store
from duly.store.definitions import revisions
from duly.store.runs import progress, results
from duly.store.transaction import Tx
from duly.transitions.alerts import expectations
from duly.transitions.definitions import catalog
from duly.transitions.runs import events, positions
from duly.transitions.runs.claimed import Claim, is_live
from duly.transitions.timetables import periods
from duly.transitions.triggers import webhook

log = logging.getLogger(__name__)
T = TypeVar("T")
_LOCK_TIMEOUT = 0.1  # a thread that waits keeps one of the few connections
_OUTAGE_PAUSE = 0.5


class AttemptRunner:
    """Executes a claim when it is called. It is both the job's `Reporter` and its `AttemptStore`."""

    __slots__ = ("_buffer", "_connections", "_launcher", "_line_numbers", "_store", "_wake", "claim", "stop")

    def __init__(
        self,
        claim: Claim,
        connections: Mapping[str, str],
        store: Store,
        launcher: Launcher,
        buffer: ResultBuffer,
        wake: Callable[[], None],
    ) -> None:
        self.claim = claim
        self.stop = Stop()
        self._connections = connections
        self._store = store
        self._launcher = launcher
        self._buffer = buffer
        self._wake = wake
        self._line_numbers = itertools.count()

    def __call__(self) -> None:
        claim = self.claim
        try:
            job = job_for(claim, self._connections, self.stop, self)
            job.acquire_positions = self._acquire_positions
            outcome = self._execute_in_span(job) if tracing.is_enabled() else self._execute(job)
            if claim.run.options.undo_only and outcome.reason == "worker_lost":
                outcome.message = "The worker was lost, and what the run had done has been taken back."
        except Fenced:
            outcome = Outcome("cancelled", STALE)  # its fencing token is stale, and its slot comes free
        except BaseException as error:
            log.exception("Run %d failed outside its job", claim.run.id)
            outcome = Outcome("failed", "could_not_start", f"Duly itself failed with {type(error).__name__}.")
        self._buffer.add(JobUpdate(claim, time.monotonic(), outcome))
        self._wake()

    def _execute(self, job: Job) -> Outcome:
        run = self.claim.run
        if self.claim.limits:
            try:
                self._check_limits(self.claim.limits, job)
            except BadValue as error:
                return Outcome("failed", "could_not_start", storable(str(error)))
        if webhook.lacks_body(run.options.cause):
            job.cause = self._fenced(lambda tx: webhook.whole_cause(tx, run.id, run.options.cause))
        if file := run.options.file:
            return run_on_file(self.claim, file, self._fenced, lambda path: self._run(replace(job, item=path)))
        return self._run(job)

    def _check_limits(self, limits: ProjectLimits, job: Job) -> None:
        """The limits may have changed since the task was saved. An undo goes as far as each of its actions may."""
        if not self.claim.run.options.undo_only:
            check_limits(self.claim.task, limits)
        job.access.check_store(self._store.dialect.path)

    def _run(self, job: Job) -> Outcome:
        claim = self.claim
        undo_only = claim.run.options.undo_only
        return execute(
            claim.task, job, self._launcher, self, check_conditions=claim.checks_conditions, undo_only=undo_only
        )

    def _execute_in_span(self, job: Job) -> Outcome:
        with tracing.attempt_span(job.span_facts) as span:
            job.span = span
            outcome = self._execute(job)
            tracing.record_outcome(span, outcome.state, outcome.reason, outcome.message)
        return outcome

    def log(self, lines: Sequence[LogLine]) -> None:
        now = time.monotonic()
        for line in lines:
            self._buffer.add(JobUpdate(self.claim, now, line, next(self._line_numbers)))

    def measure(self, measures: Measures) -> None:
        self._buffer.add(JobUpdate(self.claim, time.monotonic(), replace(measures)))

    def save_note(self, key: str, value: Any) -> None:
        self._fenced(lambda tx: progress.save_note(tx, self.claim.run.id, key, value))

    def mark_started(self) -> None:
        def emit_once(tx: Tx) -> None:
            # The note makes this safe to repeat after a commit whose reply was lost.
            if is_live(self.claim.run) and "began" not in progress.notes_of(tx, self.claim.run.id):
                progress.save_note(tx, self.claim.run.id, "began", True)
                events.emit_started(tx, tx.now, [self.claim.run])

        self._fenced(emit_once)

    def load_parts(self) -> list[Part]:
        if self.claim.run.fencing_token == 1:
            return []
        return self._fenced(lambda tx: progress.parts_of(tx, self.claim.run.id))

    def save_parts(self, parts: Sequence[Part]) -> None:
        self._fenced(lambda tx: progress.save_parts(tx, self.claim.run.id, parts))

    def steps_on_hold(self) -> bool:
        if self.claim.run.origin != "timetable":
            return False
        return self._fenced(lambda tx: periods.holds_steps(tx, self.claim.run.options.timetable))

    def check_expectations(self, measures: Measures | None) -> Outcome | None:
        if not expectations.has_any(self.claim):
            return None
        breach = self._fenced(lambda tx: expectations.check_before_commit(tx, tx.now, self.claim, measures))
        return Outcome("failed", breach.expectation, breach.message) if breach else None

    def subtasks(self) -> Mapping[str, Task]:
        pins = self.claim.run.options.subtask_revisions
        if not pins:
            return {}
        found, limits = self._fenced(lambda tx: (pinned_tasks(tx, pins), catalog.current(tx).limits))
        check_subtasks(self.claim.task, found, limits)
        return found

    def _acquire_positions(self) -> Mapping[str, Position] | int:
        return self._fenced(lambda tx: positions.acquire(tx, self.claim.run))

    def _fenced(self, work: Callable[[Tx], T]) -> T:
        """Call `work` in a transaction, retrying through an outage. Raises Fenced if the claim is no longer ours."""
        run = self.claim.run
        while True:
            try:
                with self._store.write(lock_timeout=_LOCK_TIMEOUT) as tx:
                    current = results.lock_running(tx, [run.id]).get(run.id)
                    if current is None or current.fencing_token != run.fencing_token:
                        raise Fenced
                    return work(tx)
            except StoreUnavailable:
                time.sleep(_OUTAGE_PAUSE)


def pinned_tasks(tx: Tx, pins: Mapping[str, int]) -> dict[str, Task]:
    """Load tasks at the given revision numbers."""
    bodies = {name: revisions.get(tx, name, number) for name, number in pins.items()}
    return {name: Task.model_validate(body.data()) for name, body in bodies.items() if body}


def job_for(claim: Claim, connections: Mapping[str, str], stop: Stop, reporter: Reporter) -> Job:
    """Build the description of a claimed run that its action gets."""
    run, task = claim.run, claim.task
    params = json.loads(run.params) if run.params else {}
    if run.own_params:
        own = json.loads(run.own_params)
        params |= verbatim(own) if run.options.literal_params else own
    job = Job(
        run.task,
        run.id,
        run.attempt,
        run.due_at,
        run.nominal_at,
        params,
        task.timezone or "UTC",
        connections,
        stop,
        reporter,
        run.business_date,
        positions=claim.positions,
        notes=claim.notes,
        previous_result=json.loads(run.previous_result) if run.previous_result else None,
        cause=run.options.cause,
        item=run.options.item,
        queued_by=run.options.traceparent,
        access=access_of(claim.limits),
    )
    if run.options.window and run.window_start is not None and run.window_end is not None:
        job.window = run.window_start, run.window_end
        job.lookback = run.options.window.watermark - run.window_start
    return job
