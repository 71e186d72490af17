"""The worker's side of one connection: it sends the script and heartbeats, and takes the reports out of the output."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator

from duly.execution.actions.ssh.script import RemoteJob, remote_script

HEARTBEATS = 5
"""How many are sent within `max_silence`."""
_LAST_REPORTS = ("exited", "stopped", "refused")
_MAX_REPORT = 65536


class Session:
    """Talks to remote.sh through the client's three streams."""

    def __init__(self, job: RemoteJob, on_output: Callable[[int, bytes], None]) -> None:
        token = f"duly-{os.urandom(8).hex()}"
        self._token = f"{token} ".encode()
        self._script = remote_script(job, token)
        self._job, self._on_output = job, on_output
        self._unread = {1: b"", 2: b""}
        self._ended_streams: set[int] = set()
        self._may_send = threading.Event()
        self._closed = threading.Event()
        self.is_connected = False
        """Whether a shell has answered. The script is sent only after that, so until then nothing has run."""
        self.reports: dict[str, str] = {}
        self.files: defaultdict[str, bytearray] = defaultdict(bytearray)

    @property
    def has_ended(self) -> bool:
        return len(self._ended_streams) == len(self._unread)

    def input(self) -> Iterator[bytes]:
        """Yield the client's standard input as it is due. It blocks, so it has a thread of its own."""
        yield b"echo " + self._token + b"ready >&2\n"
        self._may_send.wait()
        if not self._closed.is_set():
            yield self._script
            while not self._closed.wait(self._job.max_silence / HEARTBEATS):
                yield b"\n"
            yield b": stop\n"  # closing the pipe is not enough where a fork of ours holds it too

    def close(self) -> None:
        """End the input, which stops the job if it still runs."""
        self._closed.set()
        self._may_send.set()

    def on_output(self, source: int, data: bytes) -> None:
        """Pass output on, without the reports. One may come in the middle of a line, and in pieces."""
        output, *rest = (self._unread[source] + data).split(self._token)
        passed, self._unread[source] = [output], b""
        for index, part in enumerate(rest, 1):
            report, is_whole, output = part.partition(b"\n")
            if is_whole:
                self._on_report(source, report.decode(errors="replace"))
                passed.append(output)
            elif index == len(rest) and len(part) < _MAX_REPORT:
                self._unread[source] = self._token + part
        if not self._unread[source]:
            last = passed[-1]
            end = max(len(last) - len(self._token), last.rfind(b"\n") + 1)
            passed[-1], self._unread[source] = last[:end], last[end:]
        if any(passed):
            self._on_output(source, b"".join(passed))

    def flush(self) -> None:
        for source, data in self._unread.items():
            if data and not data.startswith(self._token):
                self._on_output(source, data)

    def _on_report(self, source: int, report: str) -> None:
        kind, _, details = report.partition(" ")
        if kind == "ready":
            self.is_connected = True
            self._may_send.set()
        elif kind == "file":
            self._add_to_file(*details.partition(" ")[::2])
        else:
            self.reports[kind] = details.strip()
            if kind in _LAST_REPORTS:
                self._ended_streams.add(source)

    def _add_to_file(self, name: str, digits: str) -> None:
        if name in self._job.outputs and len(self.files[name]) < self._job.outputs[name]:
            try:
                self.files[name] += bytes.fromhex(digits)
            except ValueError:
                self.reports["unreadable"] = name
