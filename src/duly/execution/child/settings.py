"""Reads the settings of a warm child's process, which one run must not leave changed for the next."""

import _signal  # type: ignore[import-not-found]  # `signal` wraps each answer in an enum, at 20 times the cost
import locale
import os
import resource
import sys
from typing import Any

_SIGNALS = tuple(_signal.valid_signals())
_LIMITS = tuple({value for name, value in vars(resource).items() if name.startswith("RLIMIT_")})
TIMERS = (_signal.ITIMER_REAL, _signal.ITIMER_VIRTUAL, _signal.ITIMER_PROF)


def process_settings() -> tuple[Any, ...]:
    """Return the settings that the operating system keeps for this process, and passes on to its children."""
    os.umask(umask := os.umask(0o077))
    return (
        # Copying os.environ by its public interface takes longer than all the rest of a call.
        os.environ._data.copy(),  # type: ignore[attr-defined]
        umask,
        list(map(_signal.getsignal, _SIGNALS)),
        _signal.pthread_sigmask(_signal.SIG_BLOCK, ()),
        list(map(_signal.getitimer, TIMERS)),
        list(map(resource.getrlimit, _LIMITS)),
        os.getpriority(os.PRIO_PROCESS, 0),
        os.sched_getaffinity(0) if sys.platform == "linux" else None,
        (os.getuid(), os.geteuid(), os.getgid(), os.getegid(), os.getgroups()),
        locale.setlocale(locale.LC_ALL),
        list(map(_inode, (0, 1, 2))),
    )


def _inode(fd: int) -> int | None:
    try:
        return os.fstat(fd).st_ino
    except OSError:
        return None
