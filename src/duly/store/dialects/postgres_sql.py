"""Plain SQL on PostgreSQL. A batch travels as one statement, with an array for each column."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import psycopg
import sqlalchemy as sa

from duly.store.dialects.base import Columns

Raw = psycopg.Connection[tuple[Any, ...]]


def query(raw: Raw, sql: str, values: Mapping[str, Any]) -> list[tuple[Any, ...]]:
    cursor = raw.execute(_translate(sql), values)
    return cursor.fetchall() if cursor.rownumber is not None else []


def insert_many(raw: Raw, table: str, columns: Columns, rows: Sequence[Sequence[Any]], tail: str) -> None:
    raw.execute(f"INSERT INTO {table} ({', '.join(columns)}) SELECT * FROM {_unnest(columns)} {tail}", _arrays(rows))


def update_many(
    raw: Raw, table: str, columns: Columns, rows: Sequence[Sequence[Any]], changes: str, where: str
) -> None:
    names = ", ".join(f"new_{name}" for name in columns)
    sql = f"UPDATE {table} SET {changes} FROM {_unnest(columns)} AS batch ({names}) WHERE {where}"
    raw.execute(re.sub(r"(?<!:):(\w+)", r"new_\1", sql), _arrays(rows))


@lru_cache(256)
def _translate(sql: str) -> str:
    sql = re.sub(r"INDEXED BY \w+", "", sql)
    sql = re.sub(r"NOT IN (:\w+)", r"<> ALL(\1)", sql)
    sql = re.sub(r"IN (:\w+)", r"= ANY(\1)", sql)
    return re.sub(r":(\w+)", r"%(\1)s", sql)


def _unnest(columns: Columns) -> str:
    return f"unnest({', '.join(f'%s::{_type_name(kind)}[]' for kind in columns.values())})"


def _type_name(kind: sa.types.TypeEngine[Any]) -> str:
    names = ((sa.Boolean, "boolean"), (sa.Integer, "bigint"), (sa.Float, "float8"))
    return next((name for general, name in names if isinstance(kind, general)), "text")


def _arrays(rows: Sequence[Sequence[Any]]) -> list[list[Any]]:
    return [list(column) for column in zip(*rows, strict=True)]
