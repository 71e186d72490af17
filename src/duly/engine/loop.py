"""The shell around a step: a thread that calls it, sleeps as long as it asks, and outlives its errors."""

import logging
import threading
import time
from collections.abc import Callable, Sequence

from duly.errors import DulyError, StoreUnavailable
from duly.store.dialects.base import CommitInDoubt

log = logging.getLogger(__name__)

_FIRST_BACKOFF = 0.05
_LONGEST_BACKOFF = 2.0
_STUCK_AFTER = 60.0
_LONGEST_GOODBYE = 10.0  # every step is safe to abandon, and one may hang on a dead server


class _Outage:
    """All loops of a process meet the same outage. Each of its causes is told once, and so is its end."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: set[Loop] = set()
        self._told: set[str] = set()

    def met(self, loop: "Loop", cause: str) -> None:
        with self._lock:
            self._waiting.add(loop)
            if cause not in self._told:
                self._told.add(cause)
                log.error("%s This node keeps what it has in hand, and keeps trying.", cause)

    def left(self, loop: "Loop", *, works: bool) -> None:
        with self._lock:
            self._waiting.discard(loop)
            if self._told and not self._waiting:
                self._told.clear()
                if works:
                    log.info("The store works again.")


_OUTAGE = _Outage()


class Loop:
    """`step` returns the seconds until it wants to be called again."""

    def __init__(self, name: str, step: Callable[[], float], longest_backoff: float = _LONGEST_BACKOFF) -> None:
        self.name = name
        self._longest_backoff = min(longest_backoff, _LONGEST_BACKOFF)
        self._step = step
        self._woken = threading.Event()
        self._stopping = False
        self._error: str | None = None
        self._has_complained = False
        self._step_began: float | None = None
        self._thread = threading.Thread(target=self._run, name=f"duly-{name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        if not self._woken.is_set():
            self._woken.set()

    def stop(self) -> None:
        stop_all([self])

    def problem(self) -> str | None:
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
                return _OUTAGE.left(self, works=False)
            self._step_began = time.monotonic()
            try:
                delay = self._step()
            except Exception as error:
                self._note(error)
                delay, backoff = backoff, min(backoff * 2, self._longest_backoff)
            else:
                if self._error:
                    _OUTAGE.left(self, works=True)
                if self._has_complained:
                    log.info("The %s loop works again.", self.name)
                self._error, self._has_complained, backoff = None, False, _FIRST_BACKOFF
            self._step_began = None
            if delay > 0:
                self._woken.wait(delay)

    def _note(self, error: Exception) -> None:
        text = str(error) or repr(error)
        if isinstance(error, CommitInDoubt):  # its advice is for people: a loop finds out by itself
            text = "The connection to the store was lost during a commit."
        if isinstance(error, StoreUnavailable):
            _OUTAGE.met(self, text)
        elif text != self._error:
            self._has_complained = True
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
