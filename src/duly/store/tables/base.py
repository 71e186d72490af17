"""Declares a table from its record type: each field is a column, and `| None` makes it nullable.

A plain `int` is 64 bits. Instants and durations are whole microseconds: exact, and the same on both databases.
"""

import json
from collections.abc import Callable, Iterable
from types import NoneType
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin

import sqlalchemy as sa

T = TypeVar("T")

metadata = sa.MetaData()

_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False)


def to_json(value: Any) -> str | None:
    return None if value is None else _ENCODER.encode(value)


def from_json(text: str | None) -> Any:
    return None if text is None else json.loads(text)


class Encoded(sa.TypeDecorator[Any]):
    """A value that is stored as text."""

    impl = sa.Text
    cache_ok = True

    def __init__(self, encode: Callable[[Any], str | None], decode: Callable[[Any], Any]) -> None:
        super().__init__()
        self.encode, self.decode = encode, decode

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return self.encode(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return self.decode(value)


class Stored(NamedTuple):
    """How a field is stored, where its Python type does not say."""

    type: sa.types.TypeEngine[Any]
    default: str | None = None
    nullable: bool = False


# Names sort by code point on both databases, whatever the server's locale.
KEY = Stored(sa.Text().with_variant(sa.Text(collation="C"), "postgresql"))
Key = Annotated[str, KEY]
# SQLite makes only a column of type INTEGER the row's own id.
Serial = Annotated[int, Stored(sa.BigInteger().with_variant(sa.Integer(), "sqlite"))]
Int32 = Annotated[int, Stored(sa.Integer())]
Count = Annotated[int, Stored(sa.BigInteger(), "0")]
Flag = Annotated[bool, Stored(sa.Boolean(), "false")]
Json = Annotated[T, Stored(Encoded(to_json, from_json))]

_PLAIN = {
    str: Stored(sa.Text()),
    int: Stored(sa.BigInteger()),
    bool: Stored(sa.Boolean()),
    float: Stored(sa.Double()),
}


def table(name: str, record: type, *parts: sa.schema.SchemaItem, key: str = "id", **options: Any) -> sa.Table:
    """Declare a table. The prefix `duly_` lets the store share an application's database."""
    columns = [_column(field, hint, field in key.split()) for field, hint in record.__annotations__.items()]
    return sa.Table(f"duly_{name}", metadata, *columns, *parts, **options)


def _column(name: str, hint: Any, is_key: bool) -> sa.Column[Any]:
    optional = NoneType in get_args(hint)
    hint = get_args(hint)[0] if optional else hint
    stored: Stored = hint.__metadata__[0] if get_origin(hint) is Annotated else _PLAIN[hint]
    return sa.Column(
        name,
        stored.type,
        primary_key=is_key,
        autoincrement="auto" if hint is Serial else False,
        nullable=optional or stored.nullable,
        server_default=sa.text(stored.default) if stored.default else None,
    )


def index(name: str, *columns: Any, where: str | None = None, unique: bool = False) -> sa.Index:
    """Declare an index. SQLite uses a partial one only for a query that repeats `where`, with no bound value."""
    condition = sa.text(where) if where else None
    return sa.Index(f"duly_{name}", *columns, unique=unique, sqlite_where=condition, postgresql_where=condition)


def one_of(words: Iterable[str]) -> str:
    """Write fixed words as a SQL `IN` list."""
    return "IN ('" + "', '".join(words) + "')"
