"""A thread that calls a step function again and again, and retries it with backoff when it raises."""

import logging
import threading
import time
from collections.abc import Callable, Sequence

from duly.errors import DulyError, StoreUnavailable
from duly.store.dialects.base import CommitInDoubt, Contention

log = logging.getLogger(__name__)

IDLE_POLLS = 10
"""A loop that no task needs, and that a signal wakes when one does, polls this many times less often."""
_FIRST_BACKOFF = 0.05
_MAX_BACKOFF = 2.0
_STUCK_AFTER = 60.0
_STOP_TIMEOUT = 10.0  # every step is safe to abandon, and one may hang on a dead server


class _OutageLog:
    """Logs each cause of a database outage once, and its end, however many loops run into it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: set[Loop] = set()
        self._logged: set[str] = set()

    def enter(self, loop: "Loop", cause: str) -> None:
        with self._lock:
            self._waiting.add(loop)
            if cause not in self._logged:
                self._logged.add(cause)
                log.error("%s This node keeps its running jobs and unsaved results, and keeps trying.", cause)

    def leave(self, loop: "Loop", *, works: bool) -> None:
        with self._lock:
            self._waiting.discard(loop)
            if self._logged and not self._waiting:
                self._logged.clear()
                if works:
                    log.info("The store works again.")


_OUTAGE_LOG = _OutageLog()


class Loop:
    """Calls `step` in a thread. `step` returns the seconds until it wants to be called again.

    A wake-up within `debounce` seconds after a step takes effect only when they are over.
    """

    def __init__(
        self, name: str, step: Callable[[], float], max_backoff: float = _MAX_BACKOFF, *, debounce: float = 0
    ) -> None:
        self.name = name
        self._debounce = debounce
        self._max_backoff = min(max_backoff, _MAX_BACKOFF)
        self._step = step
        self._woken = threading.Event()
        self._stopping = threading.Event()
        self._error: str | None = None
        self._has_logged_error = False
        self._step_began: float | None = None
        self._thread = threading.Thread(target=self._run, name=f"duly-{name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        if not self._woken.is_set():
            self._woken.set()

    def request_stop(self) -> None:
        self._stopping.set()
        self._woken.set()

    def join(self, timeout: float) -> None:
        if self._thread.is_alive():
            self._thread.join(timeout)

    def stop(self) -> None:
        stop_all([self])

    def problem(self) -> str | None:
        """Return what is wrong with the loop just now, or None if it is healthy."""
        began = self._step_began
        if began is not None and time.monotonic() - began > _STUCK_AFTER:
            return f"one step has taken more than {_STUCK_AFTER:.0f} s"
        return self._error if self._thread.is_alive() else "it is not running"

    def _run(self) -> None:
        backoff = _FIRST_BACKOFF
        while True:
            self._woken.clear()
            if self._stopping.is_set():
                return _OUTAGE_LOG.leave(self, works=False)
            self._step_began = time.monotonic()
            try:
                delay = self._step()
            except Exception as error:
                if not isinstance(error, Contention) or backoff == self._max_backoff:  # it mostly passes at once
                    self._log_failure(error)
                delay, backoff = backoff, min(backoff * 2, self._max_backoff)
            else:
                if self._error:
                    _OUTAGE_LOG.leave(self, works=True)
                if self._has_logged_error:
                    log.info("The %s loop works again.", self.name)
                self._error, self._has_logged_error, backoff = None, False, _FIRST_BACKOFF
            self._step_began = None
            if delay > 0:
                self._sleep(delay)

    def _sleep(self, seconds: float) -> None:
        quiet_until = time.monotonic() + min(seconds, self._debounce)
        if self._woken.wait(seconds) and (early := quiet_until - time.monotonic()) > 0:
            self._stopping.wait(early)

    def _log_failure(self, error: Exception) -> None:
        text = str(error) or repr(error)
        if isinstance(error, CommitInDoubt):  # its advice is for people: a loop finds out by itself
            text = "The connection to the store was lost during a commit."
        if isinstance(error, StoreUnavailable) and not isinstance(error, Contention):
            _OUTAGE_LOG.enter(self, text)
        elif text != self._error:
            self._has_logged_error = True
            log.error("The %s loop will try again: %s", self.name, text, exc_info=not isinstance(error, DulyError))
        self._error = text


def stop_all(loops: Sequence[Loop]) -> None:
    """Stop the loops, and wait for them under one shared timeout."""
    for loop in loops:
        loop.request_stop()
    deadline = time.monotonic() + _STOP_TIMEOUT
    for loop in loops:
        loop.join(max(0, deadline - time.monotonic()))
