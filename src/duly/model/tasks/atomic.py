"""Checks that every part of an atomic task can be rolled back or undone."""

from collections.abc import Iterator, Mapping

from duly.model.actions.base import shown_connection
from duly.model.tasks.steps import Step, Work
from duly.model.tasks.task import Task


def why_not_atomic(task: Task, subtasks: Mapping[str, Task]) -> list[str]:
    """List what breaks atomicity. Call it for every task: a plain one may have an atomic one as a step."""
    if not task.atomic:
        return [
            f"{where} bundles the atomic task {work.task!r}. Make this task atomic too"
            for where, work in _walk(task, subtasks)
            if isinstance(work, Step) and work.task and work.task in subtasks and subtasks[work.task].atomic
        ]
    errors = []
    for where, work in _walk(task, subtasks):
        if isinstance(work, Step) and work.continue_on_error:
            errors.append(f"{where} has 'continue_on_error', which is not all or nothing. Remove one of the two")
        if isinstance(work, Step) and work.approve:
            errors.append(f"{where} is an approval, and an atomic task cannot wait for one. Ask in a task before it")
            continue
        if isinstance(work, Step) and work.retries and work.retries.count:
            errors.append(f"{where} has 'retries', and would be repeated without being undone. Give them to the task")
        can_undo = work.undo or connection_of(work) or (work.data_action and work.data_action.undoes_itself)
        if not can_undo and not (isinstance(work, Step) and work.task):
            errors.append(f"{where} cannot be undone. Give it an 'undo', or drop 'atomic'")
    if len(connections := _connections(task, subtasks)) > 1:
        names = " and ".join(map(shown_connection, connections))
        errors.append(f"one transaction cannot cover {names}. Give an 'undo' to the steps on all but one of them")
    return errors


def connection_of(work: Work) -> str | None:
    return work.data_action.transaction_connection if work.data_action else None


def shared_connection(task: Task, subtasks: Mapping[str, Task]) -> str | None:
    """Return the connection of the task's one transaction. All SQL on it joins that, and needs no undo."""
    return next(iter(_connections(task, subtasks)), None)


def _connections(task: Task, subtasks: Mapping[str, Task]) -> list[str]:
    found = (connection_of(work) for _, work in _walk(task, subtasks) if not work.undo)
    return list(dict.fromkeys(filter(None, found)))


def _walk(task: Task, subtasks: Mapping[str, Task]) -> Iterator[tuple[str, Work]]:
    """Yield each action with a label for messages. A subtask is entered once, and never under an atomic task's undo."""
    entered = set()
    pending = [(task, "")]
    for current, path in pending:
        if not current.steps:
            yield f"step {path!r}" if path else "the action", current
        for step in current.steps:
            name = f"{path}/{step.name}" if path else step.name
            yield f"step {name!r}", step
            if step.task and step.task in subtasks and step.task not in entered and not (task.atomic and step.undo):
                entered.add(step.task)
                pending.append((subtasks[step.task], name))
