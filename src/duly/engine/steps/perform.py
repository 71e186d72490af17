"""From a claimed run to its Outcome."""

from duly.actions.answers import Answers
from duly.actions.attempt import Attempt
from duly.actions.functions import failure_of
from duly.actions.job import Job
from duly.actions.launcher import Launcher
from duly.actions.scope import Scope
from duly.engine.steps.atomic import all_or_nothing
from duly.engine.steps.conditions import first_unmet
from duly.engine.steps.journal import Fenced, Journal
from duly.engine.steps.runner import Runner
from duly.engine.steps.walk import walk
from duly.errors import BadValue
from duly.model.atomic import why_not_atomic
from duly.model.outcome import Outcome
from duly.model.task import Task


def perform(
    task: Task, job: Job, launcher: Launcher, journal: Journal, *, check_conditions: bool, undo_only: bool = False
) -> Outcome:
    """Blocks, and raises nothing but Fenced.

    With `undo_only` it takes back what a lost attempt of an atomic task left, and fails with `worker_lost`. If that
    attempt had got as far as committing, it succeeds instead.
    """
    attempt = Attempt(job, launcher.output_limit)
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
        outcome = Answers(scope).failed(failure)
    return attempt.close(outcome)


def _from_the_start(task: Task, scope: Scope, launcher: Launcher, journal: Journal, check_conditions: bool) -> Outcome:
    if check_conditions:
        if unmet := first_unmet(task.when, scope, launcher):
            return unmet
        journal.began()
        scope = Scope.of(task, scope.attempt)  # the timeout counts from here
    if task.steps or task.for_each or task.atomic:
        return _in_parts(task, scope, launcher, journal, undo_only=False)
    return scope.halt_outcome() if scope.stop.reason else launcher.run(task, scope)


def _in_parts(task: Task, scope: Scope, launcher: Launcher, journal: Journal, *, undo_only: bool) -> Outcome:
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
