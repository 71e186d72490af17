"""PostgreSQL. Nothing outlasts a transaction on a pooled connection, so it works through PgBouncer too."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from typing import Any
from zlib import crc32

import psycopg
import sqlalchemy as sa
from psycopg import errors
from psycopg.pq import TransactionStatus
from psycopg.sql import Identifier
from sqlalchemy.dialects import postgresql

from duly.errors import BadValue, Refused, StoreUnavailable
from duly.model.postgres_url import connection_options, shown_url
from duly.store.batches import BatchStatement, encode
from duly.store.dialects.base import (
    CommitInDoubt,
    Contention,
    Deadlock,
    Dialect,
    Listener,
    LockTimeout,
    OpenTransaction,
    Topic,
)
from duly.store.dialects.postgres_connection import Connector, Stalled, WatchedConnection
from duly.store.dialects.postgres_listener import PostgresListener
from duly.timing.instants import Micros

Raw = psycopg.Connection[tuple[Any, ...]]

MAX_CONNECTIONS = 5
"""In the pool. A node has one more for its heartbeat, one to listen on, and at times one to ask about a late reply."""
_LONGEST_NAME = 63  # PostgreSQL cuts a longer one short without an error
_ONLY_WHEN_ASKED = 2**62  # prepare the hot statements, and no other
_SECONDS_PER_ROW = 0.002
_IDLE_SETTING = "idle_in_transaction_session_timeout"
# A server may be set to confirm commits before they are on the disk. A claim lost in its crash would run twice.
_DURABLY = "CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"
_NOW = "SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint, pg_backend_pid()"
# The server's own idle timeout does not run while a statement is half received or its result half sent.
_END_FROZEN = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND backend_xid IS NOT NULL
        AND application_name = current_setting('application_name') AND state = 'active' AND wait_event_type = 'Client'
        AND state_change < statement_timestamp() - make_interval(secs => %s)
"""
# A row lock shows only as a lock on its table. The server hides when another user's transaction began.
_LONG_TRANSACTIONS = """
    SELECT pid, usename, application_name, host(client_addr), extract(epoch FROM clock_timestamp() - xact_start)::float8
    FROM pg_stat_activity
    WHERE pid <> pg_backend_pid() AND usename IS NOT NULL AND datname = current_database()
        AND CASE WHEN application_name = current_setting('application_name')
            THEN xact_start < clock_timestamp() - make_interval(secs => %(own)s)
            ELSE coalesce(xact_start < clock_timestamp() - make_interval(secs => %(others)s), true) END
        AND pid IN (
            SELECT pid FROM pg_locks JOIN pg_class ON pg_class.oid = relation
            WHERE granted AND mode <> 'AccessShareLock' AND starts_with(relname, 'duly_')
                AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'duly_runs'::regclass)
        )
    ORDER BY xact_start
"""
# A row's `xmax` is the transaction that has locked or changed it. One that began a savepoint for that is not found.
_RUN_HOLDER = """
    SELECT pid FROM duly_runs JOIN pg_stat_activity ON backend_xid = duly_runs.xmax
    WHERE id = %(id)s AND application_name <> current_setting('application_name')
"""
# The queue swings from empty to many thousand rows between two ANALYZEs, so the planner's guesses are worthless
# there. Every write uses an index, and these settings leave it no other way.
_PLAN_TYPES = ("seqscan", "bitmapscan", "hashjoin", "mergejoin", "sort")
_BY_INDEX = "".join(f"SET LOCAL enable_{plan} = off; " for plan in _PLAN_TYPES)
_BY_INDEX += "SET LOCAL plan_cache_mode = force_generic_plan; "
_TYPE_NAMES = ((sa.Boolean, "boolean"), (sa.Integer, "bigint"), (sa.Float, "float8"))
_TRANSIENT = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    errors.IdleInTransactionSessionTimeout,
    errors.ReadOnlySqlTransaction,
    errors.InsufficientPrivilege,
    errors.DataCorrupted,
    errors.IndexCorrupted,
    sa.exc.TimeoutError,
)


def _cause(error: BaseException) -> str:
    first, *others = str(error).strip().split("\n")
    each_host = [line.removeprefix("- ") for line in others if line.startswith("- host")]  # as psycopg lists them
    return "; ".join(each_host or [first]).rstrip(".")


class Postgres(Dialect):
    name = "postgresql"
    driver_error = psycopg.Error
    insert = staticmethod(postgresql.insert)

    def __init__(self, url: str, schema: str | None, longest_idle: float) -> None:
        if schema and len(schema.encode()) > _LONGEST_NAME:
            raise BadValue(f"The schema's name {schema!r} is longer than {_LONGEST_NAME} bytes. Choose a shorter one.")
        try:
            connection_options(url)
        except BadValue as error:
            raise BadValue(f"The store's URL cannot be used: {error}") from None
        self._shown = shown_url(url)
        self._schema = schema
        self._channel = f"duly_{crc32((schema or '').encode()):x}"
        self._settings = "SET LOCAL jit = off; "
        if schema:
            self._settings += f"SET LOCAL search_path = {Identifier(schema).as_string()}; "
        # A frozen node must lose its row locks before its lease runs out, or nobody could rescue it.
        self._longest_idle = longest_idle
        self._write_settings = f"SET LOCAL {_IDLE_SETTING} = {round(longest_idle * 1000)}; {_BY_INDEX}"
        self._generation = 0
        self.engine = self._pool_of(MAX_CONNECTIONS)
        self._vital = self._pool_of(1)
        _, adapters = self.engine.dialect.create_connect_args(self.engine.url)
        # With a heartbeat every fifth of the lease, that leaves time to find a stall out and beat again.
        self._connector = Connector(url, adapters.get("context"), reply_timeout=max(1, longest_idle / 4))

    def _pool_of(self, size: int) -> sa.Engine:
        engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=lambda: self._connector.connect(),
            isolation_level="AUTOCOMMIT",  # we send BEGIN ourselves, in one trip with the settings and the time
            pool_size=size,
            max_overflow=0,
            pool_use_lifo=True,
            use_native_hstore=False,
        )
        sa.event.listen(engine, "checkout", self._check_generation)
        return engine

    def _check_generation(self, connection: WatchedConnection, *_: object) -> None:
        if connection.generation not in (None, self._generation):
            raise sa.exc.DisconnectionError  # the pool opens another in its place
        connection.generation = self._generation

    def connect(self, vital: bool) -> sa.Connection:
        return (self._vital if vital else self.engine).connect()

    def drop_connections(self, *, inherited: bool = False) -> None:
        for engine in self.engine, self._vital:
            engine.dispose(close=not inherited)

    def distrust_connections(self) -> None:
        self._generation += 1  # a new pool would not count the connections that are out, and so would break the bound

    def writer_lock(self, write: bool) -> AbstractContextManager[Any]:
        return nullcontext()

    def begin(self, raw: WatchedConnection, write: bool, lock_timeout: float = 0) -> Micros:
        raw.backend = None
        if write:
            settings = f"{self._write_settings}{self._settings}SET LOCAL lock_timeout = {round(lock_timeout * 1000)}"
            sql = f"BEGIN ISOLATION LEVEL READ COMMITTED; {settings}; {_NOW}, {_DURABLY}"
        else:
            sql = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {self._settings}{_NOW}"
        row = raw.run(sql)[0]
        now: Micros = row[0]
        raw.backend = row[1]
        if raw.is_new and raw.backend == raw.info.backend_pid:  # a pooler makes its process ids up
            raw.prepare_threshold = _ONLY_WHEN_ASKED
        raw.is_new, raw.is_writing = False, write
        return now

    def commit(self, raw: WatchedConnection, topics: Collection[Topic]) -> None:
        if raw.pgconn.transaction_status == TransactionStatus.INERROR:  # COMMIT would roll back, and call that success
            raise RuntimeError("A statement failed in this transaction, and its error was swallowed.")
        try:
            raw.run("; ".join([*self._notices(topics), "COMMIT"]))
        except psycopg.OperationalError as error:
            if not (raw.is_writing and raw.closed):
                raise
            raise CommitInDoubt(
                f"The connection to the store {self._shown} was lost during a commit ({_cause(error)}), so the change "
                "may or may not have been made. Check before you repeat it."
            ) from error

    def notify(self, raw: Raw, topics: Collection[Topic]) -> None:
        for notice in self._notices(topics):
            raw.execute(notice)

    def _notices(self, topics: Collection[Topic]) -> list[str]:
        return [f"NOTIFY {self._channel}, '{topic}'" for topic in topics]

    def extend_idle_timeout(self, raw: Raw, rows: int) -> None:
        longer = "greatest(current_setting(%(name)s)::interval, make_interval(secs => %(seconds)s))"
        raw.execute(
            f"SELECT set_config(%(name)s, (extract(epoch FROM {longer}) * 1000)::int::text, true)",
            {"name": _IDLE_SETTING, "seconds": self._longest_idle + rows * _SECONDS_PER_ROW},
        )

    def prepare_for_migration(self, raw: Raw) -> None:
        raw.execute("".join(f"SET LOCAL enable_{plan} = on; " for plan in _PLAN_TYPES))

    def end_frozen(self, raw: Raw) -> None:
        raw.execute(_END_FROZEN, (self._longest_idle,))

    def run_holder(self, raw: Any, run_id: int) -> int | None:
        return next((pid for (pid,) in self.query(raw, _RUN_HOLDER, {"id": run_id})), None)

    def long_transactions(self, raw: Raw, seconds: float) -> list[OpenTransaction]:
        ages = {"others": seconds, "own": max(seconds, self._longest_idle)}  # a large apply takes a while
        return list(map(OpenTransaction._make, raw.execute(_LONG_TRANSACTIONS, ages)))

    def listen(self, wakers: Mapping[Topic, Callable[[], None]]) -> Listener:
        return PostgresListener(self._connector.connect, self._channel, wakers)

    def lock(self, raw: Raw, name: str) -> None:
        raw.execute("SELECT pg_advisory_xact_lock(%s)", (crc32(self._channel.encode()) << 31 ^ crc32(name.encode()),))

    def prepare(self) -> None:
        with self.engine.connect() as connection:
            raw: Any = connection.connection.driver_connection
            if (encoding := raw.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
                raise Refused(
                    f"The database {self._shown} keeps its text in {encoding}, which cannot hold all that jobs print. "
                    "Use one that was created with ENCODING 'UTF8'."
                )
            if self._schema:
                self.begin(raw, write=True)
                self.lock(raw, "schema")
                # IF NOT EXISTS would ask for the right to create schemas even where this one has been made for us.
                if not raw.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", (self._schema,)).rowcount:
                    raw.execute(f"CREATE SCHEMA {Identifier(self._schema).as_string()}")
                self.commit(raw, ())

    def has_table(self, raw: Raw, name: str) -> bool:
        return bool(raw.execute("SELECT to_regclass(%s)", (name,)).fetchall()[0][0])

    def unavailable(self, error: BaseException) -> StoreUnavailable | None:
        if isinstance(error, errors.UniqueViolation) and error.diag.constraint_name == "duly_runs_one_at_a_time":
            return Contention("Another worker has just started a run of the same task.")
        # psycopg files "limit exceeded" under operational errors, but no retry makes a value smaller.
        if not isinstance(error, _TRANSIENT) or (getattr(error, "sqlstate", None) or "").startswith("54"):
            return None
        if isinstance(error, errors.DeadlockDetected | errors.SerializationFailure):
            return Deadlock()
        if isinstance(error, errors.LockNotAvailable):
            return LockTimeout()
        cause, advice = _cause(error), "Check the server and the URL"
        if isinstance(error, sa.exc.TimeoutError):
            cause, advice = f"all {MAX_CONNECTIONS} connections of this process stayed busy", "Try again"
        elif isinstance(error, errors.ReadOnlySqlTransaction):
            advice = "If this is a standby, name the primary too, and add target_session_attrs=read-write to the URL"
        elif isinstance(error, Stalled):
            advice = "Check the server and the network"
        return StoreUnavailable(f"The store {self._shown} cannot be used: {cause}. {advice}.")

    def among(self, column: sa.ColumnElement[Any], values: Collection[Any]) -> sa.ColumnElement[bool]:
        kind = sa.BigInteger if isinstance(column.type, sa.Integer) else sa.Text
        return column == sa.any_(sa.literal(list(values), postgresql.ARRAY(kind)))

    def query(self, raw: Raw, sql: str, params: Mapping[str, Any] | None) -> list[tuple[Any, ...]]:
        if isinstance(raw, WatchedConnection):  # and not an application's
            return raw.run(sql, params)
        cursor = raw.execute(sql, params, prepare=params is not None)
        return cursor.fetchall() if cursor.rownumber is not None else []

    def bind_batch(self, statement: BatchStatement, varying: Mapping[str, Sequence[Any]]) -> tuple[str, dict[str, str]]:
        # psycopg would adapt a list item by item, in Python. JSON's numbers, flags and null read the same in an array.
        sql, texts = _batch_sql(statement, tuple(varying))
        arrays = {name: encode(values) for name, values in varying.items()}
        return sql, {name: array if name in texts else f"{{{array[1:-1]}}}" for name, array in arrays.items()}


@lru_cache(256)
def _batch_sql(statement: BatchStatement, varying: tuple[str, ...]) -> tuple[str, set[str]]:
    """Return SQL that takes an array for each column that varies, and the text columns, whose arrays are JSON."""
    types = {
        column: next((name for general, name in _TYPE_NAMES if isinstance(kind, general)), "text")
        for column, kind in statement.columns.items()
    }
    texts = {name for name in varying if types[name] == "text"}
    values = {name: f"new_{name}" if name in varying else f"%({name})s::{kind}" for name, kind in types.items()}
    arrays = [
        f"json_array_elements_text(%({name})s::json)" if name in texts else f"unnest(%({name})s::{types[name]}[])"
        for name in varying
    ]
    source = f"FROM ROWS FROM ({', '.join(arrays)}) AS batch ({', '.join(values[name] for name in varying)})"
    return statement.template.format(source if varying else "", **values), texts
