"""The rows that a `copy` reads."""

from collections import Counter
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from duly.execution.actions.copy import postgres, tables
from duly.execution.actions.copy.tables import Column, quoted
from duly.execution.actions.copy.timestamps import Bounds, TimeKind, kind_of, parse_time
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql import connections
from duly.execution.actions.sql.split import one_query
from duly.execution.actions.templating import fill
from duly.execution.context import Context
from duly.model.actions.base import shown_connection
from duly.model.actions.copy import CopySpec
from duly.timing.text import did_you_mean

Rows = Sequence[Sequence[Any]]
_SAMPLE = 1000
_BATCH_BYTES = 4 * 1024 * 1024


class Source:
    """The table or query that is copied, with its columns and the kind of its times."""

    def __init__(self, connection: sa.Connection, spec: CopySpec, ctx: Context) -> None:
        self.connection = connection
        self.dialect = connection.dialect.name
        name = fill(spec.source, ctx) if spec.source else "(query)"
        self.label = f"{shown_connection(spec.from_)}.{name}"
        self._rows, declared = self._query(spec.query, ctx) if spec.query else self._table(name)
        self.columns = self._describe(declared)
        for twice, times in Counter(column.name for column in self.columns).items():
            if times > 1:
                raise ActionFailed(f"{self.label} has {times} columns named {twice!r}. Name them apart with AS", "sql")
        self.time = tables.find_column(spec.time_column, self.columns, self.label) if spec.time_column else None
        self.time_kind = self._time_kind(self.time) if self.time else None

    def _query(self, query: str, ctx: Context) -> tuple[Any, list[Column]]:
        statement = one_query(query, self.dialect)
        statement.source += "\n/**/"  # a comment on the last line would swallow the closing bracket
        return connections.bind_values(statement, self.dialect, ctx).columns().subquery("source"), []

    def _table(self, name: str) -> tuple[Any, list[Column]]:
        if found := tables.find_table(self.connection, name):
            return found
        schema, table = tables.split_name(name)
        hint = did_you_mean(table, tables.table_names(self.connection, schema))
        raise ActionFailed(f"there is no table {self.label}.{hint}", "sql")

    def _describe(self, declared: list[Column]) -> list[Column]:
        if postgres.has_copy(self.connection):
            return postgres.describe(self.connection, self.select(None))
        if declared:
            return declared
        with self.connection.execute(self.select(None).where(sa.false())) as cursor:
            return [Column(name, None) for name in list(cursor.keys())]

    def _sample(self, column: Column) -> Sequence[Any]:
        values: sa.ColumnClause[Any] = sa.column(quoted(column.name))
        return self.connection.scalars(self.select(None, values).where(values.is_not(None)).limit(_SAMPLE)).all()

    def _time_kind(self, column: Column) -> TimeKind:
        if self.dialect != "sqlite" and column.type:
            return column.time_kind
        sample = self._sample(column)
        kinds = {kind for value in sample if (kind := kind_of(value))}
        if sample and not kinds:
            hint = "Times must be ISO 8601, such as 2027-01-05 06:30:00, or seconds since 1970"
            raise ActionFailed(f"column {column.name!r} of {self.label} holds {sample[0]!r}. {hint}", "sql")
        if kinds == {"date", "naive"}:
            return "naive"
        if self.dialect != "sqlite":
            self.time = replace(column, type=tables.type_of_values(sample))
        return kinds.pop() if len(kinds) == 1 else "mixed"

    def type_in(self, dialect: str, column: Column) -> tables.Type | None:
        """Return a column's type for a new table, taken from its values where the source declares none."""
        if self.dialect == "sqlite" and dialect != "sqlite":
            is_time = self.time is not None and column.name == self.time.name
            if isinstance(column.type, sa.DateTime | sa.Date) or is_time:
                kinds = {kind_of(value) for value in self._sample(column)}
                if "epoch" in kinds:
                    return tables.type_of_values(self._sample(column))
                if kinds == {"date"} and not isinstance(column.type, sa.DateTime):
                    return sa.Date()
                if kinds or not isinstance(column.type, sa.Date | sa.Integer | sa.Float):
                    return sa.DateTime(timezone=not kinds or "aware" in kinds)
            # SQLite reads a type name that it does not know, such as UUID, as NUMERIC.
            if type(column.type) is sa.Numeric and any(isinstance(value, str) for value in self._sample(column)):
                return sa.Text()
        return column.type or tables.type_of_values(self._sample(column))

    def select(self, bounds: Bounds | None, *columns: Any) -> sa.Select[Any]:
        """Select the columns, by default all, of the rows within the bounds, or of all rows."""
        query = sa.select(*columns or [sa.text("*")]).select_from(self._rows)
        if bounds and self.time:
            return query.where(tables.in_window(self.connection, sa.column(quoted(self.time.name)), self.time, bounds))
        return query

    def count(self, bounds: Bounds | None) -> int:
        return int(self.connection.scalar(self.select(bounds, sa.func.count())) or 0)

    def count_without_time(self) -> tuple[int, int]:
        """Count the rows that no window holds: those with NULL for a time, and those with something else."""
        assert self.time
        values: sa.ColumnClause[Any] = sa.column(quoted(self.time.name))
        counting = self.select(None, sa.func.count())
        nulls = self.connection.scalar(counting.where(values.is_(None))) or 0
        if self.dialect != "sqlite":
            return nulls, 0
        connections.driver(self.connection).create_function("duly_is_time", 1, lambda value: bool(parse_time(value)))
        unreadable = counting.where(values.is_not(None), sa.func.duly_is_time(values) == 0)
        return nulls, self.connection.scalar(unreadable) or 0

    def batches(self, bounds: Bounds | None, names: Sequence[str]) -> Generator[Rows]:
        """Yield the window's rows, fewer at a time where they are wide, so that memory stays flat."""
        query = self.select(bounds, *(sa.column(quoted(name)) for name in names))
        with self.connection.execute(query, execution_options={"stream_results": True, "max_row_buffer": 1}) as cursor:
            size = 10
            while batch := cursor.fetchmany(size):
                yield batch
                width = max(sum(len(cell) for cell in row if isinstance(cell, str | bytes)) for row in batch[::50])
                size = max(1, min(2000, size * 4, _BATCH_BYTES // (width + 1)))

    def blocks(self, bounds: Bounds | None, names: Sequence[str]) -> Generator[bytes]:
        return postgres.read_blocks(self.connection, self.select(bounds, *(sa.column(quoted(name)) for name in names)))
