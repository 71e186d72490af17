"""SQLite: one writer at a time, in WAL mode, with every commit on the disk."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from duly.errors import Refused, StoreUnavailable
from duly.store.batches import BatchStatement, encode
from duly.store.dialects.base import Dialect, Listener, Topic
from duly.store.dialects.sqlite_compiler import PlannedCompiler
from duly.store.dialects.sqlite_ipc import LocalSignals
from duly.timing.instants import Micros

# Our own writers queue on a file lock, so this wait is only for other programs that write to the file.
BUSY_SECONDS = 60
OLDEST_VERSION = (3, 38)  # RETURNING came with 3.35, and JSON is built in since this
_ADVICE = {
    sqlite3.SQLITE_BUSY: (
        "another program holds it locked, or a transaction that this one has open. "
        "Close that program, or pass the transaction as `connection`"
    ),
    sqlite3.SQLITE_FULL: "the disk is full. Free some space",
    sqlite3.SQLITE_IOERR: "the disk cannot be read or written. Check its free space and its health",
    sqlite3.SQLITE_READONLY: "it is read-only. Let this user write to it, its -wal and -shm files and its folder",
    sqlite3.SQLITE_PROTOCOL: "its locks do not work. Keep it on a local disk",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened. Check that it is there, and that this user may write to its folder",
    sqlite3.SQLITE_CORRUPT: "the file is damaged. Restore a backup, or try sqlite3's .recover on a copy",
    sqlite3.SQLITE_NOTADB: "the file is damaged or is not a SQLite database. Check --db, or restore a backup",
}


class Sqlite(Dialect):
    name = "sqlite"
    has_one_writer = True
    driver_error = sqlite3.Error
    insert = staticmethod(sqlite.insert)

    def __init__(self, url: sa.URL) -> None:
        if sqlite3.sqlite_version_info < OLDEST_VERSION:
            raise Refused(
                f"This Python has SQLite {sqlite3.sqlite_version}, and Duly needs 3.38 or later. "
                "Use a newer Python, or keep the store in PostgreSQL."
            )
        self._has_existed = False
        self.in_memory = url.database in (None, "", ":memory:")
        self.path = None if self.in_memory else Path(url.database or "").expanduser().resolve()
        self._signals = LocalSignals(self.path) if self.path else None
        self._only_connection = threading.RLock()
        pool: dict[str, Any] = {"poolclass": sa.StaticPool}
        if self.path:
            pool = {"poolclass": sa.QueuePool, "pool_size": 4, "max_overflow": -1, "pool_use_lifo": True}
        self.engine = sa.create_engine("sqlite://", creator=self._connect, enable_from_linting=False, **pool)
        self.engine.dialect.statement_compiler = PlannedCompiler

    def is_missing(self) -> bool:
        try:
            if self.path and not self._has_existed:
                self.path.stat()
        except OSError as error:  # any other error is for the connection to report
            return isinstance(error, FileNotFoundError)
        return False

    def _connect(self) -> sqlite3.Connection:
        # A file that vanishes under a node is being restored or has lost its disk. An empty one is not a stand-in.
        if not self._has_existed:
            self._create_file()
        name = f"{self.path.as_uri()}?mode=rw" if self.path else ":memory:"
        raw = sqlite3.connect(name, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
        self._has_existed = True
        raw.execute("PRAGMA synchronous=FULL")
        raw.execute("PRAGMA fullfsync=ON")  # on macOS a plain fsync stops at the drive's cache
        raw.execute("PRAGMA temp_store=MEMORY")  # or each batch's statement journal spills into a file
        raw.execute("PRAGMA journal_size_limit=67108864")
        raw.create_function("lower", 1, _lower, deterministic=True)  # SQLite's own knows only ASCII
        return raw

    def _create_file(self) -> None:
        # Never open an existing file here: closing it would drop SQLite's POSIX locks for the whole process.
        if self.path and not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self._only_connection:
                if not self.path.exists():
                    os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))

    def distrust_connections(self) -> None:
        if not self.in_memory:
            self.drop_connections()

    def writer_lock(self, write: bool) -> AbstractContextManager[Any]:
        if self._signals is None:
            return self._only_connection
        return self._signals.writer_lock() if write else nullcontext()

    def begin(self, raw: sqlite3.Connection, write: bool, lock_timeout: float = 0) -> Micros:
        if not (write and self._signals):
            raw.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        elif not _begin_at_once(raw):
            with self._signals.blocked_by_other_program():
                raw.execute("BEGIN IMMEDIATE")
        return time.time_ns() // 1000

    def commit(self, raw: sqlite3.Connection, topics: Collection[Topic]) -> None:
        raw.commit()
        self.notify(raw, topics)

    def notify(self, raw: sqlite3.Connection, topics: Collection[Topic]) -> None:
        if topics and self._signals:
            self._signals.send(topics)

    def listen(self, wakers: Mapping[Topic, Callable[[], None]]) -> Listener | None:
        return self._signals.listen(wakers) if self._signals else None

    def lock(self, raw: sqlite3.Connection, name: str) -> None:
        """BEGIN IMMEDIATE has already kept every other writer out."""

    def prepare(self) -> None:
        with self.writer_lock(write=True), self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")

    def is_prepared(self, raw: sqlite3.Connection) -> bool:
        """A copy made by VACUUM INTO or .dump has left WAL mode, and its readers would keep writers out."""
        return bool(raw.execute("PRAGMA journal_mode").fetchone() == ("wal",))

    def has_table(self, raw: sqlite3.Connection, name: str) -> bool:
        return raw.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone() is not None

    def unavailable(self, error: BaseException) -> StoreUnavailable | None:
        if isinstance(error, OSError):
            return StoreUnavailable(f"The store {self.path} cannot be used: {error}. Check its folder and its disk.")
        advice = _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
        return StoreUnavailable(f"The store {self.path} cannot be used: {advice}.") if advice else None

    def among(self, column: sa.ColumnElement[Any], values: Collection[Any]) -> sa.ColumnElement[bool]:
        return column.in_(sa.select(sa.column("value")).select_from(sa.func.json_each(encode(list(values)))))

    def query(self, raw: sqlite3.Connection, sql: str, params: Mapping[str, Any] | None) -> list[tuple[Any, ...]]:
        return raw.execute(sql, params or ()).fetchall()

    def bind_batch(self, statement: BatchStatement, varying: Mapping[str, Sequence[Any]]) -> tuple[str, dict[str, str]]:
        # The rows travel as JSON: `executemany` would cost a statement, and a turn of the GIL, for each.
        columns = list(varying.values())
        rows = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
        return _batch_sql(statement, tuple(varying)), {"rows": encode(rows)}


def _begin_at_once(raw: sqlite3.Connection) -> bool:
    """Begin writing without a wait. False if the file is locked, which in our turn means by another program."""
    raw.execute("PRAGMA busy_timeout=0")
    try:
        raw.execute("BEGIN IMMEDIATE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            raise
        return False
    finally:
        raw.execute(f"PRAGMA busy_timeout={int(BUSY_SECONDS * 1000)}")
    return True


@lru_cache(256)
def _batch_sql(statement: BatchStatement, varying: tuple[str, ...]) -> str:
    values = {name: f":{name}" for name in statement.columns}
    values |= {
        name: f"json_extract(item, '$[{at}]')" if len(varying) > 1 else "item" for at, name in enumerate(varying)
    }
    return statement.template.format("FROM (SELECT value AS item FROM json_each(:rows))" if varying else "", **values)


def _lower(text: str | None) -> str | None:
    return text and text.lower()
