"""What the steps and items of one attempt share."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from duly.errors import BadValue
from duly.execution.actions.python.call import encode_result
from duly.execution.job import STALE
from duly.execution.launcher import Launcher
from duly.execution.scope import Scope
from duly.execution.steps.progress import AttemptStore, Fenced, StepProgress
from duly.execution.steps.transaction import Transaction
from duly.model.runs.outcome import LARGEST_RESULT, Outcome
from duly.model.tasks.steps import Step, Work
from duly.model.tasks.task import Task
from duly.timing.instants import Micros


class Runner:
    def __init__(self, task: Task, scope: Scope, launcher: Launcher, journal: AttemptStore) -> None:
        self.task, self.scope, self.launcher, self.journal = task, scope, launcher, journal
        self.ledger = StepProgress(journal, scope.attempt.job.attempt)
        self.resumes = not task.atomic
        """Whether what an earlier attempt did still stands."""
        self.settled: dict[str, Micros] = {}
        """The positions of the items that have been read, which count even if the run fails."""
        self.transaction: Transaction | None = None

    @cached_property
    def bundled(self) -> Mapping[str, Task]:
        return self.journal.subtasks() if any(step.task for step in self.task.steps) else {}

    def act(self, work: Work, scope: Scope) -> Outcome:
        try:
            if scope.atomic and self.transaction and self.transaction.covers(work):
                return self.transaction.run(work, scope)
            if scope.atomic and work.undo and work.data_action:  # it takes effect at once; its undo is the way back
                scope = replace(scope, atomic=False)
            return self.launcher.run(work, scope)
        except BadValue as error:
            return scope.failed("could_not_start", str(error))

    @contextmanager
    def stopping_if_fenced(self) -> Iterator[None]:
        """Parts in other threads must not run on."""
        try:
            yield
        except Fenced:
            self.scope.stop.request(STALE)
            raise


Perform = Callable[[Work, Scope], Outcome]


def step_scope(step: Step, scope: Scope, results: Mapping[str, Any]) -> Scope:
    inner = scope.within(step)
    inner.step = f"{scope.step}/{step.name}" if scope.step else step.name
    inner.results = {**(scope.results or {}), **results}
    return inner


def open_bundle(work: Work, scope: Scope, bundled: Mapping[str, Task]) -> tuple[Task, Scope] | None:
    """The task that a `task:` step names, and the scope that it runs in."""
    if not isinstance(work, Step) or not work.task:
        return None
    if work.task not in bundled:
        raise BadValue(f"the task {work.task!r} does not exist")
    task = bundled[work.task]
    inner = scope.bundling(work.task, task, work)
    inner.atomic = scope.atomic and not work.undo  # the step's own undo answers for all of it
    if scope.item_key and (task.steps or task.for_each):
        inner.step, inner.item_key = f"{scope.step}/{scope.item_key}", None
    return task, inner


def gathered(results: dict[str, Any], scope: Scope) -> dict[str, Any] | None:
    """The results of several parts as one."""
    if all(result is None for result in results.values()):
        return None
    try:
        encode_result(results, LARGEST_RESULT)
    except ValueError as error:
        scope.log("warning", f"The sum of the results {error}, so they are kept only one by one")
        return None
    return results
