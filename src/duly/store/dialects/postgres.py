"""PostgreSQL. Nothing outlasts a transaction on a pooled connection, so it works through PgBouncer too."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any
from zlib import crc32

import psycopg
import sqlalchemy as sa
from psycopg import errors
from psycopg.sql import Identifier, Literal
from sqlalchemy.dialects import postgresql

from duly.errors import StoreUnavailable
from duly.store.dialects import postgres_sql
from duly.store.dialects.base import Columns, Dialect, Listener, Topic
from duly.store.dialects.postgres_listener import PostgresListener
from duly.store.dialects.postgres_sql import Raw
from duly.timing.instants import Micros

MOST_CONNECTIONS = 5
_CONNECTION_DEFAULTS = {"connect_timeout": "5", "application_name": "duly", "client_encoding": "utf8"}
# The queue swings from empty to many thousand rows between two ANALYZEs, so the planner's guesses are worthless
# there. Every write goes by an index, and these settings leave it no other way.
_BY_INDEX = "".join(f"SET LOCAL enable_{way} = off; " for way in ("seqscan", "bitmapscan", "hashjoin", "mergejoin"))
_PASSING = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    errors.IdleInTransactionSessionTimeout,
    errors.ReadOnlySqlTransaction,
    errors.InsufficientPrivilege,
    sa.exc.TimeoutError,
)


class Postgres(Dialect):
    name = "postgresql"
    driver_error = psycopg.Error

    def __init__(self, url: sa.URL, schema: str | None, longest_idle: float) -> None:
        self._shown = url.set(drivername="postgresql", query={}).render_as_string(hide_password=True)
        self._schema = schema
        self._channel = f"duly_{crc32((schema or '').encode()):x}"
        self._settings = "SET LOCAL jit = off; "
        if schema:
            self._settings += f"SET LOCAL search_path = {Identifier(schema).as_string()}; "
        # A frozen node must lose its row locks before its lease runs out, or nobody could rescue it.
        self._write_settings = f"SET LOCAL idle_in_transaction_session_timeout = {round(longest_idle * 1000)}; "
        self.engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg", query={**_CONNECTION_DEFAULTS, **url.query}),
            connect_args={"prepare_threshold": None},
            isolation_level="AUTOCOMMIT",  # we send BEGIN ourselves, in one trip with the settings and the time
            pool_size=MOST_CONNECTIONS,
            max_overflow=0,
            pool_use_lifo=True,
            use_native_hstore=False,
        )

    def turn(self, write: bool) -> AbstractContextManager[Any]:
        return nullcontext()

    def begin(self, raw: Raw, write: bool) -> Micros:
        opening = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; "
        if write:
            opening = f"BEGIN ISOLATION LEVEL READ COMMITTED; {self._write_settings}{_BY_INDEX}"
        cursor = raw.execute(f"{opening}{self._settings}SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint")
        now: Micros = cursor.set_result(-1).fetchall()[0][0]
        return now

    def commit(self, raw: Raw, topics: Collection[Topic]) -> None:
        notices = "".join(f"NOTIFY {self._channel}, {Literal(topic).as_string()}; " for topic in topics)
        raw.execute(f"{notices}COMMIT")

    def listen(self, wakers: Mapping[Topic, Callable[[], None]]) -> Listener:
        arguments, options = self.engine.dialect.create_connect_args(self.engine.url)
        return PostgresListener(lambda: psycopg.connect(*arguments, **options, autocommit=True), self._channel, wakers)

    def lock(self, raw: Raw, name: str) -> None:
        raw.execute("SELECT pg_advisory_xact_lock(%s)", (crc32(self._channel.encode()) << 31 ^ crc32(name.encode()),))

    def prepare(self) -> None:
        if self._schema:
            with self.engine.connect() as connection:
                raw: Any = connection.connection.driver_connection
                with raw.transaction():
                    self.lock(raw, "schema")
                    if not raw.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", (self._schema,)).rowcount:
                        raw.execute(f"CREATE SCHEMA {Identifier(self._schema).as_string()}")

    def has_table(self, raw: Raw, name: str) -> bool:
        return bool(raw.execute("SELECT to_regclass(%s)", (name,)).fetchall()[0][0])

    def unavailable(self, error: BaseException) -> StoreUnavailable | None:
        if not isinstance(error, _PASSING):
            return None
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        if isinstance(error, errors.DeadlockDetected | errors.SerializationFailure):
            return StoreUnavailable(f"The change met another one and was taken back: {cause}. Try again.")
        return StoreUnavailable(f"The store {self._shown} cannot be used: {cause}. Check the server and the URL.")

    def insert(self, table: sa.Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def among(self, column: sa.ColumnElement[Any], values: Collection[Any]) -> sa.ColumnElement[bool]:
        kind = sa.BigInteger if isinstance(column.type, sa.Integer) else sa.Text
        return column == sa.any_(sa.literal(list(values), postgresql.ARRAY(kind)))

    def query(self, raw: Raw, sql: str, values: Mapping[str, Any]) -> list[tuple[Any, ...]]:
        return postgres_sql.query(raw, sql, values)

    def insert_many(self, raw: Raw, table: str, columns: Columns, rows: Sequence[Sequence[Any]], tail: str) -> None:
        postgres_sql.insert_many(raw, table, columns, rows, tail)

    def update_many(
        self, raw: Raw, table: str, columns: Columns, rows: Sequence[Sequence[Any]], changes: str, where: str
    ) -> None:
        postgres_sql.update_many(raw, table, columns, rows, changes, where)
