"""Writes alerts to the system's event log: syslog, the unified log on macOS, or the Application log on Windows."""

import logging
import sys
from collections.abc import Sequence
from contextlib import closing
from importlib.util import find_spec
from logging.handlers import NTEventLogHandler, SysLogHandler

from duly.channels.message import Message
from duly.errors import DulyError
from duly.model.alerts.notify import syslog_address

LOCAL_SOCKET = "/dev/log"
_LEVELS = {"failure": logging.ERROR, "warning": logging.WARNING}


class _RaisingHandler(logging.Handler):
    """Raises its errors. A plain handler would print them and carry on as if the entry had been written."""

    def handleError(self, record: logging.LogRecord) -> None:
        raise


class _Syslog(_RaisingHandler, SysLogHandler):
    """Writes to syslog under Duly's name."""

    ident = "duly: "


class _WindowsLog(_RaisingHandler, NTEventLogHandler):
    """Writes to the Application log."""


def write(address: str | None, messages: Sequence[Message]) -> str:
    """Write one entry for each message. Returns a sentence that says where they went."""
    if address is None and sys.platform == "darwin":
        return _write_on_macos(messages)
    on_windows = address is None and sys.platform == "win32"
    place = "the Application log" if on_windows else address or LOCAL_SOCKET
    if on_windows and find_spec("win32evtlogutil") is None:  # the handler would drop each entry without a word
        raise DulyError("The Windows event log needs the package pywin32. Install it where Duly runs.")
    try:
        handler = _WindowsLog("Duly") if on_windows else _Syslog(syslog_address(place), SysLogHandler.LOG_DAEMON)
        with closing(handler):
            for message in messages:
                level = _LEVELS.get(message.severity, logging.INFO)
                handler.emit(logging.LogRecord("duly", level, "", 0, message.line, None, None))
    except OSError as error:
        raise DulyError(f"Cannot write to {place}: {error.strerror or error}. Is a syslog service running?") from None
    return (
        f"Written to {place}."
        if on_windows or place.startswith("/")
        else f"Sent to {place}; UDP does not confirm delivery."
    )


def _write_on_macos(messages: Sequence[Message]) -> str:
    """Write through the C library: since macOS 12, nothing reads the syslog socket."""
    import syslog

    # The unified log does not keep `info`. `openlog` is left alone, since it is the whole program's.
    levels = {"failure": syslog.LOG_ERR, "warning": syslog.LOG_WARNING}
    for message in messages:
        syslog.syslog(syslog.LOG_DAEMON | levels.get(message.severity, syslog.LOG_NOTICE), f"duly: {message.line}")
    return "Sent to the unified log, which does not confirm delivery. Look for it with: log show --last 5m | grep duly:"
