"""Prints and `logging` of functions that run in the worker's own threads.

Both are global to the process, so stand-ins pass them to the calling job, or else on to where they went before.
"""

import logging
import sys
import threading
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any, TextIO

from duly.actions.answers import Answers
from duly.actions.logs import LogHandler
from duly.model.states import Level

current: ContextVar[Answers | None] = ContextVar("duly_job", default=None)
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
