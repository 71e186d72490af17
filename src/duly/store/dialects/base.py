from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

import sqlalchemy as sa

from duly.errors import StoreUnavailable
from duly.timing.instants import Micros

Topic = Literal["schedule", "work", "control", "outbox"]
Columns = Mapping[str, sa.types.TypeEngine[Any]]


class CommitInDoubt(StoreUnavailable):
    """The commit was sent and no answer came, so the change may have been made."""


class Listener(Protocol):
    def close(self) -> None: ...


class Dialect(ABC):
    """`raw` is the driver's own connection."""

    name: ClassVar[str]
    engine: sa.Engine
    driver_error: type[Exception]
    in_memory = False
    path: Path | None = None
    """The file of a SQLite store."""

    def connect(self, vital: bool) -> sa.Connection:
        """A `vital` caller never waits for a connection that others use."""
        return self.engine.connect()

    def drop_connections(self, *, inherited: bool = False) -> None:
        """Those `inherited` through a fork are still the parent's, and are let go without a word."""
        self.engine.dispose(close=not inherited)

    def distrust_connections(self) -> None:
        """One has failed, and the others may date from before the same cause."""
        self.drop_connections()

    def allow_for(self, raw: Any, rows: int) -> None:  # noqa: B027
        """This transaction will think about so many rows between two statements, and is not frozen."""

    def end_frozen(self, raw: Any) -> None:  # noqa: B027
        """End the transactions of nodes that fell silent in the middle of a statement, and so free their rows."""

    @abstractmethod
    def turn(self, write: bool) -> AbstractContextManager[Any]:
        """Held around a transaction."""

    @abstractmethod
    def begin(self, raw: Any, write: bool) -> Micros:
        """Start a transaction, and tell the database's time."""

    @abstractmethod
    def commit(self, raw: Any, topics: Collection[Topic]) -> None:
        """Commit, and wake those who listen for the topics. A wake-up is only a hint: they also poll."""

    @abstractmethod
    def listen(self, wakers: Mapping[Topic, Callable[[], None]]) -> Listener | None: ...

    @abstractmethod
    def lock(self, raw: Any, name: str) -> None:
        """Keep out every other transaction that asks for this name, until this one ends."""

    @abstractmethod
    def prepare(self) -> None:
        """Make ready for use, outside any transaction."""

    def is_prepared(self, raw: Any) -> bool:
        """Asked of a store whose tables are current."""
        return True

    @abstractmethod
    def has_table(self, raw: Any, name: str) -> bool: ...

    @abstractmethod
    def unavailable(self, error: BaseException) -> StoreUnavailable | None:
        """The message for a driver's error, unless it is a fault of ours."""

    @abstractmethod
    def insert(self, table: sa.Table) -> Any:
        """An INSERT that knows ON CONFLICT."""

    @abstractmethod
    def among(self, column: sa.ColumnElement[Any], values: Collection[Any]) -> sa.ColumnElement[bool]:
        """IN with one bound value, however many items there are."""

    @abstractmethod
    def query(self, raw: Any, sql: str, values: Mapping[str, Any]) -> list[tuple[Any, ...]]:
        """Plain SQL with `:name` values, `IN :list`, `INDEXED BY` hints and a closing `FOR UPDATE` clause."""

    @abstractmethod
    def insert_many(self, raw: Any, table: str, columns: Columns, rows: Sequence[Sequence[Any]], tail: str) -> None: ...

    @abstractmethod
    def update_many(
        self, raw: Any, table: str, columns: Columns, rows: Sequence[Sequence[Any]], changes: str, where: str
    ) -> None:
        """`changes` and `where` name each row's values as `:column`."""
