"""Executes a claimed run: checks its conditions, runs its action or steps, and returns the Outcome."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from duly.errors import BadValue
from duly.execution.actions.python.call import failure_of
from duly.execution.attempt import AttemptState
from duly.execution.job import Job
from duly.execution.launcher import Launcher
from duly.execution.process.parent_handler import ChildRequestHandler
from duly.execution.scope import Scope
from duly.execution.steps.atomic import run_atomic
from duly.execution.steps.for_each import matches, unseen_by
from duly.execution.steps.progress import AttemptStore, Fenced
from duly.execution.steps.runner import Runner
from duly.execution.steps.walk import walk
from duly.model.runs.outcome import Outcome
from duly.model.tasks.atomic import why_not_atomic
from duly.model.tasks.conditions import Condition
from duly.model.tasks.inputs import read_inputs
from duly.model.tasks.step_paths import misplaced_approvals
from duly.model.tasks.task import Task

CONDITION_TIMEOUT = timedelta(minutes=1)


def execute(
    task: Task, job: Job, launcher: Launcher, store: AttemptStore, *, check_conditions: bool, undo_only: bool = False
) -> Outcome:
    """Run one attempt to its end. It blocks, and raises nothing but Fenced.

    With `undo_only` it undoes what a lost attempt of an atomic task left, and fails with `worker_lost`. If that
    attempt had got as far as committing, it succeeds instead.
    """
    attempt = AttemptState(job, launcher.output_limit)
    scope = Scope.of(task, attempt)
    try:
        if task.inputs:
            job.params = scope.params = read_inputs(job.task, task.inputs, job.params)
        if check_conditions and not undo_only:
            if unmet := _first_unmet(task.when, scope, launcher):
                return attempt.close(unmet)
            store.mark_started()
            scope = Scope.of(task, attempt)  # the timeout counts from here
        if undo_only and not task.atomic:
            outcome = Outcome("failed", "worker_lost", "the worker was lost")
        elif task.steps or task.for_each or task.atomic:
            outcome = _run_parts(Runner(task, scope, launcher, store), undo_only)
        else:
            outcome = scope.halt_outcome() if scope.stop.reason else launcher.run(task, scope)
    except Fenced:
        raise
    except BadValue as error:
        outcome = scope.failed("could_not_start", str(error))
    except Exception as error:
        failure = failure_of(error)
        assert failure is not None
        outcome = ChildRequestHandler(scope).failed(failure)
    return attempt.close(outcome)


def _run_parts(runner: Runner, undo_only: bool) -> Outcome:
    """Run a task that records parts: one with steps, `for_each` or `atomic`."""
    task = runner.task
    # A subtask may have changed since this one was saved.
    if errors := why_not_atomic(task, runner.subtasks) + misplaced_approvals(task, runner.subtasks):
        raise BadValue("; ".join(errors))
    tasks = (task, *runner.subtasks.values())
    runner.scope.attempt.counts_files = not any(work.may_move_rows for each in tasks for work in (each, *each.steps))
    if task.atomic:
        return run_atomic(runner, undo_only=undo_only)
    outcome = walk(runner, task, runner.scope)
    if outcome.state != "succeeded":
        outcome.positions = runner.read_positions or None
    return outcome


def _report_unreadable(condition: Condition, scope: Scope) -> None:
    """Log what `file_exists` could not read. If that is its whole folder the run fails, unless it is to wait."""
    try:
        unseen = unseen_by(condition.file_exists or "", scope, may_be_missing=True)
    except BadValue as error:
        if not condition.wait:
            raise
        unseen = str(error)
    if unseen:
        scope.log("warning", f"The file may be there: {unseen}")


def _first_unmet(conditions: Sequence[Condition], scope: Scope, launcher: Launcher) -> Outcome | None:
    """Check the conditions on files and commands. Returns the run's outcome if one does not hold."""
    for condition in conditions:
        detail = None
        if condition.file_exists and next(matches(condition.file_exists, scope), None) is None:
            _report_unreadable(condition, scope)
            detail = ""
        elif condition.command:
            own = replace(scope, stdin=None, deadline=None, pipefail=False, exit_codes={})
            own.limit(scope.timeout or CONDITION_TIMEOUT)
            outcome = launcher.run_command(condition.command, own)
            if outcome.state == "cancelled" or outcome.reason == "could_not_start":
                return outcome
            if outcome.exit_code != 0:
                detail = f" ({outcome.message})"
        if detail is not None:
            message = scope.attempt.one_line(condition.describe_unmet() + detail)
            return Outcome("skipped", "condition", message, unmet=condition)
    return None
