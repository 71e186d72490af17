"""A TCP proxy between two loopback ports, which loses and delays traffic on request."""

import asyncio
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self, cast

_BEGIN, _COMMIT = b"BEGIN ISOLATION", b"COMMIT\0"
_PREPARE = re.compile(rb"(_pg3_\d+\0)([A-Z][^\0]*)")
_PREPARED_NAME = re.compile(rb"_pg3_\d+\0")

# Parts of the SQL that enqueues, claims and ends a run.
RUN_MARKERS = (b"INSERT INTO duly_runs", b"duly_runs.fencing_token + ", b"UPDATE duly_task_status")


@dataclass
class Trap:
    """Drops the reply to the commit of the next transaction whose SQL holds `marker`."""

    marker: bytes
    triggered: threading.Event


class _End(asyncio.Protocol):
    def __init__(self, link: "_Link") -> None:
        self.link = link
        self.transport: asyncio.Transport | None = None
        self.held: list[bytes] = []
        self.is_closed = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.link.joined(self)

    def data_received(self, data: bytes) -> None:
        self.link.received(self, data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_closed = True
        self.link.forward()


class _Link:
    def __init__(self, proxy: "Proxy") -> None:
        self.proxy = proxy
        self.client, self.server = _End(self), _End(self)
        self.is_stalled = False
        self._sent = b""
        self._prepared: dict[bytes, bytes] = {}
        self._traps: list[Trap] = []

    def joined(self, end: _End) -> None:
        if end is self.client:
            self.proxy.links.add(self)
            self._connecting = asyncio.ensure_future(self._connect())
        self.forward()

    async def _connect(self) -> None:
        try:
            await asyncio.get_running_loop().create_connection(lambda: self.server, "127.0.0.1", self.proxy.target)
        except OSError:
            self.cut()

    def received(self, end: _End, data: bytes) -> None:
        if end is self.server and self._traps:
            for trap in self._traps:
                trap.triggered.set()
            return self.cut()
        if end is self.client:
            self._watch(data)
        end.held.append(data)
        return self.forward()

    def _watch(self, data: bytes) -> None:
        self._prepared.update(_PREPARE.findall(data))  # from now on, psycopg sends only their names
        sql = data + b"".join(self._prepared.get(name, b"") for name in _PREPARED_NAME.findall(data))
        self._sent = sql if _BEGIN in data else self._sent + sql
        if _COMMIT in data:
            self._traps = [trap for trap in self.proxy.traps if trap.marker in self._sent]
            self.proxy.traps = [trap for trap in self.proxy.traps if trap not in self._traps]

    def forward(self) -> None:
        if self.is_stalled or self.proxy.is_holding or self.server.transport is None:
            return
        for source, sink in (self.client, self.server), (self.server, self.client):
            assert sink.transport is not None
            if source.held and not sink.transport.is_closing():
                sink.transport.write(b"".join(source.held))
            source.held.clear()
            if source.is_closed:
                sink.transport.close()
                self.proxy.links.discard(self)

    def cut(self) -> None:
        self.client.is_closed = self.server.is_closed = True
        self.is_stalled = False
        for end in self.client, self.server:
            if end.transport:
                end.transport.abort()
        self.proxy.links.discard(self)


class Proxy:
    def __init__(self, target: int) -> None:
        self.target = target
        self.links: set[_Link] = set()
        self.traps: list[Trap] = []
        self.is_holding = False
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(
            self._loop.create_server(lambda: _Link(self).client, "127.0.0.1", 0)
        )
        self.port: int = self._server.sockets[0].getsockname()[1]
        self._thread = threading.Thread(target=self._loop.run_forever, name="proxy", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._do(self._server.close)
        self.cut()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        for task in asyncio.all_tasks(self._loop):
            task.cancel()
            with suppress(asyncio.CancelledError):
                self._loop.run_until_complete(task)
        self._loop.close()

    def before(self, url: str) -> str:
        """The URL of the same database, through this proxy."""
        return url.replace(f":{self.target}/", f":{self.port}/")

    def cut(self) -> int:
        """Close every connection. Returns how many there were."""
        return self._each(_Link.cut)

    def stall(self) -> int:
        """Silence the open connections for good, as when a firewall forgets them. New ones work."""
        return self._each(lambda link: setattr(link, "is_stalled", True))

    def hold(self) -> None:
        """Buffer all traffic, on old connections and new, until `release`."""
        self.is_holding = True

    def release(self) -> None:
        self.is_holding = False
        self._each(_Link.forward)

    def lose_reply_to_commit(self, marker: bytes) -> threading.Event:
        """Pass a commit on, and close the connection in place of the reply. Returns an event that is then set."""
        trap = Trap(marker, threading.Event())
        self._do(lambda: self.traps.append(trap))
        return trap.triggered

    def disarm(self) -> int:
        """Remove the traps, and return how many had not triggered."""
        untriggered = len(self.traps)
        self._do(lambda: self.traps.clear())
        return untriggered

    def _each(self, act: Callable[[_Link], None]) -> int:
        links: list[_Link] = []

        def visit() -> None:
            links.extend(self.links)
            for link in links:
                act(link)

        self._do(visit)
        return len(links)

    def _do(self, work: Callable[[], None]) -> None:
        async def call() -> None:
            work()

        asyncio.run_coroutine_threadsafe(call(), self._loop).result()
