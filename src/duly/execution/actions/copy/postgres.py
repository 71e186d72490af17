"""Reads and writes rows with PostgreSQL's COPY, through psycopg."""

from collections.abc import Generator, Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from duly.execution.actions.copy.tables import Column, Type
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql.connections import driver

_BLOCK = 128 * 1024
_PORTABLE: dict[str, Type] = {
    "boolean": sa.Boolean(),
    "smallint": sa.BigInteger(),
    "integer": sa.BigInteger(),
    "bigint": sa.BigInteger(),
    "real": sa.Double(),
    "double precision": sa.Double(),
    "numeric": sa.Numeric(),
    "bytea": sa.LargeBinary(),
    "date": sa.Date(),
    "timestamp without time zone": sa.DateTime(),
    "timestamp with time zone": sa.DateTime(timezone=True),
}


def has_copy(connection: sa.Connection) -> bool:
    return connection.dialect.driver == "psycopg"


def _rendered(connection: sa.Connection, query: sa.Select[Any]) -> str:
    """Render a query with its values quoted by the driver, as COPY takes no parameters."""
    from psycopg import ClientCursor

    compiled = query.compile(connection)
    return ClientCursor(driver(connection)).mogrify(str(compiled), compiled.construct_params())


def describe(connection: sa.Connection, query: sa.Select[Any]) -> list[Column]:
    cursor = driver(connection).execute(_rendered(connection, query.limit(0)))
    types = [cursor.pgresult.ftype(index) for index in range(len(cursor.description))]
    modifiers = [cursor.pgresult.fmod(index) for index in range(len(types))]
    names = driver(connection).execute(
        "SELECT format_type(type, NULL), format_type(type, modifier)"
        " FROM unnest(%s::oid[], %s::int[]) WITH ORDINALITY AS given(type, modifier, place) ORDER BY place",
        [types, modifiers],
    )
    return [
        Column(column.name, _PORTABLE.get(plain, sa.Text()), native)
        for column, (plain, native) in zip(cursor.description, names, strict=True)
    ]


def knows_type(connection: sa.Connection, native: str) -> bool:
    return connection.scalar(sa.select(sa.func.to_regtype(native))) is not None


def lock(connection: sa.Connection, table: str) -> None:
    """Make copies into one table take turns: two that replaced the same window at once would both insert it."""
    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(f"duly copy {table.lower()}"))))


def read_blocks(connection: sa.Connection, query: sa.Select[Any]) -> Generator[bytes]:
    """Yield blocks of whole rows in COPY's text format, never parsed. Each row is one line."""
    with driver(connection).cursor().copy(f"COPY ({_rendered(connection, query)}) TO STDOUT") as copy:
        block = bytearray()
        for row in copy:
            block += row
            if len(block) >= _BLOCK:
                yield bytes(block)
                block.clear()
        if block:
            yield bytes(block)


def write(connection: sa.Connection, table: sa.TableClause, batches: Iterable[Any]) -> None:
    """Write batches to a table. Each is a block from `read_blocks`, or a list of rows."""
    from psycopg import sql

    name = sql.Identifier(*filter(None, (table.schema, table.name)))
    names = [str(column.name) for column in table.columns]
    statement = sql.SQL("COPY {} ({}) FROM STDIN").format(name, sql.SQL(", ").join(map(sql.Identifier, names)))
    with driver(connection).cursor().copy(statement) as copy:
        for batch in batches:
            if isinstance(batch, bytes):
                copy.write(batch)
            else:
                _write_rows(copy, names, batch)


def _write_rows(copy: Any, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    from psycopg import DataError

    for row in rows:
        try:
            copy.write_row(row)
        except DataError:
            for name, value in zip(names, row, strict=True):
                if isinstance(value, str) and "\0" in value:
                    raise ActionFailed(f"column {name!r} cannot hold a NUL character", "sql") from None
            raise
