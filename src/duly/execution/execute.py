"""The conditions that only a worker can check: files and commands.

From a claimed run to its Outcome.
"""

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
from duly.execution.steps.atomic import all_or_nothing
from duly.execution.steps.for_each import matches
from duly.execution.steps.progress import AttemptStore, Fenced
from duly.execution.steps.runner import Runner
from duly.execution.steps.walk import walk
from duly.model.runs.outcome import Outcome
from duly.model.tasks.atomic import why_not_atomic
from duly.model.tasks.conditions import Condition
from duly.model.tasks.task import Task

LONGEST_CHECK = timedelta(minutes=1)


def first_unmet(conditions: Sequence[Condition], scope: Scope, launcher: Launcher) -> Outcome | None:
    for condition in conditions:
        detail = None
        if condition.file_exists and next(matches(condition.file_exists, scope), None) is None:
            detail = ""
        elif condition.command:
            own = replace(scope, stdin=None, deadline=None)
            own.limit(scope.timeout or LONGEST_CHECK)
            outcome = launcher.run_command(condition.command, own)
            if outcome.state == "cancelled" or outcome.reason == "could_not_start":
                return outcome
            if outcome.exit_code != 0:
                detail = f" ({outcome.message})"
        if detail is not None:
            return Outcome(
                "skipped", "condition", scope.attempt.one_line(condition.describe_unmet() + detail), unmet=condition
            )
    return None


def execute(
    task: Task, job: Job, launcher: Launcher, journal: AttemptStore, *, check_conditions: bool, undo_only: bool = False
) -> Outcome:
    """Blocks, and raises nothing but Fenced.

    With `undo_only` it takes back what a lost attempt of an atomic task left, and fails with `worker_lost`. If that
    attempt had got as far as committing, it succeeds instead.
    """
    attempt = AttemptState(job, launcher.output_limit)
    scope = Scope.of(task, attempt)
    try:
        if undo_only:
            outcome = _in_parts(task, scope, launcher, journal, undo_only=True)
        else:
            outcome = _from_the_start(task, scope, launcher, journal, check_conditions)
    except Fenced:
        raise
    except BadValue as error:
        outcome = scope.failed("could_not_start", str(error))
    except Exception as error:
        failure = failure_of(error)
        assert failure is not None
        outcome = ChildRequestHandler(scope).failed(failure)
    return attempt.close(outcome)


def _from_the_start(
    task: Task, scope: Scope, launcher: Launcher, journal: AttemptStore, check_conditions: bool
) -> Outcome:
    if check_conditions:
        if unmet := first_unmet(task.when, scope, launcher):
            return unmet
        journal.mark_started()
        scope = Scope.of(task, scope.attempt)  # the timeout counts from here
    if task.steps or task.for_each or task.atomic:
        return _in_parts(task, scope, launcher, journal, undo_only=False)
    return scope.halt_outcome() if scope.stop.reason else launcher.run(task, scope)


def _in_parts(task: Task, scope: Scope, launcher: Launcher, journal: AttemptStore, *, undo_only: bool) -> Outcome:
    if undo_only and not task.atomic:
        return Outcome("failed", "worker_lost", "the worker was lost")
    runner = Runner(task, scope, launcher, journal)
    if faults := why_not_atomic(task, runner.bundled):  # a bundled task may have changed since this one was saved
        raise BadValue("; ".join(faults))
    if task.atomic:
        return all_or_nothing(runner, undo_only=undo_only)
    outcome = walk(runner, task, scope)
    if outcome.state != "succeeded":
        outcome.positions = runner.settled or None
    return outcome
