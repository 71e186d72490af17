"""Opening a store, and its transactions."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import sqlalchemy as sa

from duly.errors import BadValue, NotFound
from duly.model.node_store import NodeStore, without_password
from duly.store import migrate
from duly.store.dialects.base import CommitInDoubt, Contention, Dialect, Listener, Topic
from duly.store.transaction import Tx
from duly.timing.instants import Micros

log = logging.getLogger(__name__)

Wakers = Mapping[Topic, Callable[[], None]]
IN_MEMORY = "sqlite://"


class Store:
    """A database that holds Duly's tables. Safe in any thread, and across a fork.

    It connects and migrates on first use, but only a write or `open` creates it.
    `clock` replaces the database's time, for tests and the forecast.
    `longest_idle` is how many seconds PostgreSQL lets a writing transaction stand still; keep it below the lease.
    """

    def __init__(
        self,
        url: str,
        *,
        schema: str | None = None,
        longest_idle: float = 10,
        clock: Callable[[], Micros] | None = None,
    ) -> None:
        self.url = url
        self.dialect = _dialect_for(url, schema, longest_idle)
        self.clock = clock
        self.advice = ""
        """Added to the message when the database cannot be reached."""
        self.may_create = True
        """If False, a missing store stays missing: a write, like a read, finds it empty, and is not kept."""
        self.replaces: str | None = None
        """Passed to jobs: see NodeStore."""
        self._schema = schema
        self._empty: Store | None = None
        self._cache: dict[str, Any] = {}
        self._pid = os.getpid()
        self._opened = False
        self._opening = threading.Lock()
        self._wakers: list[Wakers] = []

    @property
    def for_jobs(self) -> NodeStore:
        """This store as it is passed to its node's jobs. They run in other folders, so a path is absolute."""
        url = f"sqlite:///{self.dialect.path}" if self.dialect.path else self.url
        return NodeStore.of(IN_MEMORY if self.dialect.in_memory else url, self._schema, self.replaces)

    @property
    def place(self) -> str:
        """Where the store is, for messages."""
        return str(self.dialect.path or without_password(self.url)) + f" (schema {self._schema})" * bool(self._schema)

    @property
    def was_read_as_empty(self) -> bool:
        """Whether it has been read although it does not exist."""
        return self._empty is not None and not self._opened

    def exists(self) -> bool:
        """Return whether the database holds Duly's tables. It creates nothing."""
        if self._opened or self.dialect.in_memory:
            return True
        self._leave_parent()
        if self.dialect.is_missing():
            return False
        with self._transaction(write=False) as tx:
            return self.dialect.has_table(tx.raw, migrate.VERSION_TABLE)

    def require(self) -> None:
        """Raise NotFound unless the store exists, for a copy that would otherwise succeed with nothing in it."""
        if not self.exists():
            raise NotFound(f"There is no store at {self.place}. Check --db or DULY_DATABASE_URL.")

    def read(self) -> AbstractContextManager[Tx]:
        """Open a read transaction: one consistent view, which blocks nobody. A missing store reads as empty."""
        if not self.exists():
            return self._stand_in().read()
        self.open()
        return self._transaction(write=False)

    def write(self, *, vital: bool = False, lock_timeout: float = 10) -> AbstractContextManager[Tx]:
        """Open a transaction that commits at the end of the block, or changes nothing. Never nest two.

        Only after CommitInDoubt is it unknown which. `vital` is for the heartbeat: it has a connection to itself.
        It raises LockTimeout once it has waited `lock_timeout` seconds for a row that another transaction holds.
        """
        if not self.may_create and not self.exists():
            return self._stand_in().write()
        self.open()
        return self._transaction(write=True, vital=vital, lock_timeout=lock_timeout)

    def join(self, connection: object) -> AbstractContextManager[Tx]:
        """Write within the transaction of an application's connection, which the application then commits."""
        from duly.store.borrowed.transaction import join

        return join(self, connection, self._cache)

    def is_current(self) -> bool:
        """Return whether the store can be used without creating or upgrading it."""
        if self._opened or not self.exists():
            return self._opened
        with self._transaction(write=False) as tx:
            return migrate.is_current(tx) and self.dialect.is_prepared(tx.raw)

    def _stand_in(self) -> "Store":
        self._empty = self._empty or Store(IN_MEMORY, clock=self.clock)
        return self._empty

    def _leave_parent(self) -> None:
        if self._pid != os.getpid():  # a forked child must not speak on its parent's connections
            self._pid, self._opening, self._wakers = os.getpid(), threading.Lock(), []
            self.dialect.drop_connections(inherited=True)

    def open(self) -> None:
        self._leave_parent()
        if self._opened:
            return
        with self._opening:
            if not self._opened:
                self._migrate()
                self._opened = True

    def _migrate(self) -> None:
        if self.dialect.in_memory:
            with self._transaction(write=True) as tx:
                migrate.create_schema(tx)
            return
        with self._transaction(write=False) as tx:
            is_current = migrate.is_current(tx)
            if is_current and self.dialect.is_prepared(tx.raw):
                return
        with self._translating_errors():
            self.dialect.prepare()
        if not is_current and (done := migrate.upgrade(lambda: self._transaction(write=True))):
            log.info("%s the store at %s.", done, self.place)

    def close(self) -> None:
        """Drop the connections. The store may be used again, and one in memory keeps its contents."""
        if not self.dialect.in_memory:
            self.dialect.drop_connections(inherited=self._pid != os.getpid())

    @contextmanager
    def listening(self, wakers: Wakers) -> Iterator[None]:
        """Call each waker, which must not block, when a commit anywhere signals its topic."""
        with self._translating_errors():
            listener: Listener | None = self.dialect.listen(wakers)
        if listener is None:  # a store in memory has no other process to hear from
            self._wakers.append(wakers)
        try:
            yield
        finally:
            listener.close() if listener else self._wakers.remove(wakers)

    @contextmanager
    def _transaction(self, write: bool, vital: bool = False, lock_timeout: float = 0) -> Iterator[Tx]:
        with ExitStack() as stack:
            with self._translating_errors():
                stack.enter_context(self.dialect.writer_lock(write))
                connection, now = self._begin(write, vital, lock_timeout)
            stack.callback(self._release, connection)
            tx = Tx(self.dialect, connection, self.clock() if self.clock else now, self._cache)
            with self._translating_errors(connection):
                yield tx
                for write_last in tx.before_commit:
                    write_last(tx)
                self.dialect.commit(tx.raw, tx.topics)
        for wakers in self._wakers:
            for topic in tx.topics & wakers.keys():
                wakers[topic]()

    def _begin(
        self, write: bool, vital: bool, lock_timeout: float, *, again: bool = True
    ) -> tuple[sa.Connection, Micros]:
        connection = self.dialect.connect(vital)
        try:
            return connection, self.dialect.begin(connection.connection.driver_connection, write, lock_timeout)
        except self.dialect.driver_error:
            self._discard(connection)
            connection.close()
            if not again:
                raise
        except BaseException:
            self._release(connection)
            raise
        return self._begin(write, vital, lock_timeout, again=False)

    def _release(self, connection: sa.Connection) -> None:
        """Rolls back what was not committed. If that fails, so does the connection, which rolls back too."""
        try:
            if not connection.invalidated:
                connection.connection.rollback()
        except self.dialect.driver_error:
            self._discard(connection)
        connection.close()

    def _discard(self, connection: sa.Connection) -> None:
        if not self.dialect.in_memory:
            connection.invalidate()
        self.dialect.distrust_connections()

    @contextmanager
    def _translating_errors(self, connection: sa.Connection | None = None) -> Iterator[None]:
        try:
            yield
        except CommitInDoubt:
            if connection is not None:
                self._discard(connection)
            raise
        except (sa.exc.SQLAlchemyError, self.dialect.driver_error, OSError) as error:
            is_callers = connection is not None and isinstance(error, OSError)
            explained = None if is_callers else self.dialect.unavailable(getattr(error, "orig", None) or error)
            if explained is None:
                raise
            if isinstance(explained, Contention):
                raise explained from error
            if connection is not None:
                self._discard(connection)
            raise type(explained)(f"{explained} {self.advice}") if self.advice else explained from error


def _dialect_for(text: str, schema: str | None, longest_idle: float) -> Dialect:
    examples = "Write sqlite:///path/to/duly.db or postgresql://user@host/database."
    try:
        # SQLAlchemy cannot read all of PostgreSQL's URLs, so it is given only their scheme.
        url = sa.make_url(text[: text.index("://") + 3] if text.startswith("postgres") else text)
    except (sa.exc.ArgumentError, ValueError):
        raise BadValue(f"The store's URL cannot be read. {examples}") from None
    backend = url.get_backend_name()
    if backend == "sqlite":
        from duly.store.dialects.sqlite import Sqlite

        if schema:
            raise BadValue("Only PostgreSQL has schemas. Drop --db-schema, or use a PostgreSQL URL.")
        return Sqlite(url)
    if backend not in ("postgresql", "postgres"):
        raise BadValue(f"Duly cannot keep its store in {backend!r}. {examples}")
    try:
        from duly.store.dialects.postgres import Postgres
    except ModuleNotFoundError as missing:
        raise BadValue(
            f"PostgreSQL needs the package {missing.name}. In a clone of Duly, run: pip install '.[postgres]'"
        ) from None
    return Postgres(text, schema, longest_idle)
