"""Finds tables and columns by name, maps their types, and selects the rows of a window."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from duly.execution.actions.copy.timestamps import Bounds, TimeKind
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql.connections import driver
from duly.timing.text import did_you_mean

Type = sa.types.TypeEngine[Any]

_QUALIFIED = re.compile(r'(?:(?:"([^"]+)"|([^".]+))\.)?(?:"([^"]+)"|(.+))', re.DOTALL)
_PORTABLE: dict[type, Type] = {
    bool: sa.Boolean(),
    int: sa.BigInteger(),
    float: sa.Double(),
    Decimal: sa.Numeric(),
    str: sa.Text(),
    bytes: sa.LargeBinary(),
    datetime: sa.DateTime(),
    date: sa.Date(),
    time: sa.Time(),
}
_function_numbers = itertools.count()


@dataclass(frozen=True, slots=True)
class Column:
    """A column of a source or a target."""

    name: str
    type: Type | None
    """A type that every database has, or None where only the values can tell."""
    native: str | None = None
    """PostgreSQL's own name for it."""
    generated: bool = False

    @property
    def time_kind(self) -> TimeKind:
        if isinstance(self.type, sa.DateTime):
            return "aware" if self.type.timezone else "naive"
        if isinstance(self.type, sa.Date):
            return "date"
        return "epoch" if isinstance(self.type, sa.Integer | sa.Numeric | sa.Float) else "mixed"


def quoted(name: str) -> sa.quoted_name:
    return sa.quoted_name(name, quote=True)


def pick(name: str, choices: Sequence[str]) -> str | None:
    """Return the name itself, or the only choice that differs from it in letter case alone."""
    if name in choices:
        return name
    alike = [choice for choice in choices if choice.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else None


def find_column(name: str, columns: Sequence[Column], label: str) -> Column:
    by_name = {column.name: column for column in columns}
    if (found := pick(name, list(by_name))) is None:
        hint = did_you_mean(name, by_name) or f" It has {', '.join(by_name)}."
        raise ActionFailed(f"{label} has no column {name!r}.{hint}", "sql")
    return by_name[found]


def split_name(name: str) -> tuple[str | None, str]:
    found = _QUALIFIED.fullmatch(name)
    return (found[1] or found[2], found[3] or found[4]) if found else (None, name)


def table_names(connection: sa.Connection, schema: str | None) -> list[str]:
    inspector = sa.inspect(connection)
    return inspector.get_table_names(schema) + inspector.get_view_names(schema)


def find_table(connection: sa.Connection, name: str) -> tuple[sa.TableClause, list[Column]] | None:
    schema, table = split_name(name)
    inspector = sa.inspect(connection)
    if not inspector.has_table(quoted(table), schema):
        if (alike := pick(table, table_names(connection, schema))) is None:
            return None
        table = alike
    columns = [
        Column(column["name"], portable(column["type"]), generated="computed" in column)
        for column in inspector.get_columns(quoted(table), schema)
    ]
    return table_clause(schema, table, [column.name for column in columns]), columns


def table_clause(schema: str | None, table: str, names: Sequence[str]) -> sa.TableClause:
    """Build a table whose columns have no types, so that values pass to and from the driver as they are."""
    columns: list[sa.ColumnClause[Any]] = [sa.column(quoted(name)) for name in names]
    return sa.table(quoted(table), *columns, schema=quoted(schema) if schema else None)


def portable(declared: Type) -> Type | None:
    """Return a type that every database has, without the length or precision that SQLite does not enforce."""
    if isinstance(declared, sa.DateTime):
        return sa.DateTime(timezone=declared.timezone)
    if isinstance(declared, sa.Float):
        return sa.Double()
    try:
        return _PORTABLE.get(declared.python_type)
    except NotImplementedError:
        return None


def type_of_values(values: Sequence[Any]) -> Type | None:
    kinds = {type(value) for value in values if value is not None}
    if kinds == {int, float}:
        return sa.Double()
    if kinds == {datetime}:
        return sa.DateTime(timezone=any(value and value.tzinfo for value in values))
    if len(kinds) == 1:
        return _PORTABLE.get(kinds.pop(), sa.Text())
    return sa.Text() if kinds else None


def in_window(connection: sa.Connection, values: Any, column: Column, bounds: Bounds) -> sa.ColumnElement[bool]:
    """Build the condition that `values`, the column's expression, lies in the window. An index can serve it."""

    def between(low: Any, high: Any) -> sa.ColumnElement[bool]:
        return sa.and_(values >= sa.literal(low), values < sa.literal(high))

    kind = column.time_kind
    seconds = bounds.start.timestamp(), bounds.end.timestamp()
    if connection.dialect.name == "sqlite":
        # Spellings and offsets spoil the order of text, but not by more than this. The function then decides.
        first_day, last_day = bounds.start - timedelta(hours=16), bounds.end + timedelta(hours=40)
        function = f"duly_window_{next(_function_numbers)}"  # SQLite cannot redefine one during a read
        driver(connection).create_function(function, 1, bounds.holds, deterministic=True)
        days = between(first_day.date().isoformat(), last_day.date().isoformat())
        return sa.and_(sa.or_(days, between(int(seconds[0]), int(seconds[1]) + 1)), getattr(sa.func, function)(values))
    if kind == "epoch":
        whole = isinstance(column.type, sa.Integer)
        return between(*(math.ceil(edge) if whole else edge for edge in seconds))
    if kind == "mixed":
        values = sa.cast(values, sa.DateTime(timezone=True))
    if kind in ("aware", "mixed"):
        return between(bounds.start, bounds.end)
    return between(bounds.local_start, bounds.local_end)
