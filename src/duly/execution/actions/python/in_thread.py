"""The `python` action in the worker's own process: under `isolation: thread` or `loop`."""

import sys
import threading
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, TypeVar

from duly.execution import tracing
from duly.execution.actions.python.call import Callee, Failure, encode_result, failure_of, find_function, run_awaitable
from duly.execution.actions.python.capture import current_handler, install_capture, remove_capture
from duly.execution.actions.python.middleware import call_through
from duly.execution.actions.python.sentry_scope import sentry_scope
from duly.execution.context import Context
from duly.execution.process.parent_handler import ChildRequestHandler
from duly.execution.program import DeclaredTask, Program
from duly.execution.scope import Scope
from duly.model.runs.outcome import LARGEST_RESULT, Outcome

T = TypeVar("T")


class _ThreadHandler(ChildRequestHandler):
    """The WorkerClient of a function that runs in the worker's own process."""

    __slots__ = ()

    def wait_for_stop(self, seconds: float) -> bool:
        return self.scope.wait_for_halt(seconds)


def _logging_to(handler: _ThreadHandler, function: Callable[..., T], *arguments: Any) -> T:
    """Call a function, and send what it prints and logs to the run's log."""
    token = current_handler.set(handler)
    try:
        return function(*arguments)
    finally:
        current_handler.reset(token)


class ThreadRunner:
    """Imports functions once, and calls them in the current thread."""

    def __init__(self, program: Program, import_path: Sequence[str]) -> None:
        self._program, self._import_path = program, import_path
        self._callees: dict[tuple[Any, ...], Callee] = {}
        self._set_up: set[str] = set()
        self._lock = threading.RLock()

    def close(self) -> None:
        remove_capture(self)

    def run(self, reference: str, scope: Scope, declared: DeclaredTask | None) -> Outcome:
        handler = _ThreadHandler(scope)
        keywords = scope.resolve_all(scope.params) if scope.params else {}
        install_capture(self)
        key = (declared.function if declared else reference, scope.task.folder, scope.setup)
        try:
            callee = self._callees.get(key) or _logging_to(handler, self._load, key)
        except BaseException as error:
            return self._failed(handler, error)
        with sentry_scope(handler.ask):  # loading may have set Sentry up
            try:
                value = _logging_to(handler, self._call, callee, keywords, handler, declared)
            except BaseException as error:
                return self._failed(handler, error)
            return handler.function_ended(self._outcome(handler, value, None))

    def _failed(self, handler: _ThreadHandler, error: BaseException) -> Outcome:
        return handler.function_ended(self._outcome(handler, None, failure_of(error)), error)

    def _run_async(self, awaitable: Awaitable[Any], scope: Scope, declared: DeclaredTask | None) -> Any:
        """Block until a job's awaitable is done, on the program's loop or on one of its own."""
        if declared and declared.isolation == "loop" and self._program.loop:
            from duly.execution.actions.python.on_loop import run_on_loop

            return run_on_loop(self._program.loop, awaitable, scope.halted)
        return run_awaitable(awaitable, scope.halted)

    def _call(
        self, callee: Callee, keywords: dict[str, Any], handler: _ThreadHandler, declared: DeclaredTask | None
    ) -> Any:
        scope = handler.scope
        if keywords or scope.item is not None:
            keywords = callee.keywords(keywords, scope.item)
        middleware = self._program.middleware if declared else ()
        ctx = Context(scope.info(), handler) if middleware or callee.wants_context else None
        if callee.wants_context:
            keywords["ctx"] = ctx
        with tracing.within(scope.attempt.job.span):
            if middleware and ctx:
                run_async = partial(self._run_async, scope=scope, declared=declared)
                return call_through(middleware, ctx, partial(callee.function, **keywords), run_async)
            value = callee.function(**keywords)
            is_awaitable = value is not None and hasattr(type(value), "__await__")
            return self._run_async(value, scope, declared) if is_awaitable else value

    def _outcome(self, handler: _ThreadHandler, value: Any, failure: Failure | None) -> Outcome:
        scope = handler.scope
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
