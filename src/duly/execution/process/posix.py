"""The operations on processes that only Linux and macOS offer."""

import os
import pwd
import resource
import signal
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from duly.errors import BadValue

if TYPE_CHECKING:
    import psutil

MARK = "DULY_JOB_MARK"
"""A variable that a job's descendants inherit. It finds those that left both their session and their parent."""

_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
# Each reader of the process table holds a descriptor, and hundreds of jobs may be measured or ended at once.
_READERS = threading.BoundedSemaphore(8)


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


class ProcessTree:
    """All processes of some jobs. Each job is a mark and, if known, the process that leads its session."""

    def __init__(self, jobs: Mapping[str, int | None]) -> None:
        self._jobs = jobs
        self._known: set[psutil.Process] = set()

    def terminate(self) -> None:
        self._signal_all(signal.SIGTERM, signal.SIGCONT)

    def is_alive(self) -> bool:
        with _READERS:
            return any(map(_is_alive, self._known))

    def kill(self) -> None:
        # Searching again catches what forked meanwhile. A process that is stuck in the kernel is given up on.
        for round_ in range(20):
            if not self._signal_all(signal.SIGKILL):
                return
            time.sleep(0.005 * (round_ + 1))

    def _signal_all(self, *numbers: int) -> bool:
        """Send signals to all members. Returns whether there may have been any."""
        try:
            with _READERS:
                self._signal(members := self._search(), *numbers)
            return bool(members)
        except OSError:  # the process table cannot be read just now, but to signal a group needs no descriptor
            _signal_groups(filter(None, self._jobs.values()), numbers)
            return True

    def _signal(self, members: "Iterable[psutil.Process]", *numbers: int) -> None:
        import psutil

        leaders = set(self._jobs.values())
        groups = set()
        for member in members:
            with suppress(psutil.Error, OSError):
                if (group := os.getpgid(member.pid)) in leaders:
                    groups.add(group)
                else:
                    for number in numbers:
                        member.send_signal(number)
        _signal_groups(groups, numbers)  # as one, so that none can fork its way out

    def _search(self) -> "list[psutil.Process]":
        import psutil

        leaders = set(self._jobs.values())
        children = defaultdict(list)
        found = []
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                children[process.ppid()].append(process)
                is_in_session = pid in leaders or os.getsid(pid) in leaders  # a new fork has yet to begin its own
                if process in self._known or is_in_session or process.environ().get(MARK) in self._jobs:
                    found.append(process)
        for process in found:
            found.extend(children.pop(process.pid, ()))
        self._known = set(filter(_is_alive, found))
        return list(self._known)


def _signal_groups(groups: Iterable[int], numbers: tuple[int, ...]) -> None:
    for group in groups:
        with suppress(OSError):
            for number in numbers:
                os.killpg(group, number)


def _is_alive(process: "psutil.Process") -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
    except OSError:  # unknown
        return True


class _Sessions:
    """The machine's processes by session. All jobs share one listing, made at most twice a second."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._listed_at = float("-inf")
        self._members: dict[int, list[int]] = {}

    def memory(self, leader: int) -> int:
        """Return the resident bytes of all processes in the session."""
        import psutil

        with self._lock:
            if time.monotonic() - self._listed_at > 0.5:
                self._listed_at, self._members = time.monotonic(), {}
                for pid in psutil.pids():
                    with suppress(OSError):
                        self._members.setdefault(os.getsid(pid), []).append(pid)
            members = self._members.get(leader, [leader])
        total = 0
        for pid in members:
            with _READERS, suppress(psutil.Error):
                total += psutil.Process(pid).memory_info().rss
        return total


session_memory = _Sessions().memory
