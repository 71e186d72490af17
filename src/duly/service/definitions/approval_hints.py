"""The warning for an approval that holds nothing back."""

from collections.abc import Iterable, Iterator

from duly.errors import Problem
from duly.model.bundle import Entry
from duly.model.tasks.steps import step_graph
from duly.model.tasks.task import Task


def approval_hints(entries: Iterable[Entry]) -> Iterator[Problem]:
    for entry in entries:
        if not (steps := entry.spec.steps if isinstance(entry.spec, Task) else ()):
            continue
        needed = {need for needs in step_graph(steps).values() for need in needs}
        for index, step in enumerate(steps[:-1]):
            if step.approve and step.name not in needed:
                message = (
                    f"no step needs this approval, so {steps[index + 1].name!r} runs before anyone is asked. "
                    f"Add 'needs: {step.name}' to the steps that must wait"
                )
                yield entry.problem(message, "steps", index)
