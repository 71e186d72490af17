"""Captures what Apprise logs while Duly sends a message. The server's reply is found only there."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_LOGGER = logging.getLogger("apprise")
_is_enabled_for, _handle = _LOGGER.isEnabledFor, _LOGGER.handle


class _Capture(threading.local):
    records: list[logging.LogRecord] | None = None


_capture = _Capture()


@contextmanager
def captured_log() -> Iterator[list[logging.LogRecord]]:
    """Collect this thread's records instead of logging them. Other uses of Apprise log as before."""
    records: list[logging.LogRecord] = []
    _capture.records = records
    try:
        yield records
    finally:
        _capture.records = None


def _is_wanted(level: int) -> bool:
    return _is_enabled_for(level) if _capture.records is None else level >= logging.DEBUG


def _route(record: logging.LogRecord) -> None:
    (_handle if _capture.records is None else _capture.records.append)(record)


# A filter would miss the records once the program sets a level, or `dictConfig` disables the existing loggers.
vars(_LOGGER).update(isEnabledFor=_is_wanted, handle=_route)
