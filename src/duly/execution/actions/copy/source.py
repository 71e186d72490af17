"""The rows that a `copy` reads from a database."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from duly.execution.actions.copy import tables
from duly.execution.actions.copy.cursor import CursorRange
from duly.execution.actions.copy.databases.base import Condition, Database, between, time_kind
from duly.execution.actions.copy.databases.choose import database
from duly.execution.actions.copy.tables import column_clause
from duly.execution.actions.copy.timestamps import EPOCH_SECONDS, Bounds, TimeKind, kind_of
from duly.execution.actions.copy.values import spelling
from duly.execution.actions.copy.values.types import DATES, NUMBERS, Batch, Column, Kind, System, ValueType
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql import connections
from duly.execution.actions.sql.split import one_query
from duly.execution.actions.templating import fill
from duly.execution.context import Context
from duly.model.actions.base import shown_connection
from duly.model.actions.copy import CopySpec
from duly.text import plural
from duly.timing.text import did_you_mean

Span = Bounds | CursorRange
"""The part of a source that a run reads: a window, or a stretch of a cursor."""
_SAMPLE = 1000
_STORAGE_CLASSES: dict[str, Kind] = {"integer": "integer", "real": "float", "text": "text", "blob": "binary"}
_CHANGES = re.compile(r"updat|modif|chang|edit|last|mtime", re.IGNORECASE)
_STAYS = re.compile(r"creat|insert|^(ts|time|timestamp|at|day|date)$", re.IGNORECASE)


def within(database: Database, column: Column, span: Span) -> Condition:
    return database.in_window(column, span) if isinstance(span, Bounds) else span.condition(database, column)


class RowSource(ABC):
    """A table, a query or files."""

    label: str
    columns: list[Column]
    ordering: Column | None = None
    """The `time_column` or the `cursor`."""
    time_kind: TimeKind | None = None

    def check_columns(self, spec: CopySpec) -> None:
        for twice, times in Counter(column.name for column in self.columns).items():
            if times > 1:
                raise ActionFailed(
                    f"{self.label} has {times} columns named {twice!r}. Give them different names with AS", "sql"
                )
        for name in spec.allow_loss:
            tables.find_column(name, self.columns, self.label, " See 'allow_loss'.")
        if name := spec.time_column or spec.cursor or "":
            self.ordering = tables.find_column(name, self.columns, self.label)

    @abstractmethod
    def new_type(self, column: Column, system: System) -> ValueType:
        """Return the type to keep a column as, in a new table or file. It is `any` where nothing shows one."""

    @abstractmethod
    def count(self, span: Span | None) -> int: ...

    @abstractmethod
    def batches(self, span: Span | None, columns: Sequence[Column]) -> Generator[Batch]: ...


class Source(RowSource):
    """The table or query that is copied, with its columns and the kind of its times."""

    def __init__(self, connection: sa.Connection, spec: CopySpec, ctx: Context) -> None:
        self.database, self.connection = database(connection, ctx), connection
        self._spec, self._session = spec, ExitStack()
        self.bound: set[str] = set()
        """The names of the run's values that the query uses."""
        name = fill(spec.source, ctx) if spec.source else "(query)"
        self.label = f"{shown_connection(spec.from_ or '')}.{name}"
        self._rows = self._query(spec.query, ctx) if spec.query else self._table(name)
        self.columns = self.database.source_columns(self._rows)
        self.check_columns(spec)
        if spec.time_column and self.ordering:
            self.time_kind = self._time_kind(self.ordering)

    def close(self) -> None:
        self._session.close()

    def _query(self, query: str, ctx: Context) -> Any:
        dialect = self.connection.dialect.name
        statement = self._session.enter_context(self.database.binding(one_query(query, dialect)))
        self.bound = set(statement.names)
        statement.source += "\n/**/"  # a comment on the last line would swallow the closing bracket
        return connections.bind_values(statement, dialect, ctx).columns().subquery("source")

    def _table(self, name: str) -> sa.TableClause:
        if (found := tables.find_table(self.connection, name)) is not None:
            return found
        schema, table = tables.split_name(name)
        hint = did_you_mean(table, tables.table_names(self.connection, schema))
        raise ActionFailed(f"there is no table {self.label}.{hint}", "sql")

    def _sample(self, column: Column, *conditions: Condition, size: int = _SAMPLE) -> Sequence[Any]:
        values = column_clause(column)
        return self.connection.scalars(
            self.select(None, values).where(values.is_not(None), *conditions).limit(size)
        ).all()

    def _time_kind(self, column: Column) -> TimeKind:
        kind, system = column.type.kind, self.database.system
        if system != "sqlite" and kind in DATES:
            return time_kind(column)
        if system != "sqlite" and kind in NUMBERS:
            self._check_is_time(column)
            return "epoch"
        sample = self._sample(column)
        if sample and all(isinstance(value, int | float) for value in sample):
            self._check_is_time(column)
            return "epoch"
        kinds = {found for value in sample if (found := kind_of(value))}
        if sample and not kinds and not (system == "postgresql" and kind == "text"):
            hint = "Times must be ISO 8601, such as 2027-01-05 06:30:00, or seconds since 1970"
            raise ActionFailed(f"column {column.name!r} of {self.label} holds {sample[0]!r}. {hint}", "sql")
        if system == "mysql" and kinds - {"date", "naive"}:
            hint = "Turn it into a DATETIME in 'query'"
            raise ActionFailed(
                f"column {column.name!r} of {self.label} is text that the server cannot compare. {hint}", "sql"
            )
        if system == "postgresql":
            return "mixed"
        if kind == "any" and system == "other":
            self.ordering = replace(column, type=self.new_type(column, "other"))
        return "naive" if kinds == {"date", "naive"} else kinds.pop() if len(kinds) == 1 else "mixed"

    def _check_is_time(self, column: Column) -> None:
        """Refuse a column of numbers that are not seconds since 1970: no window would ever hold a row."""
        seconds = between(column_clause(column), *map(int, EPOCH_SECONDS))
        is_counter = column.identity and self.database.system != "sqlite"  # there a rowid may well be the time
        some = self._sample(column, size=1)
        if is_counter or (some and not self._sample(column, seconds, size=1)):
            what = "is numbered by the database" if is_counter else f"holds numbers such as {some[0]}"
            raise ActionFailed(
                f"column {column.name!r} of {self.label} {what}, and 'time_column' needs times or seconds since 1970. "
                f"To read by a growing number, write 'cursor: {column.name}' and drop the window",
                "sql",
            )

    def new_type(self, column: Column, system: System) -> ValueType:
        if not column.dynamic:
            return column.type
        kind, own = column.type.kind, self.database.system
        if own == "sqlite" and system != "sqlite":
            if kind in DATES or (self.time_kind and column == self.ordering):
                return ValueType(self._kind_of_times(column), own)
            # SQLite reads a type name that it does not know, such as UUID, as NUMERIC.
            if kind == "decimal" and "text" in self._kinds(column):
                return ValueType("text", own)
        if kind not in ("any", "json"):
            return column.type
        kinds = self._kinds(column)
        if len(kinds) > 1:
            return ValueType("any" if system == "sqlite" else "float" if kinds == {"integer", "float"} else "text", own)
        return ValueType(kinds.pop() if kinds else "any", own)

    def _kinds(self, column: Column) -> set[Kind]:
        if self.database.system == "sqlite":
            classes = self.connection.scalars(self.select(None, sa.func.typeof(column_clause(column))).distinct())
            return {_STORAGE_CLASSES[name] for name in classes if name != "null"}
        sample = self._sample(column)
        return {"timestamptz" if kind_of(each) == "aware" else spelling.of_python(type(each))[0] for each in sample}

    def _kind_of_times(self, column: Column) -> Kind:
        kinds, declared = {kind_of(value) for value in self._sample(column)}, column.type.kind
        if "epoch" in kinds:
            stored = self._kinds(column)
            return "integer" if stored == {"integer"} else "text" if "text" in stored else "float"
        if kinds == {"date"} and declared not in ("timestamp", "timestamptz"):
            return "date"
        if not kinds and declared in ("date", "integer", "float"):
            return declared
        return "timestamptz" if not kinds or "aware" in kinds else "timestamp"

    def select(self, span: Span | None, *columns: Any) -> sa.Select[Any]:
        """Select the columns, by default all, of the rows within the span, or of all rows."""
        query = sa.select(*columns or [sa.text("*")]).select_from(self._rows)
        return query.where(within(self.database, self.ordering, span)) if span and self.ordering else query

    def count(self, span: Span | None, *conditions: Condition) -> int:
        return int(self.connection.scalar(self.select(span, sa.func.count()).where(*conditions)) or 0)

    def has_rows(self, span: Span) -> bool:
        return self.connection.execute(self.select(span, sa.literal_column("1")).limit(1)).first() is not None

    def batches(self, span: Span | None, columns: Sequence[Column]) -> Generator[Batch]:
        return self.database.read(self.select(span), columns)

    def warnings(self, *, is_first: bool) -> list[str]:
        """Warn of rows that are never read, or are kept twice. Only a first run counts, as that reads all rows."""
        if not (column := self.ordering):
            return []
        unread: dict[str, Condition] = {"NULL": column_clause(column).is_(None)} if is_first else {}
        if is_first and self.time_kind:
            no_time = self.database.is_no_time(column)
            if self.time_kind == "epoch" and self.database.system != "sqlite":
                no_time = column_clause(column) >= int(EPOCH_SECONDS[1])
            unread["something other than a time"] = no_time
        why = "No window holds such rows" if self.time_kind else "The cursor reaches no such row"
        found = [
            f"{plural(count, 'row')} of {self.label} {'has' if count == 1 else 'have'} {what} in {column.name!r}."
            f" {why}, so they are never copied"
            for what, condition in unread.items()
            if (count := self.count(None, condition))
        ]
        may_change = _CHANGES.search(column.name) or (is_first and not _STAYS.search(column.name))
        if may_change and self._spec.write == "replace" and isinstance(self._rows, sa.TableClause):
            inspector = sa.inspect(self.connection)
            key = inspector.get_pk_constraint(self._rows.name, self._rows.schema)["constrained_columns"]
            if key and column.name not in key:
                fix = f"write: upsert, key: [{', '.join(key)}]" + (", into a table" if self._spec.file else "")
                found.append(
                    f"If a row's {column.name!r} changes, the target will hold both versions of the row. "
                    f"To keep only the latest, use {fix}"
                )
        return found
