"""Lets a batch of short jobs finish together, so that one commit records them all."""

import time
from collections.abc import Callable

WAIT = 0.005
WAIT_PER_JOB = 0.0001
WAIT_PER_ENDED_JOB = 0.0005
"""Jobs that end at least this fast keep the window open: more threads would only get in each other's way."""


class BatchWindow:
    """The few milliseconds for which the worker puts off its next commit. It closes when the batch has finished.

    `job_ended` is called from the job threads with no lock: a lost update only lets the window run out.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._jobs = self._unfinished = 0
        self._opened_at = 0.0

    def open(self, jobs: int) -> None:
        """Wait for this many more jobs. Call it before any of them starts."""
        self._jobs = self._unfinished = max(0, self._unfinished) + jobs
        self._opened_at = self._clock()

    def job_ended(self) -> bool:
        """Count one job as finished. Returns whether the worker should be woken."""
        self._unfinished -= 1
        return self._unfinished <= 0

    def is_open(self) -> bool:
        return self._unfinished > 0

    def remaining(self) -> float:
        """Return the seconds still to wait, or close the window and return 0."""
        length = WAIT + max(WAIT_PER_JOB * self._jobs, WAIT_PER_ENDED_JOB * (self._jobs - self._unfinished))
        if self._unfinished > 0 and (left := self._opened_at + length - self._clock()) > 0:
            return left
        self._unfinished = 0
        return 0
