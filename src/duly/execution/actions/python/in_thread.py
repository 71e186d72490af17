"""Prints and `logging` of functions that run in the worker's own threads.

Both are global to the process, so stand-ins pass them to the calling job, or else on to where they went before.

The `python` action under `isolation: thread`.
"""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, TextIO

from duly.execution.actions.python.call import Callee, encode_result, failure_of, find_function, run_awaitable
from duly.execution.actions.python.logs import LogHandler
from duly.execution.context import Context
from duly.execution.process.parent_handler import ChildRequestHandler
from duly.execution.scope import Scope
from duly.model.runs.outcome import LARGEST_RESULT, Outcome
from duly.model.runs.state import Level

current: ContextVar[ChildRequestHandler | None] = ContextVar("duly_job", default=None)
_LOCK = threading.Lock()


class _Stream:
    def __init__(self, original: TextIO, fd: int) -> None:
        self._original, self._fd = original, fd

    def write(self, text: str) -> int:
        if answers := current.get():
            answers.printed(self._fd, text)
        elif self._original:
            self._original.write(text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


class _Handler(LogHandler):
    def handle(self, record: logging.LogRecord) -> bool:
        if current.get():
            self.emit(record)
        elif (fallback := logging.lastResort) and record.levelno >= fallback.level and self._is_alone(record):
            fallback.handle(record)  # as `logging` would have, but for our being there
        return True

    def _is_alone(self, record: logging.LogRecord) -> bool:
        logger: logging.Logger | None = logging.getLogger(record.name)
        while logger:
            if any(handler is not self for handler in logger.handlers):
                return False
            logger = logger.parent
        return True


def _log(level: Level, text: str) -> None:
    if answers := current.get():
        answers.log(level, text)


_HANDLER = _Handler(_log)


def install() -> None:
    """Cheap when nothing has changed. The program may replace its streams and handlers at any time."""
    stdout: object = sys.stdout
    stderr: object = sys.stderr
    if type(stdout) is _Stream and type(stderr) is _Stream and _HANDLER in logging.root.handlers:
        return
    with _LOCK:
        for fd, name in ((1, "stdout"), (2, "stderr")):
            if type(stream := getattr(sys, name)) is not _Stream:
                setattr(sys, name, _Stream(stream, fd))
        if not logging.root.handlers and logging.root.level == logging.WARNING:  # nobody has configured it
            logging.root.setLevel(logging.INFO)
        logging.root.addHandler(_HANDLER)


class _ThreadLink(ChildRequestHandler):
    __slots__ = ()

    def wait_for_stop(self, seconds: float) -> bool:
        if seconds > 0:
            if self.scope.deadline is not None:
                seconds = min(seconds, self.scope.deadline - time.monotonic())
            stopped = threading.Event()
            with self.scope.stop.calling(stopped.set):
                stopped.wait(seconds)
        return self.scope.halted() is not None


class Threads:
    def __init__(self, functions: Mapping[str, Callable[..., Any]], import_path: Sequence[str]) -> None:
        self._functions, self._import_path = functions, import_path
        self._callees: dict[tuple[Any, ...], Callee] = {}
        self._set_up: set[str] = set()
        self._lock = threading.RLock()

    def run(self, reference: str, scope: Scope) -> Outcome:
        link = _ThreadLink(scope)
        keywords = scope.resolve_all(scope.params) if scope.params else {}
        value = failure = None
        install()
        token = current.set(link)
        try:
            registered = self._functions.get(scope.task_name) if reference == scope.task.python else None
            key = (registered or reference, scope.task.folder, scope.setup)
            callee = self._callees.get(key) or self._load(key)
            if keywords or scope.item is not None:
                keywords = callee.keywords(keywords, scope.item)
            if callee.wants_context:
                keywords["ctx"] = Context(scope.facts(), link)
            value = callee.function(**keywords)
            if value is not None and hasattr(type(value), "__await__"):
                value = run_awaitable(value, scope.halted)
        except BaseException as error:
            value, failure = None, failure_of(error)
        finally:
            current.reset(token)
        link.flush()
        if scope.halted():  # a function that returns because it was cancelled has not done its work
            return scope.halt_outcome()
        if failure:
            return link.failed(failure)
        try:
            return link.succeeded(None if value is None else encode_result(value, LARGEST_RESULT))
        except ValueError as error:
            return link.succeeded(dropped=str(error))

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
        meant = PathFinder.find_spec(name, [folder]) if folder and name != "__main__" else None
        found = getattr(sys.modules.get(name), "__file__", None)
        if meant and meant.origin and not (found and Path(found).samefile(meant.origin)):
            raise ImportError(
                f"the worker already knows another module {name!r}, from {found or 'Python itself'}."
                f" Rename {meant.origin}, or drop 'isolation: thread'"
            )
        return function
