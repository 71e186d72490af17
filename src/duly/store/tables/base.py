"""What all tables share. Every name begins with `duly_`, so that the store can live in an application's database."""

import json
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()

# Instants and durations are whole microseconds: exact, and the same on both databases.
Instant = sa.BigInteger
# SQLite makes only a column of type INTEGER the row's own id.
Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# Names sort by code point on both databases, whatever the server's locale.
Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False)


def to_json(value: Any) -> str | None:
    return None if value is None else _ENCODER.encode(value)


def from_json(text: str | None) -> Any:
    return None if text is None else json.loads(text)


class Json(sa.TypeDecorator[Any]):
    """JSON kept as text, so that plain SQL reads the same thing from both databases."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return to_json(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return from_json(value)


def table(name: str, *parts: sa.schema.SchemaItem, **options: Any) -> sa.Table:
    return sa.Table(f"duly_{name}", metadata, *parts, **options)


def required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def optional(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind)


def counter(name: str, start: int = 0) -> sa.Column[Any]:
    return required(name, sa.BigInteger, server_default=sa.text(str(start)))


def key(name: str, kind: Any = Key) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def serial() -> sa.Column[Any]:
    return sa.Column("id", Id, primary_key=True)


def index(name: str, *columns: Any, where: str | None = None, unique: bool = False) -> sa.Index:
    """SQLite uses a partial index only for a query that repeats the words of `where`, with no bound value."""
    condition = sa.text(where) if where else None
    return sa.Index(f"duly_{name}", *columns, unique=unique, sqlite_where=condition, postgresql_where=condition)
