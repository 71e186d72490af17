"""A connection that does not wait forever on a reply that will never come.

No fixed deadline suits both a heartbeat and a large apply that waits for a lock. So when a reply is late, the server
is asked on another connection whether it is still at work on the statement.
"""

import os
import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, TypeVar

import psycopg
from psycopg.abc import AdaptContext, PQGen

from duly.errors import BadValue
from duly.model.postgres_url import connection_options

T = TypeVar("T")

_DEFAULTS = {
    "application_name": "duly",
    "client_encoding": "utf8",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
}
_CONNECT_TIMEOUT = "5"
_MAX_CURSORS = 200
_MAX_KEPT_ROWS = 10  # a cursor holds on to its last parameters and result
_TICK = 0.1
_LONGEST_STATEMENT = 600.0
# In reply timeouts: a pooler may keep a new connection waiting, and a full server may refuse our question.
_WHILE_NEW = 5
_WHILE_UNANSWERED = 10
_IS_BUSY = "SELECT FROM pg_stat_activity WHERE pid = %s AND state <> ALL(%s) AND coalesce(wait_event_type, '') <> %s"
_IDLE = ["idle", "idle in transaction", "idle in transaction (aborted)"]


class Stalled(psycopg.OperationalError):
    """The server has stopped replying."""


class WatchedConnection(psycopg.Connection[tuple[Any, ...]]):
    reply_timeout = 3.0
    """The seconds of silence after which a reply is late."""
    is_busy: Callable[[int], bool | None]
    is_new = True
    is_writing = False
    backend: int | None = None
    """The server process of the open transaction. Without one, no statement has a reason to be slow."""
    generation: int | None = None

    @cached_property
    def _cursors(self) -> dict[str, tuple[str, psycopg.Cursor[tuple[Any, ...]]]]:
        return {}

    def run(self, sql: str, params: Mapping[str, Any] | None = None) -> list[tuple[Any, ...]]:
        """Return the rows of the last statement in `sql`. One with parameters is prepared, where that is allowed.

        Each text keeps its cursor, since a new one must look up a converter for each parameter and column.
        psycopg knows a text by its identity, so that is kept too.
        """
        sql, cursor = self._cursors.pop(sql) if sql in self._cursors else (sql, self.cursor())
        cursor.execute(sql, params, prepare=params is not None)
        if params is None:
            cursor.set_result(-1)
        rows = cursor.fetchall() if cursor.rownumber is not None else []
        if cursor.rowcount <= _MAX_KEPT_ROWS and len(self._cursors) < _MAX_CURSORS:
            self._cursors[sql] = sql, cursor
        return rows

    def wait(self, gen: PQGen[T], *args: Any, **options: Any) -> T:
        # psycopg gives a timeout only where silence is expected.
        return super().wait(gen if "timeout" in options else self._watch(gen), *args, **options)

    def _watch(self, gen: PQGen[T]) -> PQGen[T]:
        # Ticks are counted, not seconds: a process that was frozen must not blame the server.
        ticks, limit = 0, None
        try:
            state = next(gen)
            while True:
                if ready := (yield state):
                    ticks, limit = 0, None
                else:
                    ticks += 1
                    limit = self._check_deadline(ticks, limit)
                state = gen.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result

    def _check_deadline(self, ticks: int, limit: int | None) -> int:
        """Raise if the reply is overdue, and else return the count of ticks at which to give up."""
        reply_timeout = round(self.reply_timeout / _TICK)
        if self.backend is None:
            limit = reply_timeout * (_WHILE_NEW if self.is_new else 1)
        elif limit is None:
            limit = reply_timeout * _WHILE_UNANSWERED
        if ticks >= limit or ticks * _TICK > _LONGEST_STATEMENT:
            self.pgconn.finish()
            raise Stalled(f"no reply for {ticks * _TICK:.0f} s")
        is_busy = self.is_busy(self.backend) if self.backend is not None and ticks % reply_timeout == 0 else None
        if is_busy is not None:
            # Even when it has finished, its reply may still be on the way.
            return ticks + (reply_timeout * _WHILE_UNANSWERED if is_busy else reply_timeout // 2)
        return limit


class Connector:
    def __init__(self, url: str, adapters: AdaptContext | None, reply_timeout: float) -> None:
        self._url = url
        self._adapters = adapters
        self._reply_timeout = reply_timeout
        self._asking = threading.Lock()

    def connect(self) -> WatchedConnection:
        try:
            # Read each time, since a service file may name another server after a failover.
            options: dict[str, Any] = _DEFAULTS | connection_options(self._url) | {"autocommit": True}
            options.setdefault("connect_timeout", os.environ.get("PGCONNECT_TIMEOUT") or _CONNECT_TIMEOUT)
            # Nothing is prepared until the server is known to be direct: a pooler changes sessions under us.
            connection = WatchedConnection.connect(**options, context=self._adapters, prepare_threshold=None)
        except (BadValue, UnicodeError, psycopg.ProgrammingError, psycopg.NotSupportedError) as error:
            raise psycopg.OperationalError(str(error)) from None
        connection.reply_timeout, connection.is_busy = self._reply_timeout, self._is_busy
        return connection

    def _is_busy(self, backend: int) -> bool | None:
        """Ask whether a backend is working, or return None if that fails. The lock bounds the connections."""
        if not self._asking.acquire(timeout=self._reply_timeout):
            return None
        try:
            with self.connect() as connection:
                connection.is_new = False
                return bool(connection.execute(_IS_BUSY, (backend, _IDLE, "Client")).rowcount)
        except psycopg.Error:
            return None
        finally:
            self._asking.release()
