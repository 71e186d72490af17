"""Finds steps by their paths, such as `load/totals`, in a task and in the tasks that are its steps."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from duly.errors import BadValue
from duly.model.tasks.steps import Step, step_graph
from duly.model.tasks.task import Task
from duly.timing.text import did_you_mean


class PlacedStep(NamedTuple):
    """A step, with its place in a run."""

    path: str
    step: Step
    task: Task
    """The task that lists it."""
    parent: "PlacedStep | None"

    def ancestors(self) -> Iterator["PlacedStep"]:
        """Yield the `task` steps that it is within, innermost first."""
        placed = self.parent
        while placed:
            yield placed
            placed = placed.parent

    @property
    def is_per_item(self) -> bool:
        return any(each.step.for_each for each in self.ancestors())


def all_steps(task: Task, subtasks: Mapping[str, Task]) -> list[PlacedStep]:
    """Return the steps at every depth, the outer ones first."""
    found = [PlacedStep(step.name, step, task, None) for step in task.steps]
    for placed in found:
        name = placed.step.task
        if name and (inner := subtasks.get(name)) and all(each.step.task != name for each in placed.ancestors()):
            found += [PlacedStep(f"{placed.path}/{step.name}", step, inner, placed) for step in inner.steps]
    return found


def misplaced_approvals(task: Task, subtasks: Mapping[str, Task]) -> list[str]:
    """List the approvals that one answer could not settle."""
    if not any(step.approve for each in (task, *subtasks.values()) for step in each.steps):
        return []
    errors = []
    for placed in (each for each in all_steps(task, subtasks) if each.step.approve):
        for outer in placed.ancestors():
            keys = [key for key in ("for_each", "continue_on_error", "undo") if getattr(outer.step, key)]
            errors += [f"the approval {placed.path!r} cannot be within a step that has {key!r}" for key in keys]
    return errors


def find_step(steps: list[PlacedStep], path: str) -> PlacedStep:
    """Return the step with this path, or raise BadValue."""
    by_path = {each.path: each for each in steps if not each.is_per_item}
    if path in by_path:
        return by_path[path]
    if loop := next((each for each in by_path.values() if each.step.for_each and is_within(path, each.path)), None):
        raise BadValue(f"{path!r} is within the items of the step {loop.path!r}. Name that whole step.")
    inner = [each for each in by_path if each.endswith(f"/{path}")]
    hint = f" Did you mean {inner[0]!r}?" if inner else did_you_mean(path, by_path)
    raise BadValue(f"There is no step {path!r}.{hint or ' The steps are: ' + ', '.join(list(by_path)[:30]) + '.'}")


def is_within(path: str, outer: str) -> bool:
    """Return whether a path is that of the step `outer`, or of a step inside it."""
    return path == outer or path.startswith(f"{outer}/")


def from_step_on(first: PlacedStep) -> list[str]:
    """Return the paths of a step and of all that wait for it, also by waiting for a step that it is within."""
    paths = [first.path]
    for placed in (first, *first.ancestors()):
        graph, reached = step_graph(placed.task.steps), [placed.step.name]
        for name in reached:
            reached += [later for later, needs in graph.items() if name in needs and later not in reached]
        prefix = f"{placed.parent.path}/" if placed.parent else ""
        paths += [prefix + name for name in reached[1:]]
    return paths
