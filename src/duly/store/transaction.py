from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from duly.store.dialects.base import Dialect, Topic
from duly.timing.instants import Micros

Row = sa.Row[*tuple[Any, ...]]


class Inserts:
    """An INSERT of many rows, which are tuples in the order of `names`. JSON is passed as text."""

    def __init__(self, table: sa.Table, names: Sequence[str], tail: str = "") -> None:
        self.table = table.name
        self.columns = {name: table.c[name].type for name in names}
        self.tail = tail


class Updates:
    """An UPDATE of many rows, each named once. The tuples begin with the `keys`, which are matched; the rest is set.

    `formulas` replaces a plain assignment. In it the stored value goes by its name, and the new one by `:name`.
    """

    def __init__(
        self, table: sa.Table, keys: Sequence[str], names: Sequence[str], formulas: Mapping[str, str] | None = None
    ) -> None:
        self.table = table.name
        self.columns = {name: table.c[name].type for name in (*keys, *names)}
        changes = {**{name: f":{name}" for name in names}, **(formulas or {})}
        self.changes = ", ".join(f"{name} = {value}" for name, value in changes.items())
        self.where = " AND ".join(f"{name} = :{name}" for name in keys)


class Tx:
    """One open transaction. SQLAlchemy Core serves most queries; the few hot ones are plain SQL."""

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

    def execute(
        self, statement: sa.Executable, rows: Sequence[Mapping[str, Any]] | None = None
    ) -> sa.CursorResult[Any]:
        return self.connection.execute(statement, rows)

    def all(self, statement: sa.Executable) -> Sequence[Row]:
        return self.connection.execute(statement).all()

    def first(self, statement: sa.Executable) -> Row | None:
        return self.connection.execute(statement).first()

    def value(self, statement: sa.Executable) -> Any:
        return self.connection.execute(statement).scalar()

    def values(self, statement: sa.Executable) -> list[Any]:
        return list(self.connection.execute(statement).scalars())

    def among(self, column: sa.ColumnElement[Any], values: Collection[Any]) -> sa.ColumnElement[bool]:
        if len(values) > 1000:  # a large change, which thinks long between its statements
            self.dialect.allow_for(self.raw, len(values))
        return self.dialect.among(column, values)

    def upsert(self, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
        """Insert, or replace the given columns of the rows that have these primary keys."""
        if rows:
            insert = self.dialect.insert(table)
            changes = {name: insert.excluded[name] for name in rows[0] if name not in table.primary_key}
            self.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes), rows)

    def query(self, sql: str, **values: Any) -> list[tuple[Any, ...]]:
        return self.dialect.query(self.raw, sql, values)

    def insert_many(self, inserts: Inserts, rows: Sequence[Sequence[Any]]) -> None:
        for batch in _batches(rows):
            self.dialect.insert_many(self.raw, inserts.table, inserts.columns, batch, inserts.tail)

    def update_many(self, updates: Updates, rows: Sequence[Sequence[Any]]) -> None:
        for batch in _batches(rows):
            self.dialect.update_many(self.raw, updates.table, updates.columns, batch, updates.changes, updates.where)

    def lock(self, name: str) -> None:
        self.dialect.lock(self.raw, name)

    def signal(self, topic: Topic) -> None:
        """Wake the loops that care, once this commits."""
        self.topics.add(topic)


def _batches(rows: Sequence[Sequence[Any]], size: int = 5000) -> list[Sequence[Sequence[Any]]]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
