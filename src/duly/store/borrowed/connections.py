"""Running Duly's statements on an application's connection, whichever library that comes from."""

import inspect
import re
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import lru_cache
from importlib import import_module
from typing import Any, NamedTuple, cast

import sqlalchemy as sa

from duly.errors import BadValue

_PARAMETER = re.compile(r"%\((\w+)\)s")
_SQL_TYPES = {str: "text", bool: "boolean", int: "bigint", float: "float8"}
_PSYCOPG_IDLE = 0


class Borrowed(NamedTuple):
    """An application's connection. Nothing here commits it, rolls it back or closes it."""

    kind: str
    """`postgresql` or `sqlite`, or another name that SQLAlchemy or Django gives to a database."""
    connection: sa.Connection
    driver: Any
    """The DB-API connection."""

    @property
    def is_autocommit(self) -> bool:
        """Whether the application has no transaction, and its driver would begin none."""
        if self.kind == "sqlite":
            driver = self._sqlite
            is_set = driver.isolation_level is None or getattr(driver, "autocommit", None) is True
            return is_set and not driver.in_transaction
        status = getattr(getattr(self.driver, "info", None), "transaction_status", _PSYCOPG_IDLE)
        return bool(self.driver.autocommit) and status == _PSYCOPG_IDLE

    @property
    def holds_sqlite_transaction(self) -> bool:
        return self.kind == "sqlite" and self._sqlite.in_transaction

    @property
    def _sqlite(self) -> Any:
        return getattr(self.driver, "driver_connection", self.driver)  # behind SQLAlchemy's adapter, if it is async

    def execute(self, sql: str, params: Mapping[str, Any] | None = None, **_: object) -> "Rows":
        """Run SQL that was written for psycopg or sqlite3, as their own `execute` does."""
        connection = self.connection
        if params is None:
            result = connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
        elif self.kind == "sqlite" or connection.dialect.paramstyle == "pyformat":
            result = connection.exec_driver_sql(sql, dict(params))
        else:
            types = tuple((name, _sql_type(value)) for name, value in params.items())
            result = connection.execute(_portable(sql, types), params)
        return Rows([tuple(row) for row in result] if result.returns_rows else [])


class Rows(NamedTuple):
    """As much of a cursor as the dialects use."""

    rows: list[tuple[Any, ...]]
    rownumber: int = 0

    def fetchall(self) -> list[tuple[Any, ...]]:
        return self.rows

    def fetchone(self) -> tuple[Any, ...] | None:
        return next(iter(self.rows), None)


def is_django(connection: object) -> bool:
    return hasattr(connection, "ensure_connection") and hasattr(connection, "on_commit")


def sqlalchemy_connection(given: Any) -> sa.Connection | None:
    """Return the connection of a SQLAlchemy session or connection, with its transaction begun."""
    if hasattr(given, "run_sync"):
        raise BadValue(
            f"`connection` cannot be an {type(given).__name__}, since this call blocks. Write: "
            "await session.run_sync(lambda sync: scheduler.run(..., connection=sync))"
        )
    connection = given.connection() if hasattr(given, "get_bind") else given
    if not isinstance(connection, sa.Connection):
        return None
    if not connection.in_transaction():
        connection.begin()  # or its `commit` would do nothing
    return connection


@contextmanager
def borrow(given: Any, engine: sa.Engine) -> Iterator[Borrowed]:
    """Adapt an application's connection. `engine` is the store's, and only compiles. Errors stay the library's own."""
    if connection := sqlalchemy_connection(given):
        yield Borrowed(connection.dialect.name, connection, connection.connection.dbapi_connection)
        return
    driver, errors = given, cast(AbstractContextManager[None], nullcontext())
    if is_django(given):
        given.validate_thread_sharing()
        given.validate_no_broken_transaction()
        given.ensure_connection()
        driver, errors = given.connection, given.wrap_database_errors
    kind = given.vendor if is_django(given) else _kind_of(driver)
    with errors:
        try:
            yield Borrowed(kind, sa.Connection(engine, cast(Any, _Unpooled(driver))), driver)
        except sa.exc.DBAPIError as error:
            raise (error.orig or error) from None


def _kind_of(driver: object) -> str:
    if isinstance(driver, sqlite3.Connection):
        return "sqlite"
    packages = {each.__module__.partition(".")[0] for each in type(driver).__mro__}
    is_blocking = hasattr(driver, "commit") and not inspect.iscoroutinefunction(driver.commit)
    if packages & {"psycopg", "psycopg2"} and is_blocking:
        return "postgresql"
    raise BadValue(
        f"`connection` cannot be a {type(driver).__module__}.{type(driver).__name__}. Pass a SQLAlchemy Session or "
        "Connection, django.db.connection, or a connection of psycopg or sqlite3 that is not async."
    )


class _Unpooled:
    """Stands where SQLAlchemy expects a pooled connection, and passes on nothing but statements."""

    is_valid = True
    closed = broken = False

    def __init__(self, driver: Any) -> None:
        self.driver_connection = self.dbapi_connection = driver

    def cursor(self) -> Any:
        """Open a cursor that gives tuples and takes named parameters, whatever the application has chosen."""
        driver = self.driver_connection
        if isinstance(driver, sqlite3.Connection):
            cursor = sqlite3.Cursor(driver)
            cursor.row_factory = None
            return cursor
        import psycopg

        if isinstance(driver, psycopg.Connection):
            return psycopg.Cursor(driver, row_factory=psycopg.rows.tuple_row)
        return driver.cursor(cursor_factory=import_module("psycopg2.extensions").cursor)

    def rollback(self, *_: object) -> None:
        """That is for the application to do."""

    invalidate = rollback


def _sql_type(value: object) -> str | None:
    return next((name for kind, name in _SQL_TYPES.items() if isinstance(value, kind)), None)


@lru_cache(256)
def _portable(sql: str, types: tuple[tuple[str, str | None], ...]) -> sa.TextClause:
    """Rewrite psycopg's SQL for a driver such as asyncpg, which needs each parameter's type."""
    known = dict(types)
    escaped = sql.replace("%%", "%").replace(":", r"\:")
    return sa.text(_PARAMETER.sub(lambda it: f"CAST(:{it[1]} AS {known[it[1]]})" if known[it[1]] else "NULL", escaped))
