"""Testing that a connection's URL reaches a database. Nothing is written, and no SQLite file is created."""

from pathlib import Path

import sqlalchemy as sa

from duly.execution.actions.errors import ActionFailed
from duly.execution.actions.sql.connections import is_absent_file, open_connection, parse_url, translate_errors

_NAMES = {"postgresql": "PostgreSQL", "sqlite": "SQLite", "mysql": "MySQL", "mariadb": "MariaDB"}
_BROKERS = ("redis://", "rediss://", "amqp://", "amqps://", "sqs://")


def probe(text: str, name: str) -> str:
    """Connect to a URL whose secrets are resolved. Return the server's name and version, or raise ActionFailed."""
    if text.startswith(_BROKERS):
        raise ActionFailed("only a database can be tested here. To try a broker, run a task that uses it", "connection")
    url = parse_url(text, name, _absolute, must_exist=True)
    if is_absent_file(url):
        raise ActionFailed(f"there is no SQLite database at {url.database}", "connection")
    with open_connection(url) as connection, translate_errors("connected, but cannot read"):
        sa.inspect(connection).get_table_names()  # SQLite opens any file, and reads it only now
        dialect = connection.dialect
        product = "mariadb" if getattr(dialect, "is_mariadb", False) else dialect.name
        version = ".".join(map(str, (dialect.server_version_info or ())[:3]))
        return f"{_NAMES.get(product, product)} {version}".strip()


def _absolute(written: str) -> Path:
    path = Path(written).expanduser()
    if not path.is_absolute():
        raise ActionFailed(f"{written} is relative to each task's folder, so it cannot be tested here", "connection")
    return path
