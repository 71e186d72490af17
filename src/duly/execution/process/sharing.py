"""Decides when the tasks of one function share warm children."""

import threading
from collections.abc import Collection

from duly.execution.actions.python.call import FunctionCall
from duly.execution.process.warm_child import PoolKey

MANY_TASKS = 100
"""Beyond this many, hardly a task would find its own child again, and each run would cost a fork."""
_MAX_FUNCTIONS = 10_000


class Sharing:
    """Gives each task its own children, until a function has many tasks and has never been seen to change a child."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tasks: dict[PoolKey, set[str | None]] = {}
        self._changes_children: set[PoolKey] = set()

    def key_for(self, own: PoolKey, call: FunctionCall) -> PoolKey:
        shared = own._replace(task=None, shared_for=(call.function, *call.middleware))
        with self._lock:
            return (
                shared if self._count(shared, [own.task]) > MANY_TASKS and shared not in self._changes_children else own
            )

    def expect(self, key: PoolKey, shared_for: tuple[str, ...], names: Collection[str]) -> None:
        """Count tasks before they run, which saves the first hundred their forks."""
        with self._lock:
            self._count(key._replace(shared_for=shared_for), names)

    def _count(self, shared: PoolKey, names: Collection[str | None]) -> int:
        if len(self._tasks) >= _MAX_FUNCTIONS:  # as when each task has its own `env`
            self._tasks = {key: tasks for key, tasks in self._tasks.items() if len(tasks) > MANY_TASKS}
        tasks = self._tasks.setdefault(shared, set())
        if len(tasks) <= MANY_TASKS:
            tasks.update(names)
        return len(tasks)

    def stop(self, shared: PoolKey) -> None:
        with self._lock:
            self._changes_children.add(shared)

    def reload(self) -> None:
        with self._lock:
            self._changes_children.clear()
