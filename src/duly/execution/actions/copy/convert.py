"""Converts the values of one kind of database to fit the columns of another."""

import json
import math
from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from duly.execution.actions.copy.source import Rows
from duly.execution.actions.copy.tables import Column
from duly.execution.actions.copy.timestamps import parse_time
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.templating import as_json, as_text

Convert = Callable[[Any], Any]


def _for_sqlite(value: Any) -> Any:
    if isinstance(value, Decimal):
        value = int(value) if value.is_finite() and value == value.to_integral_value() else float(value)
    if isinstance(value, str | bytes):
        return value
    if isinstance(value, int | float):
        if math.isnan(value) if isinstance(value, float) else not -(2**63) <= value < 2**63:
            raise ValueError("SQLite has no such number")
        return value
    return value.isoformat(" ") if isinstance(value, datetime) else as_text(value)


def _for_sqlite_number(value: Any, whole: bool) -> Any:
    """Convert and check a number: SQLite would store anything in a column of numbers."""
    value = _for_sqlite(value)
    try:
        number = float(value)
    except ValueError:
        raise ValueError("it is not a number") from None
    if whole and not number.is_integer():
        raise ValueError("it is not a whole number")
    return value


def _for_server(value: Any) -> Any:
    return json.dumps(as_json(value)) if isinstance(value, dict | list) else value


def _for_integer(value: Any) -> Any:
    return int(value) if isinstance(value, bool) or (isinstance(value, float) and value.is_integer()) else value


def _for_timestamp(value: Any, zone: ZoneInfo, aware: bool) -> Any:
    """Convert a timestamp: a naive column would drop an offset without converting the time."""
    if (parsed := parse_time(value)) is None:
        return value
    if parsed.tzinfo and not aware:
        return parsed.astimezone(zone).replace(tzinfo=None)
    return parsed


def converter(source: Column, source_dialect: str, target: Column, dialect: str, zone: ZoneInfo) -> Convert | None:
    """Return the function that converts a column's values, or None if they can go as they are."""
    kind = target.type
    if dialect == "sqlite":
        is_same = source_dialect == "sqlite" and type(source.type) is type(kind)
        # SQLite reads any type name that it does not know, such as UUID, as NUMERIC.
        if isinstance(kind, sa.Integer | sa.Float) and not is_same:
            return lambda value: _for_sqlite_number(value, isinstance(kind, sa.Integer))
        return None if source_dialect == "sqlite" else _for_sqlite
    if isinstance(kind, sa.DateTime):
        return lambda value: _for_timestamp(value, zone, kind.timezone)
    if isinstance(kind, sa.Integer):
        return _for_integer
    return None if source_dialect == "sqlite" else _for_server


def converted(rows: Rows, converters: Sequence[tuple[int, str, Convert]]) -> Rows:
    if not converters:
        return rows
    result = [list(row) for row in rows]
    for index, name, convert in converters:
        for row in result:
            try:
                row[index] = None if row[index] is None else convert(row[index])
            except ValueError as error:
                shown = as_text(row[index])[:60]
                raise ActionFailed(f"column {name!r} cannot hold {shown!r}: {error}", "sql") from None
    return result
