"""LISTEN on a connection of its own. What it misses, polling finds."""

import selectors
import socket
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import psycopg

from duly.store.dialects.base import Topic

RECONNECT_SECONDS = 2


class PostgresListener:
    def __init__(
        self, connect: Callable[[], psycopg.Connection[Any]], channel: str, wakers: Mapping[Topic, Callable[[], None]]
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
                with suppress(psycopg.Error, OSError), self._connect() as connection:
                    self._listen(connection)
                self._closing.wait(RECONNECT_SECONDS)

    def _listen(self, connection: psycopg.Connection[Any]) -> None:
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
                selector.select()

    def close(self) -> None:
        self._closing.set()
        self._hang_up.close()
