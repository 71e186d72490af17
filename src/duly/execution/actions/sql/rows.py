"""Turns a statement's rows into JSON. A value that JSON or Python has no exact form for becomes text."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from decimal import Decimal
from functools import cache
from typing import Any

import sqlalchemy as sa

from duly.execution.actions.sql.tokens import MYSQL
from duly.execution.actions.templating import as_json

_MAX_DIGITS = 4000  # Python refuses to write a much longer integer
_MICROSECOND = timedelta(microseconds=1)


def as_mapping(names: Sequence[str], row: Sequence[Any], dialect: str) -> dict[str, Any]:
    """Return a row by column. A name that comes twice is numbered: `id`, `id_2`."""
    result: dict[str, Any] = {}
    for name, value in zip(names, row, strict=True):
        key, number = name, 1
        while key in result or (number > 1 and key in names):
            number += 1
            key = f"{name}_{number}"
        result[key] = exact(value, dialect)
    return result


def exact(value: Any, dialect: str) -> Any:
    match value:
        case dict():
            return {str(key): exact(inner, dialect) for key, inner in value.items()}
        case list() | tuple():
            return [exact(inner, dialect) for inner in value]
        case Decimal() if value.is_finite() and value.adjusted() > _MAX_DIGITS:
            return str(value)
        case timedelta():  # MySQL's drivers give it for a TIME
            return _time_of_day(value) if dialect in MYSQL else value.total_seconds()
    return as_json(value)


def _time_of_day(value: timedelta) -> str:
    seconds, micros = divmod(abs(value) // _MICROSECOND, 1_000_000)
    text = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}" + (f".{micros:06}" if micros else "")
    return f"-{text}" if value < timedelta() else text


@contextmanager
def exact_values(connection: sa.Connection) -> Iterator[None]:
    """Within the block, PostgreSQL's driver gives text for the values that it would round or refuse."""
    if connection.dialect.driver != "psycopg":
        yield
        return

    def prepare(_connection: object, cursor: Any, *_: object) -> None:
        for name, loader in _loaders().items():
            cursor.adapters.register_loader(name, loader)

    # For each cursor, since an atomic run shares the connection with other actions.
    sa.event.listen(connection, "before_cursor_execute", prepare)
    try:
        yield
    finally:
        sa.event.remove(connection, "before_cursor_execute", prepare)


@cache
def _loaders() -> dict[str, Any]:
    import psycopg
    from psycopg.adapt import Loader

    class TimeLoader(Loader):
        def __init__(self, oid: int, context: Any = None) -> None:
            super().__init__(oid, context)
            usual: Any = psycopg.adapters.get_loader(oid, psycopg.pq.Format.TEXT)
            self._usual = usual(oid, context)

        def load(self, data: Any) -> Any:
            text = bytes(data).decode()
            try:
                value = self._usual.load(data)
            except (psycopg.DataError, NotImplementedError):  # infinity, BC, 24:00, or a style that the script has set
                return text
            if isinstance(value, timedelta):
                is_exact = Decimal(repr(value.total_seconds())).scaleb(6) == value // _MICROSECOND
                return value if is_exact and "mon" not in text and "year" not in text else text
            return value

    class JsonLoader(Loader):
        def load(self, data: Any) -> Any:
            return json.loads(bytes(data), parse_float=Decimal, parse_int=Decimal)

    times = ("date", "time", "timetz", "timestamp", "timestamptz", "interval")
    return dict.fromkeys(times, TimeLoader) | dict.fromkeys(("json", "jsonb"), JsonLoader)
