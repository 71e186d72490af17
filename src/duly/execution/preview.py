"""Describes what a run would do, for `run --dry-run`. It runs no command and no function."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace

from duly.errors import BadValue
from duly.execution.actions.ssh.client import target_of
from duly.execution.attempt import AttemptState
from duly.execution.job import Job
from duly.execution.launcher import Launcher
from duly.execution.scope import Scope
from duly.execution.steps.for_each import item_scope, list_items
from duly.execution.steps.runner import open_subtask, step_scope
from duly.execution.steps.transaction import NullReporter
from duly.model.actions.command import one_line
from duly.model.tasks.steps import Step, Work
from duly.model.tasks.task import Task
from duly.text import either, plural

MAX_ITEMS_SHOWN = 20
MAX_ITEMS_PREVIEWED = 3


def preview(task: Task, job: Job, launcher: Launcher, subtasks: Mapping[str, Task]) -> list[str]:
    """Return the description as lines, with secrets masked."""
    scope = Scope.of(task, AttemptState(replace(job, reporter=NullReporter()), launcher.output_limit))
    lines = [f"skipped if {condition.describe_unmet()}" for condition in task.when]
    lines += ["all or nothing"] if task.atomic else []
    lines += _Preview(launcher, subtasks).lines(task, scope)
    return [scope.attempt.secrets.mask(line) for line in lines]


class _Preview:
    """Walks a task's steps and items, and describes each."""

    def __init__(self, launcher: Launcher, subtasks: Mapping[str, Task]) -> None:
        self._launcher, self._subtasks = launcher, subtasks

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
        more = f" and {len(items) - MAX_ITEMS_SHOWN:,} more" if len(items) > MAX_ITEMS_SHOWN else ""
        names = ", ".join(itertools.islice(items, MAX_ITEMS_SHOWN))
        yield plural(len(items), "item") + (f": {names}{more}" if items else "")
        if listing.message:
            yield f"warning: {listing.message}"
        if work.command or work.python:
            yield from self._once(work, scope)
            return
        for key, value in itertools.islice(items.items(), MAX_ITEMS_PREVIEWED):
            yield f"item {key}:"
            yield from _indented(self._once(work, item_scope(work.for_each, key, value, scope)))

    def _once(self, work: Work, scope: Scope) -> Iterator[str]:
        try:
            if subtask := open_subtask(work, scope, self._subtasks):
                yield from self.lines(*subtask)
            elif isinstance(work, Step) and work.approve:
                yield f"wait for {either(work.approve.by) or 'an operator'} to approve"
            elif work.ssh:
                yield f"run {one_line(work.ssh.command)} on {target_of(work.ssh, scope)} (in {scope.cwd or '~'})"
            elif work.data_action:
                outcome = self._launcher.run_data("preview", work, scope)
                yield from outcome.result or () if outcome.state == "succeeded" else [f"would fail: {outcome.message}"]
            else:
                yield f"{'run' if work.command else 'call'} {work.describe()} (in {scope.working_folder()})"
        except BadValue as error:
            yield f"would fail: {error}"


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)
