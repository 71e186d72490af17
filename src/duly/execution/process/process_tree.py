"""Finding all processes of a job, to signal them or to measure their memory."""

import os
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from duly.execution.process.posix import MARK

if TYPE_CHECKING:
    import psutil

# Each reader of the process table holds a descriptor, and hundreds of jobs may be measured or ended at once.
_READERS = threading.BoundedSemaphore(8)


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
            members = self._search()
            with _READERS:
                self._signal(members, *numbers)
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
        table = _TABLES.fresh()
        found = set(self._known)
        for mark, leader in self._jobs.items():
            found.update(table.by_mark.get(mark, ()), table.by_leader.get(leader, ()) if leader else ())
        with _READERS:
            # The pid of one that has ended may be a stranger's by now.
            parents = [process for process in found if process not in self._known or _is_alive(process)]
            for parent in parents:
                children = set(table.by_parent.get(parent.pid, ())) - found
                found |= children
                parents += children
            self._known = set(filter(_is_alive, found))
        return list(self._known)


class _ProcessTable:
    """One reading of the machine's processes."""

    def __init__(self) -> None:
        import psutil

        self.read_at = time.monotonic_ns()
        self.by_parent: dict[int, list[psutil.Process]] = defaultdict(list)
        self.by_leader: dict[int, list[psutil.Process]] = defaultdict(list)
        self.by_mark: dict[str | None, list[psutil.Process]] = defaultdict(list)
        for pid in psutil.pids():
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                self.by_parent[process.ppid()].append(process)
                self.by_leader[pid].append(process)  # a new fork has yet to begin its own session
                self.by_leader[os.getsid(pid)].append(process)
                self.by_mark[process.environ().get(MARK)].append(process)


class _SharedTables:
    """Lets the jobs that are stopped together share a reading. With one each, the cost grows with their square."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest: _ProcessTable | None = None

    def fresh(self) -> _ProcessTable:
        """Return a reading that began after this call did."""
        asked_at = time.monotonic_ns()
        with self._lock:
            if self._latest is None or self._latest.read_at <= asked_at:
                self._latest = _ProcessTable()
            return self._latest


_TABLES = _SharedTables()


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
