"""Runs a task's steps, in order or as a graph."""

import time
from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from graphlib import TopologicalSorter
from typing import Any

from duly.execution.scope import Scope
from duly.execution.steps.approval import ask
from duly.execution.steps.retry import run_with_retries
from duly.execution.steps.runner import (
    Runner,
    RunWork,
    combine_results,
    note_positions,
    noted_positions,
    step_scope,
    success,
)
from duly.model.runs.outcome import WARNING, Outcome, Part
from duly.model.runs.overrides import OVERRULED
from duly.model.runs.positions import Positions
from duly.model.tasks.steps import Step, step_graph
from duly.model.tasks.task import Task

HOLD_POLL = 0.5


class StepGraph:
    """Starts each step once those that it needs have ended, several at a time."""

    def __init__(self, task: Task, scope: Scope, runner: Runner, run_work: RunWork) -> None:
        self._task, self._scope, self._runner, self._run_work = task, scope, runner, run_work
        self._steps = {step.name: step for step in task.steps}
        self._order = TopologicalSorter(step_graph(task.steps))
        self._waiting: dict[str, Part] = {}
        self._results: dict[str, Any] = {}
        self._positions: Positions = {}
        self._failures: dict[str, Outcome] = {}
        self._skips: dict[str, Outcome] = {}
        self._warnings: dict[str, str | None] = {}
        self._asking: dict[str, Outcome] = {}
        """The steps that have reached an approval. They go back to waiting."""
        self._ready: deque[str] = deque()

    def run(self) -> Outcome:
        self._load_progress()
        with self._runner.thread_pool(self._task.parallel, "duly-step") as pool:
            self._run_all(pool)
        outcome = self._outcome()
        progress = self._runner.progress
        if outcome.approval:
            progress.flush()
        else:
            only_skips = self._skips and outcome.state in ("succeeded", "skipped")
            progress.abandon(self._waiting.values(), Outcome("skipped", "step_skipped") if only_skips else outcome)
            progress.abandon(
                progress.waiting_at(step_scope(self._steps[it], self._scope, {}) for it in self._asking), outcome
            )
        return outcome

    def _load_progress(self) -> None:
        """Find the steps that are done: those that an earlier attempt got past with the same window."""
        window = {"window": list(self._scope.window)} if self._scope.window else None
        for name, step in self._steps.items():
            scope = step_scope(step, self._scope, {})
            part = self._runner.progress.find(scope) if self._runner.resumes else None
            if part and part.value == window and _unblocks_dependents(step, part.state, part.reason):
                self._results[name] = part.result
                self._positions |= noted_positions(scope)
                if part.reason == WARNING:
                    self._warnings[name] = part.message
            elif part and part.value == window and self._was_skipped_before_approval(part):
                self._skips[name] = Outcome("skipped", part.reason, part.message, part.exit_code)
            else:
                self._waiting[name] = self._runner.progress.add_waiting(scope.step, None, window)
        self._order.prepare()

    def _was_skipped_before_approval(self, part: Part) -> bool:
        """A step that has skipped itself must not do, after an approval, work that the approver has not seen."""
        has_skipped_itself = part.state == "skipped" and part.started_at is not None
        return has_skipped_itself and part.attempt <= self._runner.progress.approved_attempt

    def _run_all(self, pool: ThreadPoolExecutor) -> None:
        running: dict[Future[Outcome], str] = {}
        has_begun = False
        while True:
            can_start = self._has_next() and len(running) < self._task.parallel
            is_held = can_start and has_begun and self._runner.store.steps_on_hold()
            while can_start and not is_held and self._ready and len(running) < self._task.parallel:
                name, has_begun = self._ready.popleft(), True
                scope = step_scope(self._steps[name], self._scope, self._results)
                running[pool.submit(self._run_step, self._steps[name], self._waiting.pop(name), scope)] = name
            if running:
                for future in wait(running, HOLD_POLL if is_held else None, FIRST_COMPLETED).done:
                    self._record(running.pop(future), future.result())
            elif is_held:
                time.sleep(HOLD_POLL)
            else:
                return

    def _has_next(self) -> bool:
        while names := self._order.get_ready():
            self._ready.extend(name for name in names if name in self._waiting)
            self._order.done(*(name for name in names if name in self._results))
        will_be_undone = not self._runner.resumes and bool(self._failures or self._skips)
        return bool(self._ready) and not self._scope.halted() and not will_be_undone

    def _run_step(self, step: Step, part: Part, scope: Scope) -> Outcome:
        progress = self._runner.progress
        if step.approve:
            return ask(step.approve, scope)
        progress.begin(part)
        progress.flush()
        outcome = run_with_retries(step, scope, self._scope, self._run_work)
        if outcome.approval:
            progress.wait_again(part)
            return outcome
        if outcome.state == "failed":
            scope.log("warning" if step.continue_on_error else "error", f"Step {scope.step} failed: {outcome.message}")
            if self._scope.halted():  # cut short by the task's timeout, which is not its own failure to forgive
                outcome = replace(outcome, state="cancelled")
        elif outcome.state == "skipped":
            scope.log("notice", f"Step {scope.step} was skipped: {outcome.message}")
        if outcome.positions and self._runner.resumes:
            note_positions(scope, outcome.positions)
        progress.end(part, outcome)
        progress.flush()
        return outcome

    def _record(self, name: str, outcome: Outcome) -> None:
        if outcome.approval:
            self._asking[name] = outcome
            return
        if not _unblocks_dependents(self._steps[name], outcome.state, outcome.reason):
            (self._skips if outcome.state == "skipped" else self._failures)[name] = outcome
            return
        if outcome.reason == WARNING:
            self._warnings[name] = outcome.message
        self._results[name] = outcome.result
        self._positions |= outcome.positions or {}
        self._order.done(name)
        if self._scope.step is None:
            self._scope.attempt.measure({}, progress=len(self._results) / len(self._steps))

    def _outcome(self) -> Outcome:
        results = {name: self._results[name] for name in self._steps if name in self._results}
        if len(results) < len(self._steps) and self._scope.halted():
            return self._scope.halt_outcome()
        if self._failures:
            outcome = self._failure()
        elif self._asking:  # one question at a time, in the order of the steps
            return next(self._asking[name] for name in self._steps if name in self._asking)
        elif self._skips and not self._has_done_its_work():
            message = "; ".join(f"step {name} was skipped: {skip.message}" for name, skip in self._skips.items())
            code = next(iter(self._skips.values())).exit_code
            outcome = Outcome("skipped", "exit_code", self._scope.attempt.one_line(message), code)
        else:
            warnings = {f"step {name}": self._warnings[name] for name in self._steps if name in self._warnings}
            outcome = replace(success(warnings, self._scope), positions=self._positions or None)
        outcome.result = combine_results(results, self._scope)
        return outcome

    def _failure(self) -> Outcome:
        failures = self._failures.values()
        message = "; ".join(f"step {name} failed: {failure.message}" for name, failure in self._failures.items())
        outcome = self._scope.failed("step_failed", message, next(iter(failures)).exit_code)
        outcome.retry_after = max(failure.retry_after or 0 for failure in failures) or None
        outcome.failed_parts = frozenset(labels for failure in failures for labels in failure.failure_labels())
        return outcome

    def _has_done_its_work(self) -> bool:
        """Return whether the run succeeds in spite of skipped steps: some branch of the graph has reached its end."""
        if self._scope.window or not self._runner.resumes:  # the watermark and a commit stand for all steps
            return False
        needed = {need for needs in step_graph(self._task.steps).values() for need in needs}
        return bool(self._results.keys() - needed)


def _unblocks_dependents(step: Step, state: str, reason: str | None) -> bool:
    if reason == OVERRULED:
        return True
    return state == "succeeded" or (state == "failed" and step.continue_on_error and reason != "worker_lost")
