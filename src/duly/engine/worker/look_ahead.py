"""Keeps the time at which a worker next tries an early claim."""

import math
import time

from duly.timing.instants import SECOND, Micros
from duly.transitions.runs.claim import LEAD

_LONGEST_RESULT_WAIT = 0.05


class LookAhead:
    """A monotonic deadline, LEAD before the next due time that the worker has heard of. Disabled, it never comes."""

    def __init__(self, *, is_enabled: bool) -> None:
        self.at = math.inf
        self._is_enabled = is_enabled

    def take(self) -> bool:
        """Return whether the time has come, and if so clear it."""
        if is_due := time.monotonic() >= self.at:
            self.at = math.inf
        return is_due

    def expect(self, due: Micros | None, clock_offset: float) -> None:
        """Note a due time. `clock_offset` is the monotonic time minus the store's, in seconds."""
        if self._is_enabled and due is not None:
            self.at = min(self.at, (due - LEAD) / SECOND + clock_offset)

    def is_near(self) -> bool:
        """Return whether a result can wait for that transaction, and so save a commit of its own."""
        return self.at - time.monotonic() < _LONGEST_RESULT_WAIT
