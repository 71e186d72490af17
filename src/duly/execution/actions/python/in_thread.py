"""The `python` action under `isolation: thread`."""

import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from duly.execution.actions.python.call import Callee, encode_result, failure_of, find_function, run_awaitable
from duly.execution.actions.python.capture import current_handler, install_capture
from duly.execution.context import Context
from duly.execution.process.parent_handler import ChildRequestHandler
from duly.execution.scope import Scope
from duly.model.runs.outcome import LARGEST_RESULT, Outcome


class _ThreadHandler(ChildRequestHandler):
    """The WorkerClient of a function that runs in the worker's own process."""

    __slots__ = ()

    def wait_for_stop(self, seconds: float) -> bool:
        if seconds > 0:
            if self.scope.deadline is not None:
                seconds = min(seconds, self.scope.deadline - time.monotonic())
            stopped = threading.Event()
            with self.scope.stop.calling(stopped.set):
                stopped.wait(seconds)
        return self.scope.halted() is not None


class ThreadRunner:
    """Imports functions once, and calls them in the current thread."""

    def __init__(self, functions: Mapping[str, Callable[..., Any]], import_path: Sequence[str]) -> None:
        self._functions, self._import_path = functions, import_path
        self._callees: dict[tuple[Any, ...], Callee] = {}
        self._set_up: set[str] = set()
        self._lock = threading.RLock()

    def run(self, reference: str, scope: Scope) -> Outcome:
        handler = _ThreadHandler(scope)
        keywords = scope.resolve_all(scope.params) if scope.params else {}
        value = failure = None
        install_capture()
        token = current_handler.set(handler)
        try:
            registered = self._functions.get(scope.task_name) if reference == scope.task.python else None
            key = (registered or reference, scope.task.folder, scope.setup)
            callee = self._callees.get(key) or self._load(key)
            if keywords or scope.item is not None:
                keywords = callee.keywords(keywords, scope.item)
            if callee.wants_context:
                keywords["ctx"] = Context(scope.info(), handler)
            value = callee.function(**keywords)
            if value is not None and hasattr(type(value), "__await__"):
                value = run_awaitable(value, scope.halted)
        except BaseException as error:
            value, failure = None, failure_of(error)
        finally:
            current_handler.reset(token)
        handler.flush()
        if scope.halted():  # a function that returns because it was cancelled has not done its work
            return scope.halt_outcome()
        if failure:
            return handler.failed(failure)
        try:
            return handler.succeeded(None if value is None else encode_result(value, LARGEST_RESULT))
        except ValueError as error:
            return handler.succeeded(dropped=str(error))

    def _load(self, key: tuple[Any, ...]) -> Callee:
        function, folder, setup = key
        if setup:
            with self._lock:
                if setup not in self._set_up:
                    self._find(setup, folder)()
                    self._set_up.add(setup)
        callee = self._callees[key] = Callee(self._find(function, folder) if isinstance(function, str) else function)
        return callee

    def _find(self, reference: str, folder: str | None) -> Callable[..., Any]:
        sys.path.extend(entry for entry in (folder, *self._import_path) if entry and entry not in sys.path)
        function = find_function(reference)
        name = reference.partition(":")[0].partition(".")[0]
        expected = PathFinder.find_spec(name, [folder]) if folder and name != "__main__" else None
        found = getattr(sys.modules.get(name), "__file__", None)
        if expected and expected.origin and not (found and Path(found).samefile(expected.origin)):
            raise ImportError(
                f"the worker already knows another module {name!r}, from {found or 'Python itself'}."
                f" Rename {expected.origin}, or drop 'isolation: thread'"
            )
        return function
