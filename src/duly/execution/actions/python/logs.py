"""Passes `logging` records to a run's log. Standard library only."""

import logging
from collections.abc import Callable
from typing import Any

from duly.model.runs.state import Level

NOTICE = 25
TRACE = 5
_THRESHOLDS: tuple[tuple[int, Level], ...] = (
    (logging.ERROR, "error"),
    (logging.WARNING, "warning"),
    (NOTICE, "notice"),
    (logging.INFO, "info"),
    (logging.DEBUG, "debug"),
)


class LogHandler(logging.Handler):
    """Formats each record, and passes it on with Duly's name for its level."""

    def __init__(self, write: Callable[[Level, str], None]) -> None:
        super().__init__()
        self._write = write

    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = self.format(record)
        except Exception:
            self.handleError(record)
        else:
            self._write(next((level for least, level in _THRESHOLDS if record.levelno >= least), "trace"), text)


class RunLogger(logging.Logger):
    """Writes to one run's log and nowhere else."""

    def __init__(self, name: str, write: Callable[[Level, str], None]) -> None:
        super().__init__(name, TRACE)
        self.addHandler(LogHandler(write))

    def notice(self, message: object, *args: object, **options: Any) -> None:
        """Information that must not be overlooked."""
        self.log(NOTICE, message, *args, **options)

    def trace(self, message: object, *args: object, **options: Any) -> None:
        """Finer than debug."""
        self.log(TRACE, message, *args, **options)
