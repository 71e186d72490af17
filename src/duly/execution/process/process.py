"""Starts a job's process in a session of its own, reads its output, and ends it with all its descendants."""

import os
import select
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from duly.errors import BadValue
from duly.execution.process import posix
from duly.execution.process.inheritance import before_exec
from duly.execution.process.open_files import OPEN_FILES
from duly.execution.process.orphan_reaper import OrphanReaper
from duly.execution.process.parent_handler import ChildRequestHandler
from duly.execution.process.process_tree import ProcessTree, session_memory
from duly.execution.process.protocol import CHUNK

TICK = 0.1
_MARK = posix.MARK.encode()
# A descendant may write forever, so only what a pipe can hold is read after the end.
_LAST_READS = 16


class OutputReader(Protocol):
    def on_output(self, source: int, data: bytes) -> None:
        """Take what the process wrote to descriptor 1 or 2."""


class JobProcess:
    """One running process, with its pipes."""

    def __init__(
        self,
        argv: Sequence[str],
        variables: dict[bytes, bytes],
        reaper: OrphanReaper,
        mark: str,
        file_limit: int | None,
        *,
        stdin: bytes | Iterable[bytes] | None = None,
        account: posix.Account | None = None,
        **options: Any,
    ) -> None:
        """Start the process. Call this within `OPEN_FILES.starting`, which gives the `file_limit`."""
        variables[_MARK] = mark.encode()
        folder = None
        if account:
            options |= account.switch
            if account.is_confined:
                folder, options["cwd"] = options.get("cwd"), "/"
        options.update(env=variables, preexec_fn=before_exec(file_limit, folder))
        try:
            self._start(reaper, mark, lambda: self._spawn(argv, stdin, **options))
        except subprocess.SubprocessError:
            if not (account and folder):
                raise
            why = f"{folder} is not a folder that {account.variables['USER']} may enter"
            raise BadValue(f"{why}. Give that account access, or the task another folder") from None

    def _start(self, reaper: OrphanReaper, mark: str, spawn: Callable[[], None]) -> None:
        self.exit: posix.Exit | None = None
        self._orphan_reaper, self._mark = reaper, mark
        self._fds: list[int] = []
        try:
            reaper.watch(mark)
            spawn()
        except BaseException:
            self._release()
            raise
        reaper.watch(mark, self.pid)
        self._exit_fd = posix.exit_fd(self.pid)
        self._streams = {self._fds[0]: 1, self._fds[1]: 2}
        self._open_streams = 2
        if self._exit_fd is not None:
            self._fds.append(self._exit_fd)
        self._poller = select.poll()
        for fd in self._fds:
            self._poller.register(fd, select.POLLIN)

    @contextmanager
    def _pipes(self, *numbers: int) -> Iterator[list[int]]:
        """Open a pipe for each of these standard streams, and yield the ends for the process."""
        theirs: list[int] = []
        try:
            for number in numbers:
                read_end, write_end = os.pipe()
                self._fds.append(read_end if number else write_end)
                theirs.append(write_end if number else read_end)
            yield theirs
        finally:
            for fd in theirs:
                os.close(fd)

    def _spawn(self, argv: Sequence[str], stdin: bytes | Iterable[bytes] | None, **options: Any) -> None:
        with self._pipes(1, 2) if stdin is None else self._pipes(1, 2, 0) as theirs:
            if "user" in options and sys.platform == "linux":  # there, /dev/stderr opens the pipe again
                for fd in theirs:
                    os.fchown(fd, options["user"], options["group"])
            popen = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL if stdin is None else theirs[2],
                stdout=theirs[0],
                stderr=theirs[1],
                start_new_session=True,
                **options,
            )
        self.pid = popen.pid
        popen.returncode = 0  # keeps Popen from reaping it: we need wait4's figures
        if stdin is not None:
            threading.Thread(target=_write_all, args=(self._fds.pop(), stdin), name="duly-stdin", daemon=True).start()

    def listen_to(self, fd: int) -> None:
        """Take over one more descriptor. Its bytes go to `on_message` in `follow`."""
        self._fds.append(fd)
        self._poller.register(fd, select.POLLIN)

    def is_quiet(self) -> bool:
        return not self._poller.poll(0)

    def follow(
        self,
        handler: ChildRequestHandler,
        kill_after: float,
        on_message: Callable[[bytes], bool] | None = None,
        on_sample: Callable[[], None] | None = None,
    ) -> str | None:
        """Read output until the process exits or `on_message` returns true. If we had to end it, returns why."""
        scope = handler.scope
        next_sample = time.monotonic() + 2 * TICK
        pause, halt = 0.0005, None
        while True:
            # Without an exit descriptor, closed pipes are the only hint that the exit is near.
            if is_near := not self._open_streams and self._exit_fd is None:
                pause = min(TICK, pause * 2)
            if self._read(pause if is_near else TICK, handler, on_message) or self.exit:
                break
            if halt := scope.halted():
                self._end(handler, kill_after, on_message)
                break
            if (now := time.monotonic()) >= next_sample:
                next_sample = now + 1
                with suppress(OSError):  # a failed measurement must not end the job
                    scope.attempt.measure({}, peak_memory=session_memory(self.pid))
                if on_sample:
                    on_sample()
        self._read_rest(handler, on_message)
        return halt

    def read_until(self, reader: OutputReader, is_done: Callable[[], bool]) -> None:
        """Read output until the process exits or `is_done`. Unlike `follow`, this neither measures nor ends it."""
        while not (self.exit or is_done()):
            self._read(TICK, reader, None)
        if self.exit:
            self._read_rest(reader, None)

    def has_exited(self) -> bool:
        self.exit = self.exit or self._reap()
        return self.exit is not None

    def wait(self, seconds: float) -> bool:
        """Wait for the exit without collecting it. Returns whether it came, if the system has exit descriptors."""
        if self._exit_fd is None:
            return False
        poller = select.poll()
        poller.register(self._exit_fd, select.POLLIN)
        return bool(poller.poll(seconds * 1000))

    def close(self) -> None:
        if not self.has_exited():
            self.kill()
        self._release()
        OPEN_FILES.release()

    def kill(self) -> None:
        ProcessTree({self._mark: self.pid}).kill()
        self.has_exited()

    def _reap(self, *, block: bool = False) -> posix.Exit | None:
        return posix.reap(self.pid, block=block)

    def _read_rest(self, handler: OutputReader, on_message: Callable[[bytes], bool] | None) -> None:
        for _ in range(_LAST_READS):
            if not self._poller.poll(0):
                break
            self._read(0, handler, on_message)

    def _read(self, seconds: float, handler: OutputReader, on_message: Callable[[bytes], bool] | None) -> bool:
        is_done = False
        for fd, _ in self._poller.poll(seconds * 1000):
            try:
                data = b"" if fd == self._exit_fd else os.read(fd, CHUNK)
            except ConnectionResetError:
                data = b""
            if not data:
                self._poller.unregister(fd)
                self._open_streams -= fd in self._streams
                if fd == self._exit_fd:
                    self.exit = self.exit or self._reap(block=True)
            elif fd in self._streams:
                handler.on_output(self._streams[fd], data)
            elif on_message:
                is_done = on_message(data)
        if self._exit_fd is None and not is_done:
            self.has_exited()
        return is_done

    def _end(self, handler: ChildRequestHandler, kill_after: float, on_message: Callable[[bytes], bool] | None) -> None:
        """Send TERM to the process tree, and KILL after `kill_after` seconds."""
        tree = ProcessTree({self._mark: self.pid})
        tree.terminate()
        deadline = time.monotonic() + kill_after
        try:
            while (began := time.monotonic()) < deadline and (not self.exit or tree.is_alive()):
                self._read(0.02, handler, on_message)
                if (waited := time.monotonic() - began) > 1:  # for the store, which is not the job's time to spend
                    deadline += waited
        finally:
            tree.kill()
            self.has_exited()

    def _release(self) -> None:
        while self._fds:
            os.close(self._fds.pop())
        self._orphan_reaper.forget(self._mark)


def _write_all(fd: int, data: bytes | Iterable[bytes]) -> None:
    with suppress(OSError), os.fdopen(fd, "wb") as pipe:
        for part in [data] if isinstance(data, bytes) else data:
            pipe.write(part)
            pipe.flush()
