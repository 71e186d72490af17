"""The operations on processes that only Linux and macOS offer."""

import os
import pwd
import resource
import signal
import sys
from typing import Any, NamedTuple

from duly.errors import BadValue

MARK = "DULY_JOB_MARK"
"""A variable that a job's descendants inherit. It finds those that left both their session and their parent."""

_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Exit(NamedTuple):
    """How a process ended, and what it used."""

    code: int
    """Negative for a signal."""
    cpu_time: int
    peak_memory: int | None

    def describe(self) -> str:
        if self.code >= 0:
            return f"exit code {self.code}"
        return f"ended by signal {-self.code} ({signal.strsignal(-self.code)})"


UNKNOWN_EXIT = Exit(255, 0, None)


def reap(pid: int, *, block: bool = False) -> Exit | None:
    """Collect a child's exit. Returns None if it is still running."""
    try:
        found, status, usage = os.wait4(pid, 0 if block else os.WNOHANG)
    except ChildProcessError:  # the embedding program collects every child itself; the true code is lost
        return UNKNOWN_EXIT
    if not found:
        return None
    # On Linux a child's peak begins at its parent's, so it is meaningful only where it is higher.
    floor = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss if sys.platform == "linux" else 0
    peak = usage.ru_maxrss * _MAXRSS_UNIT if usage.ru_maxrss > floor * 1.02 else None
    return Exit(os.waitstatus_to_exitcode(status), round((usage.ru_utime + usage.ru_stime) * 1e6), peak)


def exit_fd(pid: int) -> int | None:
    """Open a descriptor that turns readable when the process exits, where the system has such a thing."""
    try:
        return os.pidfd_open(pid) if sys.platform == "linux" else None
    except (OSError, AttributeError):
        return None


class Account(NamedTuple):
    """The user that a command runs as."""

    variables: dict[str, str]
    switch: dict[str, Any]
    """Keywords for Popen; none for our own account."""
    is_confined: bool = False
    """Whether it must get nothing of the worker's: no variable, and no folder that it could not enter by itself."""


def account(user: str) -> Account:
    try:
        entry = pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)
    except (KeyError, OverflowError):
        raise BadValue(f"this machine has no user {user!r}") from None
    variables = {"HOME": entry.pw_dir, "USER": entry.pw_name, "LOGNAME": entry.pw_name}
    if entry.pw_uid == os.geteuid():
        return Account(variables, {})
    if os.geteuid() != 0:
        raise BadValue(f"only a worker that runs as root can start a command as {user!r}")
    groups = os.getgrouplist(entry.pw_name, entry.pw_gid)
    return Account(variables, {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": groups})
