"""Picks the class for a connection's dialect."""

import sqlalchemy as sa

from duly.execution.actions.copy.databases.base import Database
from duly.execution.actions.copy.databases.mysql import MySQL
from duly.execution.actions.copy.databases.postgres import Postgres
from duly.execution.actions.copy.databases.postgres_portable import PortablePostgres
from duly.execution.actions.copy.databases.sqlite import SQLite
from duly.execution.context import Context

_BY_DIALECT: dict[str, type[Database]] = {
    "sqlite": SQLite,
    "mysql": MySQL,
    "mariadb": MySQL,
    "postgresql": PortablePostgres,
}


def database(connection: sa.Connection, ctx: Context) -> Database:
    if connection.dialect.driver == "psycopg":
        return Postgres(connection, ctx)
    return _BY_DIALECT.get(connection.dialect.name, Database)(connection, ctx)
