"""Saying why a wait for the turn at a SQLite file goes on. The wait itself is in the kernel, and cannot speak."""

import logging
import os
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

log = logging.getLogger(__name__)
SPEAK_AFTER_SECONDS = 3.0


class Waits:
    """One thread watches all the waits of a process, and ends once there are none."""

    def __init__(self, database: Path, lock_files: Sequence[str]) -> None:
        self._database = database
        self._lock_files = lock_files
        self._since: dict[int, float] = {}
        self._watcher: threading.Thread | None = None

    @contextmanager
    def waiting(self) -> Iterator[None]:
        me = threading.get_ident()
        self._since[me] = time.monotonic()
        try:
            if self._watcher is None or not self._watcher.is_alive():
                self._watcher = threading.Thread(target=self._watch, name="duly-turn", daemon=True)
                self._watcher.start()
            yield
        finally:
            del self._since[me]

    def _watch(self) -> None:
        has_spoken = False
        while True:
            time.sleep(SPEAK_AFTER_SECONDS / 3)
            if (oldest := min(self._since.copy().values(), default=None)) is None:
                return
            is_long = time.monotonic() - oldest > SPEAK_AFTER_SECONDS
            if is_long and not has_spoken:
                log.warning("Waiting to write to the store %s: %s.", self._database, self._cause())
            has_spoken = is_long

    def _cause(self) -> str:
        import psutil

        with suppress(OSError, psutil.Error):  # only Linux tells who holds a lock
            held = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
            inodes = [f":{Path(file).stat().st_ino}" for file in self._lock_files]
            pids = [int(lock[4]) for inode in inodes for lock in held if lock[1] == "FLOCK" and lock[5].endswith(inode)]
            for pid in pids:
                if psutil.Process(pid).status() == psutil.STATUS_STOPPED:
                    return f"process {pid} was stopped at its turn. Let it go on (kill -CONT {pid}), or end it"
            if pids:
                return f"{'another thread' if pids[0] == os.getpid() else f'process {pids[0]}'} is still writing"
        return "another process is still writing. If it has been stopped, let it go on or end it"
