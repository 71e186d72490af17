"""The writer lock and the wake-ups between the processes that share one SQLite file. POSIX only.

SQLite's own busy handler sleeps and retries, which is slow and lets a writer starve; a file lock queues writers in
the kernel. Each listener owns a named pipe for each topic. Nothing in the folder needs to be kept.
"""

import errno
import fcntl
import logging
import os
import secrets
import selectors
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from duly.store.dialects.base import Topic

_LONG_TURN = 0.01
_STEP_BACK = 0.001


class LocalSignals:
    def __init__(self, database: Path) -> None:
        self._folder = database.with_name(f"{database.name}-signals")
        self._turn_file, self._next_file = str(self._folder / "turn"), str(self._folder / "next")
        self._blocked_file = str(self._folder / "blocked")
        self._waits = LockWaitLogger(database, (self._turn_file, self._next_file), self._blocked_file)

    @contextmanager
    def blocked_by_other_program(self) -> Iterator[None]:
        """Mark the writer whose turn it is as waiting itself, so that those behind it do not blame it."""
        mark = self._lock(self._blocked_file)
        try:
            with self._waits.waiting():
                yield
        finally:
            _unlock(mark)

    @contextmanager
    def writer_lock(self) -> Iterator[None]:
        # A released lock goes to whoever asks first, which is a busy loop and not the one that it wakes. So the next
        # in line holds a second lock, and nobody gets past it.
        next_in_line = self._lock(self._next_file)
        try:
            turn = self._lock(self._turn_file)
        finally:
            _unlock(next_in_line)
        began = time.monotonic()
        try:
            yield
        finally:
            _unlock(turn)
        if time.monotonic() - began > _LONG_TURN:
            time.sleep(_STEP_BACK)  # or two writers of long batches would keep a third from becoming the next

    def _lock(self, path: str) -> int:
        try:
            file = os.open(path, os.O_CREAT | os.O_RDONLY, 0o666)
        except FileNotFoundError:
            self._folder.mkdir(parents=True, exist_ok=True)
            file = os.open(path, os.O_CREAT | os.O_RDONLY, 0o666)
        try:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                with self._waits.waiting():
                    fcntl.flock(file, fcntl.LOCK_EX)
        except BaseException:
            _unlock(file)
            raise
        return file

    def send(self, topics: Collection[Topic]) -> None:
        with suppress(OSError), os.scandir(self._folder) as entries:
            for entry in entries:
                if entry.name.partition(".")[0] in topics:
                    _notify(entry.path)

    def listen(self, wakers: Mapping[Topic, Callable[[], None]]) -> "PipeListener":
        self._folder.mkdir(parents=True, exist_ok=True)
        return PipeListener(self._folder, wakers)


def _unlock(file: int) -> None:
    fcntl.flock(file, fcntl.LOCK_UN)  # closing is not enough once a forked child shares the file
    os.close(file)


def _notify(path: str) -> None:
    try:
        pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ENXIO:  # its reader was killed
            Path(path).unlink(missing_ok=True)
        return
    with suppress(OSError):
        os.write(pipe, b"!")
    os.close(pipe)


class PipeListener:
    def __init__(self, folder: Path, wakers: Mapping[Topic, Callable[[], None]]) -> None:
        self._selector = selectors.DefaultSelector()
        self._pipes: dict[Path, int] = {}
        self._closing = False
        for topic, wake in wakers.items():
            path = folder / f"{topic}.{secrets.token_hex(6)}"
            # Open it under another name first, or a sender could take it for a dead one.
            unready = path.with_name(f"new.{path.name}")
            os.mkfifo(unready)
            self._pipes[path] = os.open(unready, os.O_RDWR | os.O_NONBLOCK)
            unready.rename(path)
            self._selector.register(self._pipes[path], selectors.EVENT_READ, wake)
        self._thread = threading.Thread(target=self._listen, name="duly-listener", daemon=True)
        self._thread.start()

    def _listen(self) -> None:
        while not self._closing:
            for ready, _ in self._selector.select():
                os.read(ready.fd, 65536)
                ready.data()

    def close(self) -> None:
        self._closing = True
        os.write(next(iter(self._pipes.values())), b"!")
        self._thread.join()
        self._selector.close()
        for path, pipe in self._pipes.items():
            path.unlink(missing_ok=True)
            os.close(pipe)


log = logging.getLogger(__name__)
WARN_AFTER_SECONDS = 3.0


class LockWaitLogger:
    """Logs why a wait for the writer lock continues, from one thread that ends once nobody waits."""

    def __init__(self, database: Path, lock_files: Sequence[str], blocked_file: str) -> None:
        self._blocked_file = blocked_file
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
        has_warned = False
        while True:
            time.sleep(WARN_AFTER_SECONDS / 3)
            if (oldest := min(self._since.copy().values(), default=None)) is None:
                return
            is_long = time.monotonic() - oldest > WARN_AFTER_SECONDS
            if is_long and not has_warned:
                log.warning("Waiting to write to the store %s: %s.", self._database, self._cause())
            has_warned = is_long

    def _cause(self) -> str:
        import psutil

        pids = _writers("FLOCK", self._lock_files)
        for pid in pids:
            with suppress(psutil.Error):
                if psutil.Process(pid).status() == psutil.STATUS_STOPPED:
                    return (
                        f"process {pid} was suspended during its turn to write. Resume it (kill -CONT {pid}), or end it"
                    )
        if _is_locked(self._blocked_file):
            return f"{self._other_program()} holds the file locked. End its transaction, or close it"
        if pids:
            return f"{'another thread' if pids[0] == os.getpid() else f'process {pids[0]}'} is still writing"
        return "another process is still writing. If it has been stopped, resume it or end it"

    def _other_program(self) -> str:
        import psutil

        for pid in _writers("POSIX", (f"{self._database}-shm", str(self._database))):
            if pid == os.getpid():
                return "a connection that this program has opened without Duly"
            with suppress(psutil.Error):
                return f"another program (process {pid}, {psutil.Process(pid).name()})"
        return "another program"


def _writers(kind: str, files: Sequence[str]) -> list[int]:
    """Return the processes that hold a write lock of this kind on the files. Only Linux reports this."""
    try:
        held = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
        inodes = [f":{Path(file).stat().st_ino}" for file in files if Path(file).exists()]
    except OSError:
        return []
    writing = [lock for lock in held if (lock[1], lock[3]) == (kind, "WRITE")]
    return [int(lock[4]) for inode in inodes for lock in writing if lock[5].endswith(inode) and int(lock[4]) > 0]


def _is_locked(path: str) -> bool:
    try:
        with Path(path).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(file, fcntl.LOCK_UN)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
