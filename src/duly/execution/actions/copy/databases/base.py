"""Reads and writes any database that SQLAlchemy knows. The tested ones refine this."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, ClassVar, NamedTuple

import sqlalchemy as sa

from duly.execution.actions.copy import tables
from duly.execution.actions.copy.databases.repeated_keys import Repeats, SeenKeys
from duly.execution.actions.copy.tables import column_clause, quoted
from duly.execution.actions.copy.timestamps import Bounds, TimeKind
from duly.execution.actions.copy.values import spelling
from duly.execution.actions.copy.values.types import NUMBERS, Batch, Column, Kind, System, ValueType
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql.split import Statement
from duly.execution.context import Context
from duly.text import plural

Type = sa.types.TypeEngine[Any]
Condition = sa.ColumnElement[bool]
BATCH_ROWS = 2000
_BATCH_BYTES = 4 * 1024 * 1024
_TIME_KINDS: dict[Kind, TimeKind] = {"timestamptz": "aware", "timestamp": "naive", "date": "date"}
_NEW_TYPES: dict[Kind, Type] = {
    "boolean": sa.Boolean(),
    "integer": sa.BigInteger(),
    "float": sa.Double(),
    "binary": sa.LargeBinary(),
    "date": sa.Date(),
    "time": sa.Time(),
    "timestamp": sa.DateTime(),
    "timestamptz": sa.DateTime(timezone=True),
}
TO_PYTHON: dict[Kind, Callable[[str], Any]] = {
    "boolean": lambda text: text == "t",
    "integer": int,
    "decimal": Decimal,
    "float": float,
    "binary": lambda text: bytes.fromhex(text[2:]),
}


class ForeignKey(NamedTuple):
    """A foreign key that deletes or changes rows of `table` when those of `parent` are deleted."""

    table: sa.TableClause
    columns: list[str]
    parent: sa.TableClause
    referred: list[str]
    is_direct: bool
    """Whether a query on the target shows which rows it would follow. It does not if the target is a view."""

    def referring_rows(self) -> sa.Select[Any]:
        is_set = [column.is_not(None) for column in tables.named(self.columns)]
        return sa.select(sa.func.count()).select_from(self.table).where(*is_set)


def time_kind(column: Column) -> TimeKind:
    return "epoch" if column.type.kind in NUMBERS else _TIME_KINDS.get(column.type.kind, "mixed")


def between(values: Any, low: Any, high: Any) -> Condition:
    return sa.and_(values >= sa.literal(low), values < sa.literal(high))


def declared_type(declared: Type, system: System) -> ValueType:
    """Describe a type as SQLAlchemy has reflected it."""
    kind: Kind = "any"
    with suppress(NotImplementedError):
        kind = spelling.of_python(declared.python_type)[0]
    if isinstance(declared, sa.DateTime) and declared.timezone:
        kind = "timestamptz"
    name = "" if isinstance(declared, sa.types.NullType) else str(declared)
    if kind == "float" or isinstance(declared, sa.Float):
        is_single = isinstance(declared, sa.REAL) or (getattr(declared, "precision", None) or 53) <= 24
        return ValueType("float", system, name, bits=32 if is_single else 64)
    precision, length = getattr(declared, "precision", None), getattr(declared, "length", None)
    if kind == "decimal":
        return ValueType(kind, system, name, precision=precision, scale=getattr(declared, "scale", None))
    return ValueType("any" if kind == "other" else kind, system, name, length=length, scale=precision)


class Database:
    """A connection, with what `copy` needs to know of its dialect."""

    system: ClassVar[System] = "other"
    to_python: ClassVar[dict[Kind, Callable[[str], Any]]] = TO_PYTHON | {
        "date": date.fromisoformat,
        "time": time.fromisoformat,
        "timestamp": datetime.fromisoformat,
        "timestamptz": datetime.fromisoformat,
    }
    """How the driver wants the values of each kind of column. The others go as text."""

    def __init__(self, connection: sa.Connection, ctx: Context) -> None:
        self.connection, self.ctx = connection, ctx

    def name_of(self, table: sa.TableClause) -> str:
        """Return a table's quoted name, for `exec_driver_sql` with parameters."""
        return self.connection.dialect.identifier_preparer.format_table(table)

    def quote(self, name: str) -> str:
        return self.connection.dialect.identifier_preparer.quote_identifier(name)

    def run(self, sql: str) -> sa.CursorResult[Any]:
        return self.connection.exec_driver_sql(sql, ())

    def attempt(self, statement: sa.Executable | str) -> bool:
        """Run a statement, and return whether the server took it. The transaction continues either way."""
        try:
            with self.connection.begin_nested():
                self.run(statement) if isinstance(statement, str) else self.connection.execute(statement)
        except sa.exc.SQLAlchemyError:
            return False
        return True

    # Reading

    def source_columns(self, rows: Any) -> list[Column]:
        """Describe a table or a subquery."""
        if isinstance(rows, sa.TableClause):
            return self.target_columns(rows)
        with self.connection.execute(sa.select(sa.text("*")).select_from(rows).where(sa.false())) as cursor:
            return [Column(name, ValueType("any", self.system), dynamic=True) for name in list(cursor.keys())]

    @contextmanager
    def binding(self, statement: Statement) -> Iterator[Statement]:
        """Yield a query as it is to run, with the session ready for the run's values."""
        yield statement

    def in_window(self, column: Column, bounds: Bounds) -> Condition:
        """Build the condition that a column's value lies in the window. An index can serve it."""
        values: Any = column_clause(column)
        kind = time_kind(column)
        if kind == "epoch":
            seconds = bounds.start.timestamp(), bounds.end.timestamp()
            return between(values, *(math.ceil(edge) if column.type.kind == "integer" else edge for edge in seconds))
        if kind == "mixed":
            values = sa.cast(values, sa.DateTime(timezone=True))
        if kind in ("aware", "mixed"):
            return between(values, bounds.start, bounds.end)
        return between(values, bounds.local_start, bounds.local_end)

    def is_no_time(self, column: Column) -> Condition:
        """Build the condition that a value, other than NULL, lies in no window."""
        return sa.false()

    def read(self, query: sa.Select[Any], columns: Sequence[Column]) -> Generator[Batch]:
        for rows in self.fetch(query.with_only_columns(*map(column_clause, columns))):
            yield Batch(list(zip(*rows, strict=True)))

    def fetch(self, query: sa.Executable) -> Generator[Sequence[Any]]:
        """Yield rows, fewer at a time where they are wide, so that memory stays flat."""
        with self.connection.execute(query, execution_options={"stream_results": True, "max_row_buffer": 1}) as cursor:
            size = 10
            while rows := cursor.fetchmany(size):
                yield rows
                width = max(sum(len(cell) for cell in row if isinstance(cell, str | bytes)) for row in rows[::50])
                size = max(1, min(BATCH_ROWS, size * 4, _BATCH_BYTES // (width + 1)))

    def unfinished_writes(self, rows: sa.Select[Any]) -> Callable[[], bool]:
        """Return a test of whether open transactions may yet add to these rows."""
        return lambda: False

    # Writing

    @contextmanager
    def writing(self, table: str) -> Iterator[None]:
        """Prepare the session for a copy into that table, and make such copies take turns."""
        yield

    def target_columns(self, table: sa.TableClause) -> list[Column]:
        return [
            Column(each["name"], declared_type(each["type"], self.system), dynamic=True, generated="computed" in each)
            for each in sa.inspect(self.connection).get_columns(table.name, table.schema)
        ]

    def check_name(self, what: str, name: str) -> None:
        if len(name) > (limit := self.connection.dialect.max_identifier_length):
            raise name_too_long(what, name, f"{limit} characters")

    def new_type(self, source: ValueType, *, indexed: int = 0) -> Type:
        """Return a new column's type. `indexed` counts the columns of the widest index that it is part of."""
        if source.kind == "decimal":
            return sa.Numeric(source.precision, source.scale) if source.precision else sa.Numeric(38, 18)
        return _NEW_TYPES.get(source.kind, sa.String(255) if indexed else sa.Text())

    def create(self, table: sa.Table) -> None:
        table.create(self.connection)

    def alter(self, sql: str) -> None:
        self.run(sql)

    def is_view(self, table: sa.TableClause) -> bool:
        with suppress(NotImplementedError):
            return table.name in sa.inspect(self.connection).get_view_names(table.schema)
        return False

    def rolls_back(self, table: sa.TableClause) -> bool:
        return True

    def counts_rows(self, table: sa.TableClause) -> bool:
        """Return whether a statement's count of rows shows that the table took them."""
        return False

    def may_keep_rows(self, table: sa.TableClause) -> bool:
        """Return whether a trigger or a policy could keep rows from a delete, and a query could see them."""
        return False

    def cascades(self, table: sa.TableClause) -> list[ForeignKey]:
        """List the foreign keys that a delete from the table or view may follow."""
        inspector, is_view = sa.inspect(self.connection), self.is_view(table)
        return [
            ForeignKey(
                tables.table_clause(schema, name, ()),
                key["constrained_columns"],
                tables.table_clause(key["referred_schema"], key["referred_table"], ()),
                key["referred_columns"],
                is_direct=not is_view,
            )
            for (schema, name), keys in inspector.get_multi_foreign_keys(table.schema).items()
            for key in keys
            if (is_view or key["referred_table"].lower() == table.name.lower())
            and str(key.get("options", {}).get("ondelete")).upper().startswith(("CASCADE", "SET"))
        ]

    def followed_by(self, delete: sa.Delete, keys: Sequence[ForeignKey]) -> list[ForeignKey]:
        """Run a delete, which the caller rolls back, and return the keys that carry it into other rows."""
        return self._changed_by(delete, keys, ForeignKey.referring_rows)

    def _changed_by(
        self, delete: sa.Delete, keys: Sequence[ForeignKey], count: Callable[[ForeignKey], sa.Select[Any]]
    ) -> list[ForeignKey]:
        before = [self.connection.scalar(count(key)) for key in keys]
        self.connection.execute(delete)
        return [key for key, rows in zip(keys, before, strict=True) if self.connection.scalar(count(key)) != rows]

    @contextmanager
    def scratch_table(
        self, table: sa.TableClause, like: Sequence[Column], columns: Sequence[Column]
    ) -> Iterator[sa.TableClause | None]:
        """Yield an empty temporary table whose columns have the types of `like`, or None if none can be made."""
        pairs = zip(like, columns, strict=True)
        names = ", ".join(f"{self.quote(old.name)} AS {self.quote(new.name)}" for old, new in pairs)
        create = f"CREATE TEMPORARY TABLE duly_scratch AS SELECT {names} FROM {self.name_of(table)} LIMIT 0"
        if self.system == "other" or not self.attempt(create):
            yield None
            return
        try:
            yield tables.table_clause(None, "duly_scratch", columns)
        finally:
            self.attempt(f"DROP {'TEMPORARY ' * (self.system == 'mysql')}TABLE duly_scratch")

    def expression(self, table: sa.TableClause, column: Column) -> str | None:
        """Return the SQL that a generated column is computed with."""
        return None

    def comparable(self, values: sa.ColumnElement[Any], type_: ValueType) -> sa.ColumnElement[Any]:
        """Return a column in a form in which only the same values are equal."""
        return values

    def insert(self, table: sa.TableClause, columns: Sequence[Column], batches: Iterable[Any]) -> int | None:
        """Insert the rows. Returns how many the table took, if that can be known."""
        statement = sa.insert(table).values(_parameters(columns))
        for batch in batches:
            self.execute_for_each(statement, self.rows(columns, batch))
        return None

    def rows(self, columns: Sequence[Column], batch: Batch) -> list[tuple[Any, ...]]:
        values = list(batch.columns)
        for index, column in enumerate(columns):
            if convert := self.to_python.get(column.type.kind):
                values[index] = [convert(each) if type(each) is str else each for each in values[index]]
        return list(zip(*values, strict=True))

    def execute_for_each(self, statement: Any, rows: Sequence[Sequence[Any]]) -> int:
        names = [f"duly_{index}" for index in range(len(rows[0]))]
        return self.connection.execute(statement, [dict(zip(names, row, strict=True)) for row in rows]).rowcount

    def upsert(
        self, table: sa.TableClause, columns: Sequence[Column], key: list[str], by: str | None, batches: Iterable[Any]
    ) -> Repeats:
        """Update or insert the rows. Of those that share a key, the greatest `by` wins, or else the last."""
        names = [column.name for column in columns]
        places = [names.index(name) for name in key]
        statements = merge(table, key, _parameters(columns))
        counts = len(statements) > 1 and self.counts_rows(table)  # with no UPDATE, a known key counts for nothing
        with closing(SeenKeys(places, names.index(by) if by else None)) as seen:
            for latest in filter(None, (seen.latest(self.rows(columns, batch)) for batch in batches)):
                for values in latest:
                    if None in values:
                        raise ActionFailed(f"the key column {key[values.index(None)]!r} holds a NULL", "sql")
                taken = sum(self.execute_for_each(statement, list(latest.values())) for statement in statements)
                if counts and taken < len(latest):
                    raise rows_not_written(table.name, taken, len(latest))
                for place, stored in zip(places, zip(*latest, strict=True), strict=True):
                    self._check_keys_stayed_apart(table, columns[place], stored)
        return seen.repeats

    def _check_keys_stayed_apart(self, table: sa.TableClause, column: Column, keys: Sequence[Any]) -> None:
        """Refuse keys such as 'a' and 'A', where the column's collation has made one row of two."""
        if column.type.kind == "text":
            values = table.c[column.name]
            stored = set(self.connection.scalars(sa.select(values).where(values.in_(set(keys))).distinct()))
            if missing := [key for key in keys if key not in stored]:
                # DISTINCT uses the collation too, and so may have hidden one.
                stored = set(self.connection.scalars(sa.select(values).where(values.in_(set(missing)))))
                for key in (key for key in missing if key not in stored):
                    raise ActionFailed(
                        f"the key column {column.name!r} cannot distinguish {key!r} from another row's key, "
                        "so one would "
                        "overwrite the other. Give it a binary collation, or make the keys alike in 'query'",
                        "sql",
                    )


def _parameters(columns: Sequence[Column]) -> dict[str, Any]:
    return {quoted(column.name): sa.bindparam(f"duly_{index}") for index, column in enumerate(columns)}


def merge(
    table: sa.TableClause, key: list[str], new: dict[str, Any], origin: Any = None, kept: Sequence[str] = ()
) -> list[Any]:
    """Build an upsert as an UPDATE and an INSERT, which every database has and which need no unique index."""
    same_key = [table.c[name] == new[name] for name in key]
    is_new = ~sa.exists().where(*same_key).correlate(origin)
    insert = sa.insert(table).from_select(list(new), sa.select(*new.values()).where(is_new))
    changes = {name: value for name, value in new.items() if name not in key and name not in kept}
    return [sa.update(table).where(*same_key).values(changes), insert] if changes else [insert]


def rows_not_written(table: str, taken: int, given: int) -> ActionFailed:
    reason = "A trigger or a policy blocked the others. Leave them out with 'query'"
    return ActionFailed(f"{table} took only {taken:,} of {plural(given, 'row')}. {reason}", "sql")


def name_too_long(what: str, name: str, limit: str) -> ActionFailed:
    fix = "Choose a shorter 'target'" if what == "table" else "Rename it, as with AS in 'query'"
    return ActionFailed(f"the {what} name {name!r} is longer than the target's limit of {limit}. {fix}", "sql")
