"""The hint of `validate` for a pipeline whose failure could go unnoticed."""

from collections.abc import Iterable, Iterator

from duly.errors import Problem
from duly.execution.actions.command.pipefail import hides_failures
from duly.model.actions.spec import ActionSpec
from duly.model.bundle import Entry, KeyPath
from duly.model.tasks.steps import Work
from duly.model.tasks.task import Task

_HINT = (
    "this pipeline succeeds whenever its last command does, even if an earlier one fails. "
    "Add 'pipefail: true', or 'pipefail: false' if that is what you want"
)


def pipeline_hints(entries: Iterable[Entry]) -> Iterator[Problem]:
    for entry in entries:
        if isinstance(task := entry.spec, Task) and task.pipefail is None:
            for path, action in _undecided(task):
                command = action.ssh.command if action.ssh else action.command
                if isinstance(command, str) and hides_failures(command):
                    yield entry.problem(_HINT, *path, "ssh" if action.ssh else "command")


def _undecided(task: Task) -> Iterator[tuple[KeyPath, ActionSpec]]:
    """Yield the actions for which `pipefail` is not given."""
    steps: list[tuple[KeyPath, Work]] = [(("steps", index), step) for index, step in enumerate(task.steps)]
    for path, work in steps or [((), task)]:
        if work.pipefail is None:
            yield path, work
            if work.undo and work.undo.pipefail is None:
                yield (*path, "undo"), work.undo
