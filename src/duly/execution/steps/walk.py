"""Descends from a task to its steps, their items and subtasks, and at last to an action."""

from dataclasses import replace
from functools import partial

from duly.errors import BadValue
from duly.execution.scope import Scope
from duly.execution.steps.for_each import ForEachLoop
from duly.execution.steps.graph import StepGraph
from duly.execution.steps.runner import Runner, open_subtask
from duly.model.runs.outcome import Outcome
from duly.model.tasks.steps import Work
from duly.model.tasks.task import Task


def walk(runner: Runner, work: Work, scope: Scope) -> Outcome:
    """Run a task or a step, with whatever it contains."""
    if isinstance(work, Task) and work.steps:
        return StepGraph(work, scope, runner, partial(walk, runner)).run()
    if work.for_each:
        return ForEachLoop(work, work.for_each, scope, runner, partial(_once, runner)).run()
    return _once(runner, work, scope)


def _once(runner: Runner, work: Work, scope: Scope) -> Outcome:
    """Run a subtask or a single action."""
    try:
        if not (subtask := open_subtask(work, scope, runner.subtasks)):
            if scope.atomic and runner.transaction and runner.transaction.covers(work):
                return runner.transaction.run(work, scope)
            if scope.atomic and work.undo and work.data_action:  # it takes effect at once, and has its own undo
                scope = replace(scope, atomic=False)
            return runner.launcher.run(work, scope)
    except BadValue as error:
        return scope.failed("could_not_start", str(error))
    return walk(runner, *subtask)
