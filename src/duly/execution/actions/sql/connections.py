"""Connections to users' databases, and the transactions that an atomic run holds open between actions."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import sqlalchemy as sa

from duly.errors import BadValue
from duly.execution.actions.copy.timestamps import wall_clock
from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql.split import Statement
from duly.execution.actions.templating import local_path, no_such_value, run_values
from duly.execution.context import Context
from duly.model.actions.base import RAW_BYTES, shown_connection
from duly.model.postgres_url import connection_options

# The last setting ends a long statement once we are killed. Servers on Windows refuse it, and old ones lack it.
_POSTGRES_SETTINGS = sa.text("""
    SELECT set_config('TimeZone', :zone, :local), set_config('DateStyle', 'ISO', :local),
        set_config('IntervalStyle', 'postgres', :local), set_config('extra_float_digits', '3', :local),
        (SELECT set_config(name, '1000', :local) FROM pg_settings
         WHERE name = 'client_connection_check_interval' AND version() !~* 'visual|mingw|windows')
""")

_EXTRAS = {"psycopg": "postgres", "pymysql": "mysql"}
_held: dict[sa.URL, sa.Connection] = {}

Setup = Callable[[sa.Connection], None]
"""Runs on a new SQLite connection, before its transaction begins."""


def resolve_url(connection: str, ctx: Context, *, must_exist: bool = False) -> sa.URL:
    """Return a connection's URL in one spelling, so that two ways to write a database share a transaction."""
    return parse_url(ctx.connection_url(connection), connection, lambda path: local_path(path, ctx), must_exist)


def parse_url(text: str, connection: str, locate: Callable[[str], Path], must_exist: bool) -> sa.URL:
    """Parse a URL whose secrets are resolved. `locate` makes the path of a SQLite file absolute."""
    if text.startswith(("postgres://", "postgresql://", "postgresql+psycopg://")):
        return _postgres_url(text, connection)
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        hint = "Write it like sqlite:///plant.db or postgresql://user@host/database"
        raise ActionFailed(f"{shown_connection(connection)} is not a database URL. {hint}", "connection") from None
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:") and "uri" not in url.query:
        path = locate(str(url.database)).resolve()
        if must_exist and not path.exists():  # connecting would create it
            raise ActionFailed(f"there is no SQLite database at {path}", "connection")
        if RAW_BYTES.search(str(path)):  # SQLAlchemy cannot hold those, but SQLite reads them from a URI
            return url.set(database=path.as_uri()).update_query_dict({"uri": "true"})
        return url.set(database=str(path))
    # SQLAlchemy would insist on mysqlclient, and the `mysql` extra brings PyMySQL.
    if url.drivername in ("mysql", "mariadb") and not find_spec("MySQLdb"):
        return url.set(drivername=f"{url.drivername}+pymysql")
    return url


def _postgres_url(text: str, connection: str) -> sa.URL:
    try:
        options = connection_options(text)
    except (BadValue, ImportError) as error:
        advice = ". Install Duly's 'postgres' extra" if isinstance(error, ImportError) else ""
        raise ActionFailed(f"cannot connect to {shown_connection(connection)}: {error}{advice}", "connection") from None
    user, password, database = (options.pop(name, None) for name in ("user", "password", "dbname"))
    host, port = (None, None) if "," in options.get("host", "") else (options.pop("host", None), options.get("port"))
    number = int(options.pop("port")) if port and port.isdigit() else None
    return sa.URL.create("postgresql+psycopg", user, password, host, number, database, options)


def is_absent_file(url: sa.URL) -> bool:
    name = url.database or ""
    path = Path(unquote(urlsplit(name).path, errors="surrogateescape") if "uri" in url.query else name)
    return url.get_backend_name() == "sqlite" and path.is_absolute() and not path.exists()


@lru_cache(maxsize=32)
def _engine(url: sa.URL) -> sa.Engine:
    arguments: dict[str, Any] = {}
    if url.get_backend_name() == "sqlite":
        # The driver would begin no transaction before a CREATE or a SAVEPOINT, so we begin them ourselves.
        arguments = {"isolation_level": None, "timeout": 30, "check_same_thread": False}
    elif url.get_driver_name() == "psycopg":
        # Prepared statements do not pass PgBouncer.
        arguments = {"connect_timeout": 30, "client_encoding": "utf8", "prepare_threshold": None}
    arguments = {name: value for name, value in arguments.items() if name not in url.query}
    return sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments, hide_parameters=True)


def open_connection(url: sa.URL) -> sa.Connection:
    """Connect with no transaction and no settings, or raise ActionFailed."""
    shown = shown_connection(url.render_as_string())
    try:
        return _engine(url).connect()
    except (ImportError, sa.exc.NoSuchModuleError) as error:
        extra = _EXTRAS.get(url.drivername.partition("+")[2])
        package = f"Duly's {extra!r} extra" if extra else "its SQLAlchemy driver"
        raise ActionFailed(f"cannot connect to {shown}: {error}. Install {package}", "connection") from None
    except (sa.exc.DBAPIError, sa.exc.ArgumentError, UnicodeError) as error:
        raise ActionFailed(f"cannot connect to {shown}: {_reason(error)}", "connection") from None


def _connect(
    url: sa.URL, ctx: Context, *, writes: bool, autocommit: bool = False, setup: Setup | None = None
) -> sa.Connection:
    connection = open_connection(url)
    try:
        if connection.dialect.name == "sqlite":
            # A signal's handler runs only between Python instructions, and a long statement has none of its own.
            driver(connection).set_progress_handler(lambda: False, 200_000)
            if setup:
                setup(connection)
            if not autocommit:
                connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
        elif autocommit:
            connection.execution_options(isolation_level="AUTOCOMMIT")
        if connection.dialect.name == "postgresql":
            connection.execute(_POSTGRES_SETTINGS, {"zone": ctx.timezone.key, "local": not autocommit})
    except BaseException:
        connection.close()
        raise
    return connection


def driver(connection: sa.Connection) -> Any:
    return connection.connection.driver_connection


@contextmanager
def reading(url: sa.URL, ctx: Context) -> Iterator[sa.Connection]:
    """Open a connection that sees an atomic run's writes so far. Whatever is written through it is rolled back."""
    if url in _held:
        savepoint = _savepoint(_held[url])
        try:
            yield _held[url]
        finally:
            savepoint.rollback()
    else:
        with _connect(url, ctx, writes=False) as connection:
            yield connection


@contextmanager
def writing(
    url: sa.URL, ctx: Context, *, autocommit: bool = False, setup: Setup | None = None
) -> Iterator[sa.Connection]:
    """Open a connection whose changes commit with the block, or in an atomic run at `finish_transactions`."""
    if autocommit or not ctx.atomic:
        with _connect(url, ctx, writes=True, autocommit=autocommit, setup=setup) as connection:
            yield connection
            connection.commit()
        return
    if url not in _held:
        _held[url] = _connect(url, ctx, writes=True, setup=setup)
    with _savepoint(_held[url]):
        yield _held[url]


def is_held(url: sa.URL) -> bool:
    """Return whether an atomic run has begun its transaction on this database."""
    return url in _held


def _savepoint(connection: sa.Connection) -> sa.NestedTransaction:
    if _is_lost(connection):
        raise ActionFailed("the database has ended this run's transaction", "sql")
    return connection.begin_nested()


def finish_transactions(commit: bool) -> None:
    connections = list(_held.values())
    _held.clear()
    try:
        with translate_errors("the commit failed"):
            if commit and any(map(_is_lost, connections)):
                raise ActionFailed("the commit failed: the database had already ended the transaction", "sql")
            for connection in connections if commit else ():
                connection.commit()
    finally:
        for connection in connections:
            with suppress(sa.exc.SQLAlchemyError):  # a lost connection has rolled back by itself
                connection.close()


def _is_lost(connection: sa.Connection) -> bool:
    # SQLite rolls everything back on some errors, and would then commit each later change by itself.
    return connection.invalidated or (connection.dialect.name == "sqlite" and not driver(connection).in_transaction)


def _reason(error: BaseException) -> str:
    error = getattr(error, "orig", None) or error
    if (report := getattr(error, "diag", None)) and report.message_primary:
        details = (report.message_detail, report.message_hint, report.context)
        return " ".join([report.message_primary, *(f"({detail})" for detail in details if detail)])[:1000]
    return " ".join(str(error).split())[:1000]


@contextmanager
def translate_errors(where: str) -> Iterator[None]:
    """Turn a database error into a one-line ActionFailed."""
    try:
        yield
    except Exception as error:
        if isinstance(error, sa.exc.SQLAlchemyError) or type(error).__module__.startswith(("psycopg", "sqlite3")):
            raise ActionFailed(f"{where}: {_reason(error)}", "sql") from None
        raise


def bind_values(statement: Statement, dialect: str, ctx: Context) -> sa.TextClause:
    """Return the statement with the run's values as parameters."""
    values = run_values(ctx)
    parameters = []
    for name in sorted(statement.names):
        if name not in values:
            raise no_such_value(f":{name}", name, values)
        value = values[name]
        if isinstance(value, datetime) and dialect != "postgresql":
            zone = ctx.timezone
            value = value.astimezone(zone).replace(tzinfo=None) if name == "due_at" else wall_clock(value, zone)
            value = value.isoformat(" ") if dialect == "sqlite" else value
        elif isinstance(value, date) and dialect == "sqlite":
            value = value.isoformat()
        elif isinstance(value, dict) or (isinstance(value, list) and dialect != "postgresql"):
            value = json.dumps(value)
        parameters.append(sa.bindparam(name, value, type_=RawType()))
    return sa.text(statement.text).bindparams(*parameters)


class RawType(sa.types.UserDefinedType[Any]):
    """A type that SQLAlchemy leaves alone. It would cast text to VARCHAR, which PostgreSQL compares with no date."""

    cache_ok = True

    def __init__(self, name: str = "") -> None:
        self.name = name

    def get_col_spec(self, **_: Any) -> str:
        return self.name
