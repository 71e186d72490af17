"""Keeps the pipes of running jobs within the worker's limit on open files.

When they come near the soft limit it is raised, and jobs are given the original. At the hard limit new starts wait,
so that the store and the running jobs never lack a descriptor.
"""

import errno
import os
import resource
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_DESCRIPTORS = Path("/dev/fd")
_PER_START = 10  # both ends of three pipes, and those that Popen opens for a moment
_MAX_RESERVE = 256
_HIGHER_LIMITS = (1 << 20, 10_240)  # macOS refuses more than the second, though its hard limit is infinite
_PAUSE = 0.1


class OpenFiles:
    """Admits the starts of processes, in the order of their coming."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: deque[threading.Event] = deque()
        self._starting = self._running = 0
        self._original: int | None = None
        """The soft limit from before it was raised, for as long as it is."""

    @contextmanager
    def starting(self, keep_waiting: Callable[[], bool]) -> Iterator[int | None]:
        """Wait for enough descriptors to start a process. Yields the soft limit to give it, unless that is our own.

        If the block succeeds, call `release` once the process's descriptors are closed.
        """
        self._wait_for_descriptors(keep_waiting)
        try:
            yield self._original
        except BaseException:
            self.release()
            raise
        finally:
            with self._lock:
                self._starting -= 1
                self._wake_first()

    def release(self) -> None:
        with self._lock:
            self._running -= 1
            self._wake_first()

    def _wait_for_descriptors(self, keep_waiting: Callable[[], bool]) -> None:
        with self._lock:
            if not self._waiting and self._admit():
                return
            self._waiting.append(turn := threading.Event())
        try:
            while True:
                turn.wait(_PAUSE)
                with self._lock:
                    turn.clear()
                    if self._waiting[0] is turn and self._admit():
                        return
                    is_short = not self._starting  # otherwise descriptors may be freed as those starts end
                if is_short and not keep_waiting():
                    raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
        finally:
            with self._lock:
                self._waiting.remove(turn)
                self._wake_first()

    def _wake_first(self) -> None:
        if self._waiting:
            self._waiting[0].set()

    def _admit(self) -> bool:
        used = _count_open_files()
        if not self._starting:  # a start in progress already has the limit to pass on
            self._adjust_limit(used)
        # With no job running there is nothing to wait for.
        if self._running and not _can_start(used + self._starting * _PER_START):
            return False
        self._starting += 1
        self._running += 1
        return True

    def _adjust_limit(self, used: int) -> None:
        """Raise the soft limit only while it is needed, since to give jobs another one makes their start slower."""
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if self._original is not None:
            if used < self._original // 4:
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(self._original, soft), hard))
                self._original = None
        elif not _can_start(used):
            for limit in _HIGHER_LIMITS:
                with suppress(ValueError, OSError):
                    if (higher := limit if hard == resource.RLIM_INFINITY else min(limit, hard)) > soft:
                        resource.setrlimit(resource.RLIMIT_NOFILE, (higher, hard))
                        self._original = soft
                        return


def soft_limit() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def _can_start(used: int) -> bool:
    limit = soft_limit()
    return limit == resource.RLIM_INFINITY or used + _PER_START + min(limit // 4, _MAX_RESERVE) <= limit


def _count_open_files() -> int:
    try:
        # Since Linux 6.2 the folder's size is the count. A listing takes a sixth as long as the whole start.
        size = _DESCRIPTORS.stat().st_size if sys.platform == "linux" else 0
        return size or len(os.listdir(_DESCRIPTORS))  # noqa: PTH208 - pathlib would build an object for each
    except OSError as error:
        return soft_limit() if error.errno in (errno.EMFILE, errno.ENFILE) else 0


OPEN_FILES = OpenFiles()
"""One for all workers of this process, as the limit is."""
os.register_at_fork(after_in_child=OPEN_FILES.__init__)  # type: ignore[misc]
