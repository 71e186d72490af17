"""A transaction of the store that is part of an application's, and commits or rolls back with it.

It changes no setting for longer than it lasts. Only code that locks no shared row may use it.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import sqlalchemy as sa

from duly.errors import BadValue, Refused
from duly.store.borrowed.connections import Borrowed, borrow
from duly.store.dialects.base import Dialect
from duly.store.transaction import Tx
from duly.timing.instants import Micros

# A restored copy has the same names and ids, but not the same server.
_LOCATE = """
    SELECT extract(epoch FROM pg_postmaster_start_time())::text || ' ' || current_database(),
        (SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = to_regclass('duly_runs')),
        current_setting('search_path'), (extract(epoch FROM clock_timestamp()) * 1e6)::bigint
"""
_SET_PATH = "SELECT set_config('search_path', %(path)s, true)"


class HomeStore(Protocol):
    """What this needs of the Store."""

    dialect: Dialect
    clock: Callable[[], Micros] | None

    @property
    def place(self) -> str: ...
    def is_current(self) -> bool: ...
    def open(self) -> None: ...
    def read(self) -> AbstractContextManager[Tx]: ...


class _Location(NamedTuple):
    database: str
    schema: str | None
    search_path: str
    now: Micros


class BorrowedTx(Tx):
    def execute(
        self, statement: sa.Executable, rows: Sequence[Mapping[str, Any]] | None = None
    ) -> sa.CursorResult[*tuple[Any, ...]]:
        """Ignore the application's `schema_translate_map`, which is for its own tables."""
        return self.connection.execute(statement, rows, execution_options={"schema_translate_map": None})

    def allow_time_for(self, rows: int) -> None:
        """Leave the idle timeout alone, as that is the application's."""


@contextmanager
def join(store: HomeStore, given: object, cache: dict[str, Any]) -> Iterator[Tx]:
    """Write on the application's connection. Where that has no transaction, the block commits by itself."""
    with borrow(given, store.dialect.engine) as borrowed:
        if borrowed.kind != store.dialect.name or store.dialect.in_memory:
            raise _elsewhere(store)
        enter = _on_sqlite if borrowed.kind == "sqlite" else _on_postgres
        tx = BorrowedTx(store.dialect, borrowed.connection, 0, cache)
        tx.raw = borrowed
        with enter(store, borrowed, tx):
            tx.now = store.clock() if store.clock else tx.now
            yield tx
            for write_last in tx.before_commit:
                write_last(tx)
            # PostgreSQL delivers this on the commit. On SQLite, whoever wakes waits for the file until then.
            store.dialect.notify(borrowed, tx.topics)


@contextmanager
def _on_postgres(store: HomeStore, borrowed: Borrowed, tx: Tx) -> Iterator[None]:
    store.open()
    with _own_transaction(borrowed, "BEGIN" if borrowed.is_autocommit else None):
        found = _Location(*tx.query(_LOCATE)[0])
        home: _Location | None = tx.cache.get("location")
        if home is None or home.database != found.database:  # the server may have restarted
            with store.read() as own:
                home = tx.cache["location"] = _Location(*own.query(_LOCATE)[0])
        if home.database != found.database:
            raise _elsewhere(store)
        tx.now = found.now
        if found.schema == home.schema:
            yield
            return
        borrowed.execute(_SET_PATH, {"path": home.schema})
        try:
            yield
        except BaseException:
            with suppress(Exception):  # a failed transaction takes the setting with it
                borrowed.execute(_SET_PATH, {"path": found.search_path})
            raise
        borrowed.execute(_SET_PATH, {"path": found.search_path})


@contextmanager
def _on_sqlite(store: HomeStore, borrowed: Borrowed, tx: Tx) -> Iterator[None]:
    file = next(file for _, name, file in tx.query("PRAGMA database_list") if name == "main")
    if not file or Path(file).resolve() != store.dialect.path:
        raise _elsewhere(store)
    if borrowed.holds_sqlite_transaction and not store.is_current():
        raise Refused(
            f"The store {store.place} has to be set up, which this open transaction would block. "
            "Call scheduler.start() or scheduler.apply_declared() when the program starts."
        )
    store.open()
    with _own_transaction(borrowed, "BEGIN IMMEDIATE" if borrowed.is_autocommit else None):
        # A write, so that it waits for other writers. After a read, SQLite would fail at once instead.
        tx.query("UPDATE duly_meta SET value = value WHERE false")
        tx.now = time.time_ns() // 1000
        yield


@contextmanager
def _own_transaction(borrowed: Borrowed, begin: str | None) -> Iterator[None]:
    if begin is None:
        yield
        return
    borrowed.execute(begin)
    try:
        yield
    except BaseException:
        with suppress(Exception):
            borrowed.execute("ROLLBACK")
        raise
    borrowed.execute("COMMIT")


def _elsewhere(store: HomeStore) -> BadValue:
    return BadValue(
        f"`connection` leads to another database than the store, {store.place}, so they cannot share a transaction. "
        "Keep the store in the application's database, or leave `connection` out and queue the run after the commit."
    )
