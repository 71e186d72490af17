"""Starts the warm children for functions: as forks of a template where that is safe, and as new processes otherwise."""

import logging
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from duly.execution.actions.python.call import FunctionCall
from duly.execution.process import posix
from duly.execution.process.orphan_reaper import OrphanReaper
from duly.execution.process.parent_handler import ChildRequestHandler
from duly.execution.process.template import CannotFork, Template
from duly.execution.process.warm_child import PoolKey, WarmChild

log = logging.getLogger(__name__)

MAX_AGE = 300.0
"""The seconds for which an import is handed to new children: it may have read the date, or a file of settings."""
IMPORT_WAIT = 10.0
"""The seconds for which others wait for an import that one run has begun."""


class ChildRequest(NamedTuple):
    """A run's need for a new child."""

    key: PoolKey
    call: FunctionCall
    handler: ChildRequestHandler
    spawn: Callable[[], WarmChild]
    keep_waiting: Callable[[], bool]


@dataclass
class _Import:
    """One import of a module, or of none. If it ends with no template, that module's children import by themselves."""

    began: float = field(default_factory=time.monotonic)
    ended: threading.Event = field(default_factory=threading.Event)
    template: Template | None = None


class Templates:
    """Keeps a template for each module in use."""

    def __init__(self, reaper: OrphanReaper, kill_after: float) -> None:
        self._orphan_reaper, self._kill_after = reaper, kill_after
        self._lock = threading.Lock()
        self._imports: dict[tuple[object, ...], _Import] = {}

    def reload(self) -> None:
        with self._lock:
            self._imports.clear()

    def start_child(self, request: ChildRequest) -> WarmChild:
        """Return a child that has served no task. Raises LoadFailed if an import for this run fails."""
        if not _can_fork():
            return request.spawn()
        call, shared = request.call, request.key.for_any_task()
        module = call.function.partition(":")[0]
        return (
            self._fork((shared, module, call.middleware, request.handler.scope.working_folder()), request, call)
            or self._fork((shared,), request, None)
            or request.spawn()
        )

    def _fork(self, name: tuple[object, ...], request: ChildRequest, call: FunctionCall | None) -> WarmChild | None:
        while True:
            found, is_new = self._find(name)
            if is_new:
                try:
                    return self._load(found, request, call)
                finally:
                    found.ended.set()
            while not found.ended.wait(0.1):
                if request.handler.scope.halted():
                    raise InterruptedError
                if time.monotonic() - found.began > IMPORT_WAIT:
                    return None
            if found.template is None:
                return None
            if found.template.hold():
                try:
                    return found.template.fork(request.key, request.keep_waiting)
                except CannotFork:
                    pass
                finally:
                    found.template.release()
            with self._lock:
                if self._imports.get(name) is found:
                    del self._imports[name]

    def _find(self, name: tuple[object, ...]) -> tuple[_Import, bool]:
        """Return the current import of that name, and whether the caller is to do it."""
        with self._lock:
            oldest = time.monotonic() - MAX_AGE
            while self._imports and self._imports[first := next(iter(self._imports))].began < oldest:
                del self._imports[first]
            found = self._imports.setdefault(name, new := _Import())
            return found, found is new

    def _load(self, entry: _Import, request: ChildRequest, call: FunctionCall | None) -> WarmChild | None:
        """Import in a new process, within the run's log and time. Returns its first fork, or else that process."""
        loaded = request.spawn()
        try:
            obstacle = loaded.load(call, request.handler, self._kill_after)
        except BaseException:
            loaded.process.close()
            raise
        if obstacle:
            if call:
                log.info("Each task imports %s by itself, since the import %s", call.function.split(":")[0], obstacle)
            return loaded
        template = Template(loaded, self._orphan_reaper)
        try:
            # Templates that all waited for descriptors for their first fork would wait for each other.
            child = template.fork(request.key, lambda: False)
        except (OSError, CannotFork):
            return template.as_child()
        entry.template = template
        template.release()
        return child


@cache
def _can_fork() -> bool:
    """Forks need Linux 5.3. On macOS the system's own libraries crash in one."""
    if (fd := posix.exit_fd(os.getpid())) is not None:
        os.close(fd)
    return fd is not None
