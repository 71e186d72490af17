"""The way down a task: to its steps, their items, the tasks that they bundle, and at last an action."""

from functools import partial

from duly.errors import BadValue
from duly.execution.scope import Scope
from duly.execution.steps.for_each import Items
from duly.execution.steps.graph import StepGraph
from duly.execution.steps.runner import Runner, open_bundle
from duly.model.runs.outcome import Outcome
from duly.model.tasks.steps import Work
from duly.model.tasks.task import Task


def walk(runner: Runner, work: Work, scope: Scope) -> Outcome:
    if isinstance(work, Task) and work.steps:
        return StepGraph(work, scope, runner, partial(walk, runner)).run()
    if work.for_each:
        return Items(work, work.for_each, scope, runner, partial(_once, runner)).run()
    return _once(runner, work, scope)


def _once(runner: Runner, work: Work, scope: Scope) -> Outcome:
    try:
        bundle = open_bundle(work, scope, runner.bundled)
    except BadValue as error:
        return scope.failed("could_not_start", str(error))
    return walk(runner, *bundle) if bundle else runner.act(work, scope)
