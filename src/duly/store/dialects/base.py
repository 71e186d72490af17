"""What the store needs from a database, where SQLite and PostgreSQL differ."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import sqlalchemy as sa

from duly.errors import StoreUnavailable
from duly.store.batches import BatchStatement
from duly.timing.instants import Micros

Topic = Literal["schedule", "work", "control", "outbox", "definitions"]


class CommitInDoubt(StoreUnavailable):
    """The commit was sent and no answer came, so the change may have been made."""


class Contention(StoreUnavailable):
    """Another transaction was in the way. This one changed nothing, and can be run again."""


class Deadlock(Contention):
    def __init__(self) -> None:
        super().__init__("The change deadlocked with another one and was rolled back. Try again.")


class LockTimeout(Contention):
    def __init__(self, holder: str = "`duly doctor` names it if it stays open") -> None:
        super().__init__(f"Another transaction holds a lock in the store: {holder}.")


class OpenTransaction(NamedTuple):
    """A session that holds locks on Duly's tables or their rows."""

    pid: int
    user: str | None
    application: str | None
    address: str | None
    seconds: float | None
    """For how long it has been open, unless the server hides that from our user."""


class Listener(Protocol):
    def close(self) -> None: ...


class Dialect(ABC):
    """One kind of database. `raw` is the driver's own connection."""

    name: ClassVar[str]
    engine: sa.Engine
    driver_error: type[Exception]
    insert: Callable[[sa.Table], Any]
    """Builds an INSERT that knows ON CONFLICT."""
    in_memory = False
    has_one_writer = False
    """Write transactions take turns, so no row is ever locked by another."""
    path: Path | None = None
    """The file of a SQLite store."""

    def is_missing(self) -> bool:
        """Return whether connecting would create the database."""
        return False

    def connect(self, vital: bool) -> sa.Connection:
        """Take a connection from the pool. A `vital` caller never waits for a connection that others use."""
        return self.engine.connect()

    def drop_connections(self, *, inherited: bool = False) -> None:
        """Close the pool. Connections `inherited` through a fork are still the parent's, and are only forgotten."""
        self.engine.dispose(close=not inherited)

    def distrust_connections(self) -> None:
        """Replace the pooled connections after one has failed, as the others may have the same cause to."""
        self.drop_connections()

    def extend_idle_timeout(self, raw: Any, rows: int) -> None:  # noqa: B027
        """Allow this transaction the time to process this many rows between two statements."""

    def prepare_for_migration(self, raw: Any) -> None:  # noqa: B027
        """Let this transaction read and rewrite whole tables."""

    def end_frozen(self, raw: Any) -> None:  # noqa: B027
        """End the transactions of nodes that fell silent in the middle of a statement, and so free their rows."""

    def run_holder(self, raw: Any, run_id: int) -> int | None:
        """Return the server's process in which another program's open transaction has locked the run."""
        return None

    def long_transactions(self, raw: Any, seconds: float) -> list[OpenTransaction]:
        """Return the other sessions that may have held locks in the store for so long, oldest first."""
        return []

    @abstractmethod
    def writer_lock(self, write: bool) -> AbstractContextManager[Any]:
        """Return the lock that is held around a transaction."""

    @abstractmethod
    def begin(self, raw: Any, write: bool, lock_timeout: float = 0) -> Micros:
        """Start a transaction, and return the database's time. With a timeout of 0 it waits for rows forever."""

    @abstractmethod
    def commit(self, raw: Any, topics: Collection[Topic]) -> None:
        """Commit, and wake those who listen for the topics. A wake-up is only a hint: they also poll."""

    @abstractmethod
    def notify(self, raw: Any, topics: Collection[Topic]) -> None:
        """Wake those who listen for the topics, for a transaction that somebody else will commit."""

    @abstractmethod
    def listen(self, wakers: Mapping[Topic, Callable[[], None]]) -> Listener | None: ...

    @abstractmethod
    def lock(self, raw: Any, name: str) -> None:
        """Keep out every other transaction that asks for this name, until this one ends."""

    @abstractmethod
    def prepare(self) -> None:
        """Make the database ready for use, outside any transaction."""

    def is_prepared(self, raw: Any) -> bool:
        """Return whether a store with current tables has been through `prepare`."""
        return True

    @abstractmethod
    def has_table(self, raw: Any, name: str) -> bool: ...

    @abstractmethod
    def unavailable(self, error: BaseException) -> StoreUnavailable | None:
        """Explain a driver's error, unless it comes from a bug of ours."""

    @abstractmethod
    def among(self, column: sa.ColumnElement[Any], values: Collection[Any]) -> sa.ColumnElement[bool]:
        """Build an IN with one bound value, however many items there are."""

    @abstractmethod
    def query(self, raw: Any, sql: str, params: Mapping[str, Any] | None) -> list[tuple[Any, ...]]:
        """Run SQL in the driver's own parameter style."""

    @abstractmethod
    def bind_batch(self, statement: BatchStatement, varying: Mapping[str, Sequence[Any]]) -> tuple[str, dict[str, str]]:
        """Return a batch's SQL, and the parameters that carry the columns which vary."""
