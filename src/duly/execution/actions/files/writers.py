"""Finds the files that something is still writing."""

import fcntl
import os
import signal
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import psutil

QUIET_SECONDS = 0.25
"""A file that changed more recently than this is watched until then: its writer may open it again for each line."""
_RESCAN_SECONDS = 1.0


class Version(NamedTuple):
    inode: int
    size: int
    modified_ns: int


def version_of(path: Path) -> Version | None:
    try:
        status = path.lstat()
    except FileNotFoundError:
        return None
    return Version(status.st_ino, status.st_size, status.st_mtime_ns)


def wait_until_quiet(versions: Iterable[Version]) -> None:
    """Wait long enough that a file which is being written will differ from its version."""
    newest = max((each.modified_ns for each in versions), default=0)
    time.sleep(min(QUIET_SECONDS, max(0, newest / 1e9 + QUIET_SECONDS - time.time())))


class Writers:
    """Detects whether a process of this machine has a file open for writing."""

    def __init__(self) -> None:
        self._open: set[tuple[int, int]] = set()
        self._scanned_at: float | None = None

    def has_open(self, path: Path) -> bool:
        if (answer := self._ask_kernel(path)) is not None:
            return answer
        if self._scanned_at is None or time.monotonic() > self._scanned_at + _RESCAN_SECONDS:
            self._open, self._scanned_at = _scan_processes(), time.monotonic()
        with suppress(FileNotFoundError):
            status = path.lstat()
            return (status.st_dev, status.st_ino) in self._open
        return False

    def _ask_kernel(self, path: Path) -> bool | None:
        """Linux refuses a read lease while any user or container is writing. It answers only the file's owner."""
        if sys.platform != "linux":
            return None
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        except OSError:
            return None
        try:
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # a writer who came just now would kill us by SIGIO
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:  # NFS and SMB also refuse when their server has granted no lease
            return None if any(map(path.is_relative_to, self._network_mounts)) else True
        except OSError:
            return None
        finally:
            os.close(descriptor)
        return False

    @cached_property
    def _network_mounts(self) -> list[str]:
        mounts = psutil.disk_partitions(all=True)
        return [each.mountpoint for each in mounts if each.fstype.startswith(("nfs", "cifs", "smb"))]


def _scan_processes() -> set[tuple[int, int]]:
    """Return the device and inode of each file that is open for writing, in the processes that we may inspect."""
    found = set()
    for process in psutil.process_iter(["open_files"]):
        for file in process.info["open_files"] or ():
            if getattr(file, "mode", None) != "r":  # macOS does not report the mode, so there a reader counts too
                with suppress(OSError):
                    status = Path(file.path).stat()
                    found.add((status.st_dev, status.st_ino))
    return found
