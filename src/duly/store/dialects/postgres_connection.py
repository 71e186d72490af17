"""A connection that does not wait for ever on a reply that will never come.

No fixed deadline suits both a heartbeat and a large apply that waits for a lock. So when a reply is late, the server
is asked on another connection whether it is still at work on the statement.
"""

import threading
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

T = TypeVar("T")

_TICK = 0.1
_LONGEST_STATEMENT = 600.0
# In multiples of the patience: a pooler may keep a new connection waiting, and a full server may refuse our question.
_WHILE_NEW = 5
_WHILE_UNANSWERED = 10
_AT_WORK = "SELECT FROM pg_stat_activity WHERE pid = %s AND state <> ALL(%s) AND coalesce(wait_event_type, '') <> %s"
_IDLE = ["idle", "idle in transaction", "idle in transaction (aborted)"]


class Stalled(psycopg.OperationalError):
    pass


class WatchedConnection(psycopg.Connection[tuple[Any, ...]]):
    patience = 3.0
    """The seconds of silence after which a reply is late."""
    is_at_work: Callable[[int], bool | None]
    is_new = True
    is_writing = False
    backend: int | None = None
    """The server process of the open transaction. Without one, no statement has a reason to be slow."""
    era: int | None = None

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
                    limit = self._judge_silence(ticks, limit)
                state = gen.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result

    def _judge_silence(self, ticks: int, limit: int | None) -> int:
        """The count of ticks at which to give up."""
        patience = round(self.patience / _TICK)
        if self.backend is None:
            limit = patience * (_WHILE_NEW if self.is_new else 1)
        elif limit is None:
            limit = patience * _WHILE_UNANSWERED
        if ticks >= limit or ticks * _TICK > _LONGEST_STATEMENT:
            self.pgconn.finish()
            raise Stalled(f"no reply for {ticks * _TICK:.0f} s")
        if (
            self.backend is not None
            and ticks % patience == 0
            and (at_work := self.is_at_work(self.backend)) is not None
        ):
            # Even when it has finished, its reply may still be on the way.
            return ticks + (patience * _WHILE_UNANSWERED if at_work else patience // 2)
        return limit


class Connector:
    def __init__(self, options: Mapping[str, Any], patience: float) -> None:
        self._options = options
        self._patience = patience
        self._asking = threading.Lock()

    def connect(self) -> WatchedConnection:
        # Nothing is prepared until the server is known to be direct: a pooler changes sessions between transactions.
        connection = WatchedConnection.connect(**self._options, autocommit=True, prepare_threshold=None)
        connection.patience, connection.is_at_work = self._patience, self._is_at_work
        return connection

    def _is_at_work(self, backend: int) -> bool | None:
        """None if the server cannot be asked just now. One question at a time keeps the connections bounded."""
        if not self._asking.acquire(timeout=self._patience):
            return None
        try:
            with self.connect() as connection:
                connection.is_new = False
                return bool(connection.execute(_AT_WORK, (backend, _IDLE, "Client")).rowcount)
        except psycopg.Error:
            return None
        finally:
            self._asking.release()
