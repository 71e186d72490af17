"""The worker's side of a template: a process that has imported a module, and forks a warm child for each task."""

import os
import select
import signal
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from duly.execution.process import posix, protocol
from duly.execution.process.orphan_reaper import OrphanReaper
from duly.execution.process.process import JobProcess
from duly.execution.process.warm_child import PoolKey, WarmChild

_ANSWER_SECONDS = 10.0


class CannotFork(Exception):
    """The template has died, or its code has changed on disk."""


class Template:
    """Forks children, and collects their exits. It ends when the last of them, and of its holders, has let go."""

    def __init__(self, loaded: WarmChild, reaper: OrphanReaper) -> None:
        self._loaded, self._orphan_reaper = loaded, reaper
        self._lock = threading.Lock()
        self._holders = 1
        self._is_alive = True
        self._incoming = protocol.MessageBuffer()
        self._poller = select.poll()
        self._poller.register(loaded.fd, select.POLLIN)

    def hold(self) -> bool:
        """Keep the template until `release`. Returns False if it has ended."""
        with self._lock:
            self._holders += bool(self._holders)
            return bool(self._holders)

    def release(self) -> None:
        with self._lock:
            self._holders -= 1
            if self._holders:
                return
        self._loaded.disconnect()
        self._loaded.process.wait(_ANSWER_SECONDS)
        self._loaded.process.close()

    def fork(self, key: PoolKey, keep_waiting: Callable[[], bool]) -> WarmChild:
        return WarmChild(key, lambda fd, _: _Fork(self, self._orphan_reaper, fd), keep_waiting)

    def as_child(self) -> WarmChild:
        """Turn a template that has no forks into a warm child."""
        with self._lock:
            self._send("stay")
        return self._loaded

    def send(self, request: str) -> None:
        with self._lock:
            self._send(request)

    def ask(self, request: str, fds: Sequence[int] = ()) -> tuple[Any, ...] | None:
        """Return the template's answer, or None if it has died."""
        with self._lock:
            self._send(request, fds)
            while self._is_alive:
                if (answer := self._incoming.take()) is not None:
                    return answer
                self._receive()
            return None

    def _send(self, request: str, fds: Sequence[int] = ()) -> None:
        connection = socket.socket(fileno=self._loaded.fd)
        try:
            connection.setblocking(True)  # the program may have set a default timeout
            socket.send_fds(connection, [request.encode().ljust(protocol.TO_TEMPLATE)], fds)
        except ConnectionError:
            self._is_alive = False
        finally:
            connection.detach()

    def _receive(self) -> None:
        data = b""
        if self._poller.poll(_ANSWER_SECONDS * 1000):
            with suppress(ConnectionError):
                data = os.read(self._loaded.fd, protocol.CHUNK)
        else:
            os.kill(self._loaded.process.pid, signal.SIGKILL)  # not its tree, whose jobs continue
        self._incoming.feed(data)
        self._is_alive = bool(data)


class _Fork(JobProcess):
    """A process whose parent is a template, so only the template can collect its exit."""

    def __init__(self, template: Template, reaper: OrphanReaper, fd: int) -> None:
        self._template = template
        self._start(reaper, reaper.new_mark(), partial(self._fork, fd))
        template.hold()

    def _fork(self, fd: int) -> None:
        with self._pipes(1, 2) as theirs:
            (pid,) = self._template.ask(f"fork {self._mark}", [*theirs, fd]) or (None,)
        if pid is None:
            raise CannotFork
        self.pid = pid

    def has_exited(self) -> bool:
        """Unlike `exit`, this needs no answer from the template."""
        return super().has_exited() if self._exit_fd is None else self.wait(0)

    def kill(self) -> None:
        super().kill()
        if self.has_exited():
            self.exit = self.exit or self._reap(block=True)

    def close(self) -> None:
        super().close()
        if not self.exit:
            self._template.send(f"forget {self.pid}")
        self._template.release()

    def _reap(self, *, block: bool = False) -> posix.Exit | None:
        answer = self._template.ask(f"reap {self.pid}")
        if answer is None or (block and not answer):
            return posix.UNKNOWN_EXIT
        return posix.Exit(*answer) if answer else None
