"""Streaming every table from SQLite to PostgreSQL, with the drivers' own means."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import blake2b
from typing import Any

import sqlalchemy as sa

from duly.errors import Refused
from duly.store.database import Store
from duly.store.tables import whole_schema
from duly.store.transaction import Tx


class Checksum:
    """A checksum of rows in any order, since the two databases may sort them differently."""

    def __init__(self) -> None:
        self.rows = 0
        self.total = 0

    def add(self, row: Iterable[Any]) -> None:
        text = ascii([int(value) if type(value) is bool else value for value in row])
        self.rows += 1
        self.total += int.from_bytes(blake2b(text.encode(), digest_size=16).digest())


@contextmanager
def snapshot(store: Store) -> Iterator[Tx]:
    """Open a read transaction that, unlike `Store.read`, neither creates nor migrates anything."""
    try:
        with store.dialect.engine.connect() as connection:
            raw = connection.connection.driver_connection
            yield Tx(store.dialect, connection, store.dialect.begin(raw, False), {})
    except (sqlite3.Error, sa.exc.DBAPIError) as error:
        cause = getattr(error, "orig", error)
        if isinstance(cause, sqlite3.Error) and (explained := store.dialect.unavailable(cause)):
            raise explained from error
        raise


def data_version(source: Tx) -> int:
    """Return a number that changes when another connection commits."""
    version: int = source.query("PRAGMA data_version")[0][0]
    return version


def end_snapshot(source: Tx) -> None:
    source.query("ROLLBACK")


def lock_if_empty(target: Tx) -> str | None:
    """Keep everyone else out until the commit. Returns a table that holds data, if one does."""
    target.query(f"LOCK TABLE {', '.join(whole_schema().tables)} IN EXCLUSIVE MODE")
    return next((name for name in whole_schema().tables if target.query(f"SELECT 1 FROM {name} LIMIT 1")), None)


def copy_table(source: Tx, target: Tx, table: sa.Table) -> int:
    """Copy a table, read it back and compare. Returns how many rows it has."""
    import psycopg

    reader: Any = source.raw
    writer: Any = target.raw
    columns = ", ".join(f'"{column.name}"' for column in table.columns)
    select, sent, stored = f"SELECT {columns} FROM {table.name}", Checksum(), Checksum()
    try:
        with writer.cursor().copy(f"COPY {table.name} ({columns}) FROM STDIN") as stream:
            for row in reader.execute(select):
                sent.add(row)
                stream.write_row(row)
    except (psycopg.DataError, psycopg.IntegrityError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise Refused(f"PostgreSQL refuses a row of {table.name}: {cause}. Nothing was copied.") from None
    with writer.cursor("duly_copy") as cursor:
        cursor.itersize = 2000
        for row in cursor.execute(select):
            stored.add(row)
    if (sent.rows, sent.total) != (stored.rows, stored.total):
        counts = f"{sent.rows:,} rows sent, {stored.rows:,} stored"
        raise Refused(f"{table.name} reads back differently from PostgreSQL ({counts}). Nothing was copied.")
    if (serial := table.autoincrement_column) is not None:
        _continue_sequence(source, target, serial)
    target.query(f"ANALYZE {table.name}")
    return sent.rows


def _continue_sequence(source: Tx, target: Tx, serial: sa.Column[Any]) -> None:
    """SQLite remembers the ids of pruned rows too, and those must not come round again."""
    remembered = sa.text("SELECT seq FROM sqlite_sequence WHERE name = :table").bindparams(table=serial.table.name)
    if highest := max(source.value(sa.select(sa.func.max(serial))) or 0, source.value(remembered) or 0):
        sequence = sa.func.pg_get_serial_sequence(serial.table.name, serial.name)
        target.execute(sa.select(sa.func.setval(sequence, highest)))
