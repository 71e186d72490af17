"""One open transaction, and the ways to run statements in it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import sqlalchemy as sa

from duly.errors import StoreUnavailable
from duly.store.batches import BatchStatement, encode
from duly.store.dialects.base import Dialect, Topic
from duly.store.sql import Prepared
from duly.timing.instants import Micros

R = TypeVar("R", bound=tuple[Any, ...])

_LARGEST_BATCH = 5000
_prepared: dict[tuple[object, ...], Prepared] = {}


class Tx:
    """One open transaction."""

    def __init__(self, dialect: Dialect, connection: sa.Connection, now: Micros, cache: dict[str, Any]) -> None:
        self.dialect = dialect
        self.connection = connection
        self.raw = connection.connection.driver_connection
        self.now = now
        """The store's time as the transaction began."""
        self.cache = cache
        """Shared by all transactions of this store, for what is costly to read again."""
        self.memo: dict[str, Any] = {}
        """Dropped with the transaction."""
        self.topics: set[Topic] = set()
        self.before_commit: set[Callable[[Tx], None]] = set()
        """Writes to rows that come last in the lock order."""

    def execute(
        self, statement: sa.Executable, rows: Sequence[Mapping[str, Any]] | None = None
    ) -> sa.CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, rows)

    def all(self, record: type[R], statement: sa.Executable) -> list[R]:
        """Return the rows as named tuples, whose fields the statement selects in order."""
        return [record(*row) for row in self.execute(statement).all()]

    def first(self, record: type[R], statement: sa.Executable) -> R | None:
        row = self.execute(statement).first()
        return None if row is None else record(*row)

    def pairs(self, statement: sa.Executable) -> dict[Any, Any]:
        """Return two columns as keys and values."""
        return {row[0]: row[1] for row in self.execute(statement).all()}

    def value(self, statement: sa.Executable) -> Any:
        return self.execute(statement).scalar()

    def integer(self, statement: sa.Executable) -> int | None:
        found: int | None = self.value(statement)
        return found

    def values(self, statement: sa.Executable) -> list[Any]:
        return list(self.execute(statement).scalars())

    def prepared(self, build: Callable[[], sa.Executable], /, **params: Any) -> Sequence[Sequence[Any]]:
        """Run a statement that is built and compiled only once, for the hot paths and the polling loops.

        Pass what varies as a Param. A variable that `build` captures makes another statement for each of its values.
        """
        key = (self.dialect.name, build.__code__, *[cell.cell_contents for cell in build.__closure__ or ()])
        if (statement := _prepared.get(key)) is None:
            statement = _prepared[key] = Prepared.compile(build(), self.dialect.engine.dialect)
        bound = {name: encode(value) if type(value) is list else value for name, value in params.items()}
        rows = self.dialect.query(self.raw, statement.sql, bound)
        return list(map(statement.decode, rows)) if statement.decoders else rows

    def write_many(self, statement: BatchStatement, rows: Sequence[Sequence[Any]]) -> list[tuple[Any, ...]]:
        """Write rows in batches, and return what the statement's RETURNING gives, in no certain order."""
        returned = []
        for start in range(0, len(rows), _LARGEST_BATCH):
            constant, varying = statement.split(rows[start : start + _LARGEST_BATCH])
            sql, arrays = self.dialect.bind_batch(statement, varying)
            returned += self.dialect.query(self.raw, sql, constant | arrays)
        return returned

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        """Hand SQL to the driver as it is, for commands that Core has no words for."""
        return self.dialect.query(self.raw, sql, None)

    def among(self, column: sa.ColumnElement[Any], values: Collection[Any] | None) -> sa.ColumnElement[bool]:
        """Build an IN with one bound value, however many items there are. None stands for all values."""
        if values is None:
            return sa.true()
        self.allow_time_for(len(values))
        return self.dialect.among(column, values)

    def allow_time_for(self, rows: int) -> None:
        """Keep the database from ending a large change, which computes for long between its statements."""
        if rows > 1000:
            self.dialect.extend_idle_timeout(self.raw, rows)

    def upsert(self, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
        """Insert, or replace the given columns of the rows that have these primary keys."""
        if rows:
            insert = self.dialect.insert(table)
            changes = {name: insert.excluded[name] for name in rows[0] if name not in table.primary_key}
            self.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes), rows)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Roll the block's writes back if it raises, and leave the transaction usable."""
        self.query("SAVEPOINT block")
        try:
            yield
        except Exception:
            self.query("ROLLBACK TO SAVEPOINT block")
            raise
        self.query("RELEASE SAVEPOINT block")

    def is_transient(self, error: Exception) -> bool:
        """Return whether an error in this transaction comes from the database's state, and not from the work."""
        is_databases = isinstance(error, sa.exc.SQLAlchemyError | self.dialect.driver_error)
        explained = self.dialect.unavailable(getattr(error, "orig", None) or error) if is_databases else error
        return isinstance(explained, StoreUnavailable)

    def lock(self, name: str) -> None:
        """Take an advisory lock until the transaction ends."""
        self.dialect.lock(self.raw, name)

    def signal(self, topic: Topic) -> None:
        """Wake the loops that listen for the topic, once this commits."""
        self.topics.add(topic)
