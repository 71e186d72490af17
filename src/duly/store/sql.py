"""Building blocks for SQLAlchemy Core queries that both databases run alike."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from duly.store.tables.base import Encoded

S = TypeVar("S", bound=sa.Select[*tuple[Any, ...]])


def select_fields(record: Any, *tables: sa.FromClause, **computed: Any) -> sa.Select[*tuple[Any, ...]]:
    """Select a named tuple's fields, each from `computed` or else from the first table that has such a column."""
    columns = {name: column for table in reversed(tables) for name, column in table.c.items()} | computed
    return sa.select(*(columns[name] for name in record._fields))


def indexed_by(query: S, table: sa.FromClause, index: str) -> S:
    """Make SQLite read the table by this index. It raises an error if it cannot, and never scans instead."""
    return query.with_hint(table, f"INDEXED BY duly_{index}", "sqlite")


def has_state(table: sa.FromClause, state: str) -> sa.ColumnElement[bool]:
    """Compare the state with a literal, since a partial index does not match a bound value."""
    return table.c.state == sa.literal_column(f"'{state}'")


def as_text(column: sa.ColumnElement[Any]) -> sa.ColumnElement[str]:
    """Read a JSON column without parsing it."""
    return sa.type_coerce(column, sa.Text)


class Param(sa.ColumnElement[Any]):
    """A named value of a prepared statement."""

    inherit_cache = False

    def __init__(self, name: str) -> None:
        self.name = name


class InList(sa.ColumnElement[bool]):
    """In a prepared statement: whether the column's value is in a named list, which is bound as one JSON value."""

    inherit_cache = False
    type = sa.Boolean()

    def __init__(self, column: sa.ColumnElement[Any], name: str) -> None:
        self.column, self.values = column, Param(name)


class InRows(sa.ColumnElement[bool]):
    """Whether the column's value is among a query's rows, in a form by which both databases look it up."""

    inherit_cache = False
    type = sa.Boolean()

    def __init__(self, column: sa.ColumnElement[Any], query: sa.SelectBase) -> None:
        self.column, self.rows = column, query.scalar_subquery()


class _ListItems(FunctionElement[Any]):
    inherit_cache = False
    name = "items"


NOW = Param("now")
Moment = int | Param
"""An instant, or the parameter that stands for one in a prepared statement."""


def list_items(name: str) -> sa.TableValuedAlias:
    """In a prepared statement: a named list of texts as a table, with the column `value`."""
    return _ListItems(Param(name)).table_valued("value")


def distinct_values(query: sa.Select[*tuple[Any, ...]]) -> sa.CTE:
    """Build a table of the distinct values of an indexed column, and a last NULL, with one probe for each value."""
    (column,) = query.selected_columns
    first = query.order_by(column).limit(1).correlate(None)
    found = sa.select(first.scalar_subquery().label("value")).cte("distinct_values", recursive=True)
    following = first.where(column > found.c.value).correlate(found).scalar_subquery()
    return found.union_all(sa.select(following).where(found.c.value.is_not(None)))


@compiles(_ListItems)
def _compile_list_items(items: _ListItems, compiler: SQLCompiler, **_: Any) -> str:
    values = compiler.process(items.clauses)
    return f"json_each({values})" if compiler.dialect.name == "sqlite" else f"json_array_elements_text({values}::json)"


@compiles(Param)
def _compile_param(param: Param, compiler: SQLCompiler, **_: Any) -> str:
    return f":{param.name}" if compiler.dialect.name == "sqlite" else f"%({param.name})s"


@compiles(InList)
def _compile_in_list(test: InList, compiler: SQLCompiler, **options: Any) -> str:
    column, values = compiler.process(test.column, **options), compiler.process(test.values)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({values}))"
    cast = "::bigint" if isinstance(test.column.type, sa.Integer) else ""
    return f"{column} = ANY(ARRAY(SELECT json_array_elements_text({values}::json){cast}))"


@compiles(InRows)
def _compile_in_rows(test: InRows, compiler: SQLCompiler, **options: Any) -> str:
    column, rows = compiler.process(test.column, **options), compiler.process(test.rows, **options)
    return f"{column} IN {rows}" if compiler.dialect.name == "sqlite" else f"{column} = ANY(ARRAY{rows})"


class Prepared(NamedTuple):
    """A statement compiled for one database, with everything but its Params written out as literals."""

    sql: str
    decoders: list[tuple[int, Callable[[Any], Any]]]

    @classmethod
    def compile(cls, statement: Any, dialect: sa.Dialect) -> "Prepared":
        sql = str(statement.compile(dialect=dialect, compile_kwargs={"literal_binds": True}))
        columns = statement.selected_columns if statement.is_select else statement.exported_columns
        return cls(sql, [(at, each.type.decode) for at, each in enumerate(columns) if isinstance(each.type, Encoded)])

    def decode(self, row: tuple[Any, ...]) -> list[Any]:
        values = list(row)
        for at, decode in self.decoders:
            values[at] = decode(values[at])
        return values
