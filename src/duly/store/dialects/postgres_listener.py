"""LISTEN on a connection of its own. What it misses, polling finds."""

import logging
import selectors
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import closing, suppress

import psycopg

from duly.store.dialects.base import Topic
from duly.store.dialects.postgres_connection import WatchedConnection

log = logging.getLogger(__name__)

RECONNECT_SECONDS = 2
POOLED_POLL_SECONDS = 0.25
_PING_AFTER_TIMEOUTS = 10


class PostgresListener:
    def __init__(
        self, connect: Callable[[], WatchedConnection], channel: str, wakers: Mapping[Topic, Callable[[], None]]
    ) -> None:
        self._connect = connect
        self._channel = channel
        self._wakers: dict[str, Callable[[], None]] = dict(wakers.items())
        self._closing = threading.Event()
        self._hang_up, self._hung_up = socket.socketpair()
        threading.Thread(target=self._keep_listening, name="duly-listener", daemon=True).start()

    def _keep_listening(self) -> None:
        with self._hung_up:
            while not self._closing.is_set():
                with suppress(psycopg.Error, OSError), closing(self._connect()) as connection:
                    if _is_pooled(connection):
                        break
                    self._listen(connection)
                self._closing.wait(RECONNECT_SECONDS)
            else:
                return
        self._poll()

    def _listen(self, connection: WatchedConnection) -> None:
        connection.execute(f"LISTEN {self._channel}")
        for wake in self._wakers.values():  # for what happened while nobody listened
            wake()
        with selectors.DefaultSelector() as selector:
            selector.register(connection.fileno(), selectors.EVENT_READ)
            selector.register(self._hung_up, selectors.EVENT_READ)
            while not self._closing.is_set():
                for notice in connection.notifies(timeout=0):
                    if notice.payload in self._wakers:
                        self._wakers[notice.payload]()
                if not selector.select(connection.reply_timeout * _PING_AFTER_TIMEOUTS):
                    connection.execute("SELECT")  # a stalled connection is as quiet as an idle store

    def _poll(self) -> None:
        log.info("The store is behind a connection pooler, which does not forward notifications. Polling instead.")
        urgent = [wake for topic, wake in self._wakers.items() if topic in ("schedule", "work")]
        while not self._closing.wait(POOLED_POLL_SECONDS):
            for wake in urgent:
                wake()

    def close(self) -> None:
        self._closing.set()
        self._hang_up.close()


def _is_pooled(connection: WatchedConnection) -> bool:
    """A pooler greets its clients with a made-up process id. LISTEN would stay behind on a session that others use."""
    return connection.execute("SELECT pg_backend_pid()").fetchall() != [(connection.info.backend_pid,)]
