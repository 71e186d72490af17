"""The way down a task: to its steps, their items, the tasks that they bundle, and at last an action."""

from functools import partial

from duly.actions.scope import Scope
from duly.engine.steps.items import Items
from duly.engine.steps.package import Package
from duly.engine.steps.runner import Runner, open_bundle
from duly.errors import BadValue
from duly.model.outcome import Outcome
from duly.model.steps import Work
from duly.model.task import Task


def walk(runner: Runner, work: Work, scope: Scope) -> Outcome:
    if isinstance(work, Task) and work.steps:
        return Package(work, scope, runner, partial(walk, runner)).run()
    if work.for_each:
        return Items(work, work.for_each, scope, runner, partial(_once, runner)).run()
    return _once(runner, work, scope)


def _once(runner: Runner, work: Work, scope: Scope) -> Outcome:
    try:
        bundle = open_bundle(work, scope, runner.bundled)
    except BadValue as error:
        return scope.failed("could_not_start", str(error))
    return walk(runner, *bundle) if bundle else runner.act(work, scope)
