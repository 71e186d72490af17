"""Decides which child to start ahead of a task's run. Such a spare has imported Duly's code, and none of the user's."""

import sys
from typing import NamedTuple

from duly.execution.process.warm_child import PoolKey
from duly.model.tasks.task import Task

_FOR_TEMPLATES = tuple(f"duly.execution.child.{name}" for name in ("fork_safety", "state", "template"))


class Spare(NamedTuple):
    key: PoolKey
    """It names no task yet."""
    modules: tuple[str, ...]


def spare_for(task: Task) -> Spare | None:
    """Return the child that the task's action or first step will ask for, unless only its run can work that out."""
    spec = task.steps[0] if task.steps else task
    env = {**task.env, **spec.env}
    if task.interpreter or spec.interpreter or any("${" in value for value in env.values()):
        return None
    if spec.python and spec.isolation == "process":
        key = PoolKey.for_functions(task, sys.executable, spec.setup or task.setup, tuple(env.items()))
        return Spare(key, _FOR_TEMPLATES)
    if (action := spec.data_action) and not spec.plugin:
        return Spare(
            PoolKey(sys.executable, env=tuple(env.items())), ("duly.execution.actions.dispatch", action.module)
        )
    return None
