"""What a run would do, for `run --dry-run`. It runs no command and no function."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

from duly.errors import BadValue
from duly.execution.attempt import AttemptState
from duly.execution.job import Job
from duly.execution.launcher import Launcher
from duly.execution.scope import Scope
from duly.execution.steps.for_each import item_scope, list_items
from duly.execution.steps.runner import open_bundle, step_scope
from duly.execution.steps.transaction import NullReporter
from duly.model.tasks.steps import Work
from duly.model.tasks.task import Task

MOST_ITEMS_SHOWN = 20
MOST_ITEMS_PREVIEWED = 3


def preview(task: Task, job: Job, launcher: Launcher, bundled: Mapping[str, Task]) -> list[str]:
    scope = Scope.of(task, AttemptState(replace(job, reporter=NullReporter()), launcher.output_limit))
    lines = [f"skipped if {condition.describe_unmet()}" for condition in task.when]
    lines += ["all or nothing"] if task.atomic else []
    lines += _Preview(launcher, bundled).lines(task, scope)
    return [scope.attempt.secrets.mask(line) for line in lines]


class _Preview:
    def __init__(self, launcher: Launcher, bundled: Mapping[str, Task]) -> None:
        self._launcher, self._bundled = launcher, bundled

    def lines(self, work: Work, scope: Scope) -> Iterator[str]:
        if isinstance(work, Task) and work.steps:
            for step in work.steps:
                yield f"step {step.name}" + (f", after {', '.join(step.needs)}:" if step.needs else ":")
                yield from _indented(self.lines(step, step_scope(step, scope, {})))
            return
        yield from self._items(work, scope) if work.for_each else self._once(work, scope)
        if work.undo:
            yield f"undo: {work.undo.describe()}"

    def _items(self, work: Work, scope: Scope) -> Iterator[str]:
        assert work.for_each is not None
        listing = list_items(work.for_each, scope, self._launcher)
        if listing.state != "succeeded":
            yield f"cannot list the items: {listing.message}"
            return
        items = listing.result
        more = f" and {len(items) - MOST_ITEMS_SHOWN:,} more" if len(items) > MOST_ITEMS_SHOWN else ""
        names = ", ".join(itertools.islice(items, MOST_ITEMS_SHOWN))
        yield f"{len(items):,} {'item' if len(items) == 1 else 'items'}" + (f": {names}{more}" if items else "")
        if work.command or work.python:
            yield from self._once(work, scope)
            return
        for key, value in itertools.islice(items.items(), MOST_ITEMS_PREVIEWED):
            yield f"item {key}:"
            yield from _indented(self._once(work, item_scope(work.for_each, key, value, scope)))

    def _once(self, work: Work, scope: Scope) -> Iterator[str]:
        try:
            if bundle := open_bundle(work, scope, self._bundled):
                yield from self.lines(*bundle)
            elif work.data_action:
                outcome = self._launcher.run_data("preview", work, scope)
                yield from outcome.result or () if outcome.state == "succeeded" else [f"would fail: {outcome.message}"]
            else:
                yield f"{'run' if work.command else 'call'} {work.describe()} (in {scope.working_folder()})"
        except BadValue as error:
            yield f"would fail: {error}"


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)
