"""Plain SQL on PostgreSQL. A batch travels as one statement, with an array for each column that varies."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import psycopg
import sqlalchemy as sa

from duly.store.dialects.base import Columns
from duly.store.dialects.batches import encode, split

Raw = psycopg.Connection[tuple[Any, ...]]
_TYPE_NAMES = ((sa.Boolean, "boolean"), (sa.Integer, "bigint"), (sa.Float, "float8"))


def query(raw: Raw, sql: str, values: Mapping[str, Any]) -> list[tuple[Any, ...]]:
    lists = tuple((name, _holds_text(value)) for name, value in values.items() if type(value) is list)
    bound = {**values, **{name: _array(values[name], is_text) for name, is_text in lists}}
    cursor = raw.execute(_translate(sql, lists), bound, prepare=True)
    return cursor.fetchall() if cursor.rownumber is not None else []


def insert_many(raw: Raw, table: str, columns: Columns, rows: Sequence[Sequence[Any]], tail: str) -> None:
    values = ", ".join(f":{name}" for name in columns)
    _execute(raw, f"INSERT INTO {table} ({', '.join(columns)}) SELECT {values} {{source}} {tail}", columns, rows)


def update_many(
    raw: Raw, table: str, columns: Columns, rows: Sequence[Sequence[Any]], changes: str, where: str
) -> None:
    _execute(raw, f"UPDATE {table} SET {changes} {{source}} WHERE {where}", columns, rows)


def _execute(raw: Raw, sql: str, columns: Columns, rows: Sequence[Sequence[Any]]) -> None:
    batch = split(columns, rows)
    types = {name: _type_name(kind) for name, kind in columns.items()}
    bound = {**batch.alike, **{name: _array(values, types[name] == "text") for name, values in batch.varying.items()}}
    raw.execute(_with_source(sql, tuple(types.items()), tuple(batch.varying)), bound, prepare=True)


@lru_cache(256)
def _with_source(sql: str, types: tuple[tuple[str, str], ...], varying: tuple[str, ...]) -> str:
    places = {name: f"new_{name}" if name in varying else f"%({name})s::{kind}" for name, kind in types}
    arrays = [_elements(name, kind) for name, kind in types if name in varying]
    source = f"FROM ROWS FROM ({', '.join(arrays)}) AS batch ({', '.join(places[name] for name in varying)})"
    return re.sub(r":(\w+)", lambda found: places[found[1]], sql).replace("{source}", source if varying else "")


@lru_cache(256)
def _translate(sql: str, lists: tuple[tuple[str, bool], ...]) -> str:
    sql = re.sub(r":(\w+)", r"%(\1)s", re.sub(r"INDEXED BY \w+", "", sql))
    for name, is_text in lists:
        array = f"ARRAY(SELECT {_elements(name, 'text')})" if is_text else f"%({name})s"
        sql = sql.replace(f"NOT IN %({name})s", f"<> ALL({array})").replace(f"IN %({name})s", f"= ANY({array})")
    return sql


def _elements(name: str, kind: str) -> str:
    return f"json_array_elements_text(%({name})s::json)" if kind == "text" else f"unnest(%({name})s::{kind}[])"


def _array(values: Sequence[Any], is_text: bool) -> str:
    """psycopg adapts a list item by item, in Python. JSON's numbers, flags and null read the same in an array."""
    return encode(values) if is_text else f"{{{encode(values)[1:-1]}}}"


def _holds_text(values: list[Any]) -> bool:
    return bool(values) and isinstance(values[0], str)


@lru_cache(256)
def _type_name(kind: sa.types.TypeEngine[Any]) -> str:
    return next((name for general, name in _TYPE_NAMES if isinstance(kind, general)), "text")
