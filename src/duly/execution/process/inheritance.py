"""Keeps jobs from inheriting the worker's ignored and blocked signals, and its raised limit on open files."""

import _signal  # type: ignore[import-not-found]  # `signal` wraps each answer in an enum, at 20 times the cost
import os
import resource
import signal
from collections.abc import Callable

# Python ignores these two itself, and Popen restores them.
_SIGNALS = tuple(signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ})


def before_exec(file_limit: int | None, folder: str | None = None) -> Callable[[], None] | None:
    """Return Popen's `preexec_fn`, or None if nothing needs a reset: with one, Popen must fork, which is slow.

    It enters `folder` with the rights of the process's account. Popen enters its `cwd` with ours.
    """
    ignored = _ignored_signals()
    if not ignored and file_limit is None and not folder and not signal.pthread_sigmask(signal.SIG_BLOCK, ()):
        return None

    def reset() -> None:
        # This runs in a fork of a process with threads, so it must take no lock.
        for number in ignored:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        if file_limit is not None:
            resource.setrlimit(resource.RLIMIT_NOFILE, (file_limit, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
        if folder:
            os.chdir(folder)

    return reset


def stop_passing_on_signals() -> None:
    """Unblock all signals, and catch those that are ignored, as under `nohup`. Unlike ignoring, `exec` undoes that."""
    for number in _ignored_signals():
        signal.signal(number, signal.SIG_DFL if number == signal.SIGCHLD else lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def _ignored_signals() -> list[int]:
    return [number for number in _SIGNALS if _signal.getsignal(number) == _signal.SIG_IGN]
