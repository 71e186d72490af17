"""The shell around a step: a thread that calls it, sleeps as long as it asks, and outlives its errors."""

import logging
import threading
import time
from collections.abc import Callable, Sequence

from duly.errors import DulyError

log = logging.getLogger(__name__)

_FIRST_BACKOFF = 0.05
_LONGEST_BACKOFF = 2.0
_STUCK_AFTER = 60.0
_LONGEST_GOODBYE = 10.0  # every step is safe to abandon, and one may hang on a dead server


class Loop:
    """`step` returns the seconds until it wants to be called again."""

    def __init__(self, name: str, step: Callable[[], float], longest_backoff: float = _LONGEST_BACKOFF) -> None:
        self.name = name
        self._longest_backoff = min(longest_backoff, _LONGEST_BACKOFF)
        self._step = step
        self._woken = threading.Event()
        self._stopping = False
        self._error: str | None = None
        self._step_began: float | None = None
        self._thread = threading.Thread(target=self._run, name=f"duly-{name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        if not self._woken.is_set():
            self._woken.set()

    def stop(self) -> None:
        stop_all([self])

    def trouble(self) -> str | None:
        """What is wrong with the loop just now."""
        began = self._step_began
        if began is not None and time.monotonic() - began > _STUCK_AFTER:
            return f"one step has taken more than {_STUCK_AFTER:.0f} s"
        return self._error if self._thread.is_alive() else "it is not running"

    def _run(self) -> None:
        backoff = _FIRST_BACKOFF
        while True:
            self._woken.clear()
            if self._stopping:
                return
            self._step_began = time.monotonic()
            try:
                delay = self._step()
            except Exception as error:
                self._note(error)
                delay, backoff = backoff, min(backoff * 2, self._longest_backoff)
            else:
                if self._error:
                    log.info("The %s loop works again.", self.name)
                self._error, backoff = None, _FIRST_BACKOFF
            self._step_began = None
            if delay > 0:
                self._woken.wait(delay)

    def _note(self, error: Exception) -> None:
        text = str(error) or repr(error)
        if text != self._error:
            log.error("The %s loop will try again: %s", self.name, text, exc_info=not isinstance(error, DulyError))
        self._error = text


def stop_all(loops: Sequence[Loop]) -> None:
    for loop in loops:
        loop._stopping = True
        loop._woken.set()
    deadline = time.monotonic() + _LONGEST_GOODBYE
    for loop in loops:
        if loop._thread.is_alive():
            loop._thread.join(max(0, deadline - time.monotonic()))
