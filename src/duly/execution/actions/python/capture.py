"""Captures the prints and `logging` of functions that run in the worker's own threads.

Both are global to the process, so proxies pass them to the calling job, or else on to where they went before.
"""

import logging
import sys
import threading
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any, TextIO

from duly.execution.actions.python.logs import LogHandler
from duly.execution.process.parent_handler import ChildRequestHandler
from duly.model.runs.state import Level

current_handler: ContextVar[ChildRequestHandler | None] = ContextVar("duly_job", default=None)
_LOCK = threading.Lock()
_users: set[object] = set()


class _OurLevel(int):
    """Distinguishes a level that was set here from the same one that the program has set since."""


def _running_job() -> ChildRequestHandler | None:
    """An asyncio task that a job has started, such as a pool's, keeps the job's variables after its end."""
    handler = current_handler.get()
    return handler if handler and not handler.has_ended else None


class _StreamProxy:
    """Replaces stdout or stderr."""

    def __init__(self, original: TextIO, fd: int) -> None:
        self._original, self._fd = original, fd

    def write(self, text: str) -> int:
        if handler := _running_job():
            handler.on_output(self._fd, text)
        elif self._original:
            self._original.write(text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


class _LogProxy(LogHandler):
    """The root handler that passes a job's records to its run's log."""

    def handle(self, record: logging.LogRecord) -> bool:
        if _running_job():
            self.emit(record)
        elif (fallback := logging.lastResort) and record.levelno >= fallback.level and self._is_only_handler(record):
            fallback.handle(record)  # as `logging` would have, but for our being there
        return True

    def _is_only_handler(self, record: logging.LogRecord) -> bool:
        logger: logging.Logger | None = logging.getLogger(record.name)
        while logger:
            if any(handler is not self for handler in logger.handlers):
                return False
            logger = logger.parent
        return True


def _log(level: Level, text: str) -> None:
    if handler := _running_job():
        handler.log(level, text)


_HANDLER = _LogProxy(_log)


def install_capture(user: object) -> None:
    """Install the proxies, or restore them: the program may replace its streams and handlers at any time."""
    stdout: object = sys.stdout
    stderr: object = sys.stderr
    is_installed = type(stdout) is _StreamProxy and type(stderr) is _StreamProxy and _HANDLER in logging.root.handlers
    if is_installed and user in _users:
        return
    with _LOCK:
        _users.add(user)
        for fd, name in ((1, "stdout"), (2, "stderr")):
            if type(stream := getattr(sys, name)) is not _StreamProxy:
                setattr(sys, name, _StreamProxy(stream, fd))
        if not logging.root.handlers and logging.root.level == logging.WARNING:  # nobody has configured it
            logging.root.setLevel(_OurLevel(logging.INFO))
        logging.root.addHandler(_HANDLER)


def remove_capture(user: object) -> None:
    """Leave the streams and the root logger as the program had them, once the last user has gone."""
    with _LOCK:
        _users.discard(user)
        if _users:
            return
        for name in ("stdout", "stderr"):
            if type(stream := getattr(sys, name)) is _StreamProxy:
                setattr(sys, name, stream._original)
        logging.root.removeHandler(_HANDLER)
        if type(logging.root.level) is _OurLevel:
            logging.root.setLevel(logging.WARNING)
