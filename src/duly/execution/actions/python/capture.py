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


class _StreamProxy:
    """Replaces stdout or stderr."""

    def __init__(self, original: TextIO, fd: int) -> None:
        self._original, self._fd = original, fd

    def write(self, text: str) -> int:
        if handler := current_handler.get():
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
        if current_handler.get():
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
    if handler := current_handler.get():
        handler.log(level, text)


_HANDLER = _LogProxy(_log)


def install_capture() -> None:
    """Install the proxies, or restore them: the program may replace its streams and handlers at any time."""
    stdout: object = sys.stdout
    stderr: object = sys.stderr
    if type(stdout) is _StreamProxy and type(stderr) is _StreamProxy and _HANDLER in logging.root.handlers:
        return
    with _LOCK:
        for fd, name in ((1, "stdout"), (2, "stderr")):
            if type(stream := getattr(sys, name)) is not _StreamProxy:
                setattr(sys, name, _StreamProxy(stream, fd))
        if not logging.root.handlers and logging.root.level == logging.WARNING:  # nobody has configured it
            logging.root.setLevel(logging.INFO)
        logging.root.addHandler(_HANDLER)
