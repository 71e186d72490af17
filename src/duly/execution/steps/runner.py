"""What the steps and items of one attempt share."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from duly.errors import BadValue
from duly.execution.actions.python.call import encode_result
from duly.execution.job import STALE
from duly.execution.launcher import Launcher
from duly.execution.scope import Scope
from duly.execution.steps.progress import AttemptStore, Fenced, StepProgress
from duly.execution.steps.transaction import Transaction
from duly.model.runs.outcome import LARGEST_RESULT, WARNING, Outcome
from duly.model.runs.positions import Positions
from duly.model.tasks.steps import Step, Work
from duly.model.tasks.task import Task
from duly.text import abridged

RunWork = Callable[[Work, Scope], Outcome]
_POSITIONS = "duly:positions"


class Runner:
    """The task, launcher, progress and transaction of an attempt that has parts."""

    def __init__(self, task: Task, scope: Scope, launcher: Launcher, store: AttemptStore) -> None:
        self.task, self.scope, self.launcher, self.store = task, scope, launcher, store
        self.progress = StepProgress(store, scope.attempt.job.attempt)
        self.resumes = not task.atomic
        """Whether what an earlier attempt did still stands."""
        self.read_positions: Positions = {}
        """The positions of the items that have been read, which count even if the run fails."""
        self.transaction: Transaction | None = None

    @cached_property
    def subtasks(self) -> Mapping[str, Task]:
        return self.store.subtasks() if any(step.task for step in self.task.steps) else {}

    @contextmanager
    def thread_pool(self, size: int, name: str) -> Iterator[ThreadPoolExecutor]:
        """Open a pool for steps or items. If the block is fenced, the parts in its threads are stopped."""
        with ThreadPoolExecutor(size, name) as pool:
            try:
                yield pool
            except Fenced:
                self.scope.stop.request(STALE)
                raise


def step_scope(step: Step, scope: Scope, results: Mapping[str, Any]) -> Scope:
    inner = scope.within(step)
    inner.step = f"{scope.step}/{step.name}" if scope.step else step.name
    inner.results = {**(scope.results or {}), **results}
    return inner


def note_positions(scope: Scope, positions: Positions) -> None:
    """Keep a finished part's positions for a later attempt, which does not run that part again."""
    scope.attempt.save_note(scope.note_key(_POSITIONS), positions)


def noted_positions(scope: Scope) -> Positions:
    return scope.attempt.notes.get(scope.note_key(_POSITIONS)) or {}


def open_subtask(work: Work, scope: Scope, subtasks: Mapping[str, Task]) -> tuple[Task, Scope] | None:
    """Return the task that a `task:` step names, and the scope that it runs in."""
    if not isinstance(work, Step) or not work.task:
        return None
    if work.task not in subtasks:
        raise BadValue(f"the task {work.task!r} does not exist")
    task = subtasks[work.task]
    inner = scope.for_subtask(work.task, task, work)
    inner.atomic = scope.atomic and not work.undo  # the step's own undo covers all of it
    if scope.item_key and (task.steps or task.for_each):
        inner.step, inner.item_key = f"{scope.step}/{scope.item_key}", None
    return task, inner


def success(warnings: Mapping[str, str | None], scope: Scope) -> Outcome:
    """Return the outcome of parts that have succeeded, with the warnings of those that are named."""
    if not warnings:
        return Outcome()
    message = abridged([f"{name}: {text}" for name, text in warnings.items()], 3)
    return Outcome("succeeded", WARNING, scope.attempt.one_line(message))


def combine_results(results: dict[str, Any], scope: Scope) -> dict[str, Any] | None:
    """Return the results of several parts as one, or None if they are empty or too large."""
    if all(result is None for result in results.values()):
        return None
    try:
        encode_result(results, LARGEST_RESULT)
    except ValueError as error:
        scope.log("warning", f"The sum of the results {error}, so they are kept only one by one")
        return None
    return results
