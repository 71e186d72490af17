"""Tries a failed step again within its attempt, as the step's own `retries` says."""

from datetime import timedelta

from duly.execution.scope import Scope
from duly.execution.steps.runner import RunWork, step_scope
from duly.model.runs.outcome import Outcome
from duly.model.tasks.steps import Step
from duly.timing.durations import format_duration


def run_with_retries(step: Step, scope: Scope, outer: Scope, run_work: RunWork) -> Outcome:
    """Run a step in `scope`. Each try has the step's whole timeout, and `outer`, the task's scope, limits them all."""
    outcome, failures = run_work(step, scope), 1
    while step.retries and step.retries.allows(outcome, failures) and not (outcome.approval or outer.halted()):
        delay = max(step.retries.delay_after(failures), timedelta(microseconds=outcome.retry_after or 0))
        next_try = f"Retry {failures} of {step.retries.count} in {format_duration(delay)}"
        scope.log("warning", f"Step {scope.step} failed: {outcome.message}. {next_try}")
        if outer.wait_for_halt(delay.total_seconds()):
            break
        outcome, failures = run_work(step, step_scope(step, outer, scope.results or {})), failures + 1
    return outcome
