"""The worker's side of the orphan reaper, which kills the worker's jobs should it die."""

import itertools
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

BOOT = str(Path(__file__).parents[1] / "child" / "boot.py")


class OrphanReaper:
    """Starts the reaper with the first job, and notifies it of each. It also owns the jobs' scratch folder."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._jobs: dict[str, int | None] = {}
        self._token = os.urandom(8).hex()
        self._numbers = itertools.count()
        self._scratch: str | None = None

    def new_mark(self) -> str:
        """Return a unique value for a job's `posix.MARK` variable. All have one length: a fork overwrites its own."""
        return f"{self._token}.{next(self._numbers):012x}"

    def scratch(self) -> str:
        """Return a temporary folder that only our account can enter."""
        with self._lock:
            with suppress(FileNotFoundError):  # systems clear old temporary files under a service's feet
                if self._scratch and os.lstat(self._scratch).st_uid == os.geteuid():
                    return self._scratch
            self._scratch = tempfile.mkdtemp(prefix="duly-")
            if self._process is None:
                self._start()
            return self._scratch

    def watch(self, mark: str, pid: int | None = None) -> None:
        with self._lock:
            self._jobs[mark] = pid
            self._send(f"+{mark} {pid or ''}\n")

    def forget(self, mark: str) -> None:
        with self._lock:
            self._jobs.pop(mark, None)
            if self._process:
                self._send(f"-{mark}\n")

    def close(self) -> None:
        """End the reaper, which kills whatever it still watches."""
        with self._lock:
            process, self._process, self._scratch = self._process, None, None
        if process:
            process.communicate(b".\n")  # closing the pipe is not enough where a fork of ours holds it too

    def _send(self, line: str) -> None:
        if self._process and self._process.stdin:
            try:
                self._process.stdin.write(line.encode())
                return
            except BrokenPipeError:
                self._process.communicate()
        self._start()

    def _start(self) -> None:
        self._scratch = self._scratch or tempfile.mkdtemp(prefix="duly-")
        self._process = subprocess.Popen(
            [sys.executable, BOOT, "orphan_reaper", str(os.getpid()), self._scratch],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            start_new_session=True,
        )
        for mark, pid in self._jobs.items():
            self._send(f"+{mark} {pid or ''}\n")
