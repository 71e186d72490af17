"""Finds tables and columns by name."""

import re
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from duly.execution.actions.copy.values.types import Column
from duly.execution.actions.errors import ActionFailed
from duly.timing.text import did_you_mean

_QUALIFIED = re.compile(r'(?:(?:"([^"]+)"|([^".]+))\.)?(?:"([^"]+)"|(.+))', re.DOTALL)


def quoted(name: str) -> sa.quoted_name:
    return sa.quoted_name(name, quote=True)


def column_clause(column: Column) -> sa.ColumnClause[Any]:
    return sa.column(quoted(column.name))


def named(names: Sequence[str]) -> list[sa.ColumnClause[Any]]:
    return [sa.column(quoted(name)) for name in names]


def pick(name: str, choices: Sequence[str]) -> str | None:
    """Return the name itself, or the only choice that differs from it in letter case alone."""
    if name in choices:
        return name
    alike = [choice for choice in choices if choice.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else None


def find_column(name: str, columns: Sequence[Column], label: str, advice: str = "") -> Column:
    by_name = {column.name: column for column in columns}
    if (found := pick(name, list(by_name))) is None:
        hint = did_you_mean(name, by_name) or f" It has {', '.join(by_name)}."
        raise ActionFailed(f"{label} has no column {name!r}.{hint}{advice}", "sql")
    return by_name[found]


def split_name(name: str) -> tuple[str | None, str]:
    found = _QUALIFIED.fullmatch(name)
    return (found[1] or found[2], found[3] or found[4]) if found else (None, name)


def table_names(connection: sa.Connection, schema: str | None) -> list[str]:
    inspector = sa.inspect(connection)
    return inspector.get_table_names(schema) + inspector.get_view_names(schema)


def find_table(connection: sa.Connection, name: str) -> sa.TableClause | None:
    schema, table = split_name(name)
    exists = sa.inspect(connection).has_table(quoted(table), schema)
    if exists and connection.dialect.name != "sqlite":  # there any letter case finds it, but not its keys
        return table_clause(schema, table, ())
    alike = pick(table, table_names(connection, schema)) or (table if exists else None)
    return table_clause(schema, alike, ()) if alike else None


def table_clause(schema: str | None, table: str, columns: Sequence[Column]) -> sa.TableClause:
    """Build a table whose columns have no types, so that values pass to and from the driver as they are."""
    return sa.table(quoted(table), *map(column_clause, columns), schema=quoted(schema) if schema else None)
