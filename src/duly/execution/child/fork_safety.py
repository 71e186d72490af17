"""Finds out whether a process may be forked after an import. Linux only.

A fork gets its own copy of everything, except what is listed here: it would share that with other forks, or lose it.
"""

import fcntl
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from types import FrameType
from typing import Any

from duly.execution.child.modules import is_own
from duly.execution.child.settings import TIMERS


class ForkSafety:
    """Watches the import of the user's `package`."""

    def __init__(self, package: str, worker_fd: int | None) -> None:
        self._package = package
        # Python's start may have opened something too, as through `sitecustomize`.
        own = (0, 1, 2, worker_fd)
        self._descriptors = {(fd, inode) for fd, inode in _descriptors() if fd in own or _is_read_only(fd)}
        self._has_unique_value = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Notice a value that the user's code expects to differ between processes, such as a scratch file's name."""
        originals = {name: getattr(os, name) for name in ("getpid", "urandom")}
        watched = {name: self._watched(function) for name, function in originals.items()}
        vars(os).update(watched)
        try:
            yield
        finally:
            vars(os).update({name: originals[name] for name in watched if getattr(os, name) is watched[name]})

    def obstacle(self) -> str | None:
        """Return what the import has done that rules out forks, or None."""
        if _descriptors() != self._descriptors:
            return "leaves a file or a connection open"
        if _has_subprocess():
            return "starts a process"
        if any(signal.getitimer(timer)[0] for timer in TIMERS):
            return "sets a timer"
        if b" rw-s " in Path("/proc/self/maps").read_bytes():
            return "maps shared memory"
        if self._has_unique_value or _has_random_generator():
            return "uses the process id, or makes a random value or generator"
        return "starts a thread" if _has_thread() else None

    def _watched(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def call(*arguments: Any) -> Any:
            self._has_unique_value = self._has_unique_value or self._is_for_own_code(sys._getframe(1))
            return function(*arguments)

        return call

    def _is_for_own_code(self, frame: FrameType | None) -> bool:
        """Return false for a call that a library's own import makes, and for the process id in a log record."""
        while frame and (name := str(frame.f_globals.get("__name__"))) != "logging":
            if is_own(name, frame.f_code.co_filename, self._package):
                return True
            frame = None if frame.f_code.co_name == "<module>" else frame.f_back
        return False


def _descriptors() -> set[tuple[int, int]]:
    found = set()
    for path in list(Path("/proc/self/fd").iterdir()):
        with suppress(FileNotFoundError):  # the listing's own
            found.add((int(path.name), path.stat().st_ino))
    return found


def _is_read_only(fd: int) -> bool:
    return fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY


def _has_subprocess() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _has_random_generator() -> bool:
    """Look for a generator whose numbers each fork would repeat. The two global ones are seeded again in a fork."""
    kinds, harmless = [], []
    if random := sys.modules.get("random"):
        kinds.append(random.Random)
        harmless.append(random.random.__self__)
    if numpy := sys.modules.get("numpy.random"):
        kinds.append(numpy.BitGenerator)
        harmless += gc.get_referents(numpy.mtrand._rand)
    stateful, skipped = tuple(kinds), set(map(id, harmless))
    return bool(kinds) and any(
        issubclass(type(each), stateful) and id(each) not in skipped and type(each).__name__ != "SystemRandom"
        for each in gc.get_objects()
    )


def _has_thread() -> bool:
    if threading.active_count() > 1:
        return True
    if _count_threads() > 1:  # some libraries, such as NumPy's OpenBLAS, stop their threads for a fork
        if not (pid := os.fork()):
            os._exit(0)
        os.waitpid(pid, 0)
    return _count_threads() > 1


def _count_threads() -> int:
    return len(list(Path("/proc/self/task").iterdir()))
