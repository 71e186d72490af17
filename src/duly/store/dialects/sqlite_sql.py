"""Plain SQL on SQLite. A batch travels as JSON: `executemany` would cost a statement, and a turn of the GIL, a row."""

import re
import sqlite3
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from duly.store.dialects.base import Columns
from duly.store.dialects.batches import Batch, encode, split

Names = tuple[str, ...]


def query(raw: sqlite3.Connection, sql: str, values: Mapping[str, Any]) -> list[tuple[Any, ...]]:
    bound = {name: encode(value) if type(value) is list else value for name, value in values.items()}
    return raw.execute(_translate(sql), bound).fetchall()


def insert_many(
    raw: sqlite3.Connection, table: str, columns: Columns, rows: Sequence[Sequence[Any]], tail: str
) -> None:
    batch = split(columns, rows)
    raw.execute(_insert(table, tuple(columns), tuple(batch.varying), tail), _bound(batch))


def update_many(
    raw: sqlite3.Connection, table: str, columns: Columns, rows: Sequence[Sequence[Any]], changes: str, where: str
) -> None:
    batch = split(columns, rows)
    raw.execute(_update(table, tuple(batch.varying), changes, where), _bound(batch))


@lru_cache(256)
def _translate(sql: str) -> str:
    sql = re.sub(r"IN (:\w+)", r"IN (SELECT value FROM json_each(\1))", sql)
    return re.sub(r"FOR (UPDATE|SHARE)( OF \w+)?( SKIP LOCKED)?", "", sql)


@lru_cache(256)
def _insert(table: str, names: Names, varying: Names, tail: str) -> str:
    values = _from_rows(", ".join(f":{name}" for name in names), varying)
    # Without a WHERE, the parser would take the ON of ON CONFLICT for that of a join.
    source = "FROM json_each(:rows) AS batch WHERE true" if varying else ""
    return f"INSERT INTO {table} ({', '.join(names)}) SELECT {values} {source} {tail}"


@lru_cache(256)
def _update(table: str, varying: Names, changes: str, where: str) -> str:
    source = "FROM (SELECT value AS batch_row FROM json_each(:rows))" if varying else ""
    return _from_rows(f"UPDATE {table} SET {changes} {source} WHERE {where}", varying, "batch_row")


def _from_rows(sql: str, varying: Names, row: str = "batch.value") -> str:
    places = {name: f"json_extract({row}, '$[{place}]')" if varying[1:] else row for place, name in enumerate(varying)}
    return re.sub(r":(\w+)", lambda found: places.get(found[1], found[0]), sql)


def _bound(batch: Batch) -> dict[str, Any]:
    columns = list(batch.varying.values())
    return {**batch.alike, "rows": encode(columns[0] if len(columns) == 1 else list(zip(*columns, strict=True)))}
