"""Undoes the parts of an atomic run that has failed, or clears up after one that has succeeded."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from duly.execution.job import STALE, Stop
from duly.execution.scope import Scope
from duly.execution.steps.for_each import item_scope
from duly.execution.steps.runner import Runner, open_subtask, step_scope
from duly.model.runs.outcome import Outcome, Part
from duly.model.tasks.inputs import BadInputs
from duly.model.tasks.steps import Work
from duly.model.tasks.task import Task

UNDO_TIMEOUT = timedelta(hours=1)
MAX_NAMED = 5


class _StartedAction(NamedTuple):
    """An action that may have had an effect, with the scope that it ran in."""

    part: Part
    work: Work
    scope: Scope


def undo_all(runner: Runner) -> Outcome | None:
    """Undo every started action, the last first. Returns the failure, if something could not be undone."""
    progress = runner.progress
    started = sorted(_find(runner, runner.task, runner.scope), key=lambda each: -each.part.position)
    failures = []
    for part, work, scope in started:
        if runner.transaction and runner.transaction.covers(work):
            part.state = "failed" if part.state == "failed" else "undone"
        else:
            progress.changed(part)
            progress.flush()  # a worker that has lost the attempt gets no further than this
            outcome = _undo(runner, work, scope)
            part.state = "undone" if outcome.state in ("succeeded", "skipped") else "undo_failed"
            if part.state == "undo_failed":
                part.reason, part.message, part.exit_code = outcome.reason, outcome.message, outcome.exit_code
                failures.append(f"{_name(part)}: {outcome.message}")
                scope.log("error", f"Could not undo {failures[-1]}")
            else:
                scope.log("notice", f"Undid {_name(part)}")
        progress.changed(part)
    if not failures:  # the steps that only hold other parts
        for part in progress.everything():
            if part.state in ("succeeded", "running"):
                part.state = "undone"
                progress.changed(part)
    progress.flush()
    if not failures:
        return None
    more = f"; and {len(failures) - MAX_NAMED:,} more" if len(failures) > MAX_NAMED else ""
    return runner.scope.failed("undo_failed", f"could not undo {'; '.join(failures[:MAX_NAMED])}{more}")


def discard_undo_data(runner: Runner) -> None:
    """Let the actions that undo themselves drop what they kept for that."""
    for part, work, scope in _find(runner, runner.task, runner.scope):
        if work.data_action and work.data_action.keeps_undo_data and not work.undo:
            outcome = runner.launcher.run_data("commit", work, _detached(scope, work.timeout))
            if outcome.state != "succeeded":
                scope.log("warning", f"Could not clean up after {_name(part)}: {outcome.message}")


def _undo(runner: Runner, work: Work, scope: Scope) -> Outcome:
    timeout = (work.undo and work.undo.timeout) or work.timeout or runner.task.timeout
    own = _detached(scope, timeout)

    def pass_on_fence() -> None:
        if scope.stop.reason == STALE:
            own.stop.request(STALE)

    with scope.stop.calling(pass_on_fence):
        if work.undo:
            return runner.launcher.run(work.undo, replace(own, stdin=None, atomic=False).within(work.undo))
        return runner.launcher.run_data("undo", work, own)


def _detached(scope: Scope, timeout: timedelta | None) -> Scope:
    """Return a scope of its own: the cancel or the timeout that ended the work must not end its undo too."""
    own = replace(scope, stop=Stop(), deadline=None)
    own.limit(timeout or UNDO_TIMEOUT)
    return own


def _find(runner: Runner, work: Work, scope: Scope) -> Iterator[_StartedAction]:
    """Yield each action that has begun and is not yet undone."""
    if isinstance(work, Task) and work.steps:
        parts = {step.name: runner.progress.find(step_scope(step, scope, {})) for step in work.steps}
        results = {name: part.result for name, part in parts.items() if part and part.started_at is not None}
        for step in work.steps:
            if step.name in results:
                yield from _find(runner, step, step_scope(step, scope, results))
    elif work.for_each:
        for part in runner.progress.items(scope):
            yield from _find_once(runner, work, item_scope(work.for_each, part.item, part.value, scope))
    else:
        yield from _find_once(runner, work, scope)


def _find_once(runner: Runner, work: Work, scope: Scope) -> Iterator[_StartedAction]:
    part = runner.progress.find(scope)
    if part and part.started_at is not None and part.state != "undone":
        try:
            subtask = None if work.undo else open_subtask(work, scope, runner.subtasks)
        except BadInputs:  # so nothing of it has run
            return
        if subtask:
            yield from _find(runner, *subtask)
        else:
            yield _StartedAction(part, work, scope)


def _name(part: Part) -> str:
    step = f"step {part.step}" if part.step else ""
    return ", ".join(filter(None, (step, part.item and f"item {part.item}"))) or "the action"
