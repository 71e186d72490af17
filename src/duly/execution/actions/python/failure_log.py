"""Logs a function's failure to the program's own `logging`, and reports it to Sentry. Standard library only."""

import logging
import sys
import traceback
from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any

log = logging.getLogger("duly.job")
log.addHandler(logging.NullHandler())  # the run's log has it already, so a program with no logging does not print it

Frame = tuple[str, int, str, str]
"""A file, a line, a function and its module."""
Described = tuple[str, str, str, list[Frame]]
"""An exception as plain values: its class's module and name, its text, and its frames."""

_MAX_CAUSES = 10
_MAX_FRAMES = 200
_MAX_TEXT = 10_000
_RAISE = compile("raise LookupError", "", "exec")


class JobFailed(Exception):
    """Stands for a failure that raised nothing, such as a crash."""


def log_failure(task: str, run_id: int, attempt: int, message: str | None, error: BaseException | None) -> None:
    facts = {"duly_task": task, "duly_run_id": run_id, "duly_attempt": attempt}
    error = error or JobFailed(f"{task}: {message}")
    if has_sentry():
        # From version 3 it makes no event of a log record. Where it does, it drops the same exception's second one.
        sys.modules["sentry_sdk"].capture_exception(error, tags=facts)
    log.error("Run %d of %s failed in attempt %d: %s", run_id, task, attempt, message, exc_info=error, extra=facts)


def has_sentry() -> bool:
    """Return whether this process has set Sentry up."""
    is_initialized = getattr(sys.modules.get("sentry_sdk"), "is_initialized", None)
    return bool(is_initialized and is_initialized())


def describe(error: BaseException) -> list[Described]:
    """Turn an exception and its causes into values that a child can send to its worker."""
    chain: list[Described] = []
    link: BaseException | None = error
    while link is not None and len(chain) < _MAX_CAUSES:
        frames = [
            (frame.f_code.co_filename, line or 1, frame.f_code.co_name, str(frame.f_globals.get("__name__")))
            for frame, line in traceback.walk_tb(link.__traceback__)
        ]
        text = str(traceback.TracebackException(type(link), link, None, compact=True))  # its `__str__` may raise
        chain.append((str(type(link).__module__), type(link).__name__, text[:_MAX_TEXT], frames[-_MAX_FRAMES:]))
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    return chain


def rebuild(chain: Sequence[Described], mask: Callable[[str], str]) -> BaseException | None:
    """Make a stand-in for a described exception, with the same name, text and traceback. It imports nothing."""
    cause = None
    for module, name, text, frames in reversed(chain):
        shown = mask(text).encode(errors="backslashreplace").decode()  # no log file takes a lone surrogate
        error: BaseException = type(name, (Exception,), {"__module__": module})(shown)
        error.__cause__ = cause
        for frame in reversed(frames):
            error.__traceback__ = _prepend(frame, error.__traceback__)
        cause = error
    return cause


def _prepend(frame: Frame, rest: TracebackType | None) -> TracebackType | None:
    """Only running code makes a frame, so this runs one line under the name of the real one."""
    file, line, function, module = frame
    names: dict[str, Any] = {"__name__": module}
    try:
        exec(_RAISE.replace(co_filename=file, co_name=function, co_qualname=function, co_firstlineno=line), names, {})
    except LookupError as error:
        if error.__traceback__ and (made := error.__traceback__.tb_next):
            return TracebackType(rest, made.tb_frame, -1, line)
    return rest
