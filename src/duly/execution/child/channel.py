"""A warm child's side of the socket to its worker."""

import io
import os
import signal
import threading
import time
from typing import Any

from duly.errors import BadValue
from duly.execution.process import protocol
from duly.model.runs.state import Level

_MEASURE_EVERY = 0.25


class Stopped(BaseException):
    """Raised in the job's main thread on a cancel or a timeout. Not an Exception, so that few jobs swallow it."""


class Channel:
    """Sends and receives messages, and turns SIGTERM into `Stopped` between two of them."""

    def __init__(self, fd: int, sends_json: bool = False) -> None:
        self.fd: int | None = fd
        self._sends_json = sends_json
        self.stopped = False
        self._incoming = protocol.MessageBuffer()
        self._lock = threading.RLock()
        self._depth = 0
        self._holder: int | None = None
        self._stop_pending = False
        os.set_inheritable(fd, False)
        self._forking = threading.local()
        os.register_at_fork(
            before=self._block_term, after_in_parent=self._restore_signals, after_in_child=self._close_in_fork
        )
        signal.signal(signal.SIGTERM, self._on_term)

    def __enter__(self) -> None:
        """Keeps other threads and the stop signal from cutting a message in two."""
        self._lock.acquire()
        self._holder = threading.get_ident()
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        stop_pending = self._stop_pending and not self._depth
        if not self._depth:
            self._holder, self._stop_pending = None, False
        self._lock.release()
        if stop_pending:
            raise Stopped

    def send(self, *message: Any) -> None:
        if self.fd is not None:
            with self:
                protocol.send(self.fd, message, self._sends_json)

    def receive(self) -> tuple[Any, ...]:
        while (message := self._incoming.take()) is None:
            if self.fd is None or not (data := os.read(self.fd, protocol.CHUNK)):
                raise EOFError("this process has no connection to the worker")
            self._incoming.feed(data)
        return message

    def _on_term(self, *_: object) -> None:
        if self.stopped:
            return
        self.stopped = True
        if self._holder != threading.get_ident():
            raise Stopped
        self._stop_pending = True

    def _block_term(self) -> None:
        """Hold SIGTERM back until a fork has dropped our handler. Python would discard one that came earlier."""
        self._forking.mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])

    def _restore_signals(self) -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, self._forking.mask)

    def _close_in_fork(self) -> None:
        """Close the socket in a job's own fork: two processes on one socket would garble it."""
        if self.fd is not None:
            os.close(self.fd)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        self.fd, self._lock = None, threading.RLock()
        self._restore_signals()


class CallClient:
    """The WorkerClient of one call. It is closed afterwards, so a leftover thread cannot write into another run."""

    def __init__(self, channel: Channel) -> None:
        self.is_open = True
        self.totals: dict[str, Any] | None = None
        self._channel = channel
        self._next_measure = 0.0
        self._timer: threading.Timer | None = None

    def log(self, level: Level, text: str) -> None:
        if self._channel.fd is None:
            os.write(2 if level in ("error", "warning") else 1, f"{text}\n".encode(errors="replace"))
        elif self.is_open and len(text) <= protocol.CHUNK:
            self._channel.send("log", level, str(text))
        elif self.is_open:  # in pieces, so that the worker never holds all of it
            with self._channel:
                for start in range(0, len(text), protocol.CHUNK):
                    self._channel.send("print", level, text[start : start + protocol.CHUNK])
                self._channel.send("print", level, "\n")

    def measure(self, totals: dict[str, Any]) -> None:
        self.totals = totals
        if self._timer is None:
            if time.monotonic() >= self._next_measure:
                self._send_totals()
            else:
                self._timer = threading.Timer(_MEASURE_EVERY, self._send_totals)
                self._timer.daemon, self._timer.name = True, "duly-measure"
                self._timer.start()

    def ask(self, method: str, *arguments: Any) -> Any:
        with self._channel:
            if not self.is_open:
                raise BadValue("the run of this Context has ended")
            self._channel.send("ask", method, arguments)
            value, error = self._channel.receive()
        if error:
            raise BadValue(error)
        return value

    def wait_for_stop(self, seconds: float) -> bool:
        end = time.monotonic() + seconds
        while not self._channel.stopped and (rest := end - time.monotonic()) > 0:
            time.sleep(min(rest, 0.1))
        return self._channel.stopped

    def close(self) -> None:
        self.is_open = False
        if timer := self._timer:
            timer.cancel()

    def _send_totals(self) -> None:
        with self._channel:
            self._timer, self._next_measure = None, time.monotonic() + _MEASURE_EVERY
            if self.is_open:
                self._channel.send("measure", self.totals)


class _Writer(io.RawIOBase):
    """A raw stream that sends what is written over the channel."""

    def __init__(self, channel: Channel, fd: int) -> None:
        self._channel, self._fd = channel, fd

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._fd

    def write(self, data: Any) -> int:
        if self._channel.fd is None:
            return os.write(self._fd, data)
        piece = bytes(data[: protocol.CHUNK])
        self._channel.send("print", self._fd, piece)
        return len(piece)


def printing_to(channel: Channel, fd: int) -> io.TextIOWrapper:
    """Return a replacement for stdout or stderr. Using the channel keeps prints and log lines in their order."""
    return io.TextIOWrapper(io.BufferedWriter(_Writer(channel, fd)), "utf-8", "backslashreplace", line_buffering=True)
