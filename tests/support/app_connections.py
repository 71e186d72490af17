"""An application's connection of each kind, with an open transaction."""

import sqlite3
from contextlib import closing, contextmanager
from types import SimpleNamespace
from urllib.parse import urlsplit

import psycopg
import sqlalchemy as sa
from sqlalchemy.orm import Session

KINDS = ("session", "connection", "driver", "django")


@contextmanager
def connect(kind, url):
    """Yields `connection`, `commit` and `rollback`."""
    path = url.removeprefix("sqlite:///") if url.startswith("sqlite") else None
    if kind == "django":
        connection = _django(url, path)
    elif kind == "driver":
        connection = sqlite3.connect(path) if path else psycopg.connect(url)
    else:
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        connection = Session(engine) if kind == "session" else engine.connect()
    with closing(connection):
        yield SimpleNamespace(connection=connection, commit=connection.commit, rollback=connection.rollback)


def _django(url, path):
    from django.conf import settings
    from django.db.utils import ConnectionHandler

    if not settings.configured:
        settings.configure()
    parts = urlsplit(url)
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": path}
    if not path:
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": parts.path[1:], "USER": parts.username}
        database |= {"HOST": parts.hostname, "PORT": parts.port}
    return ConnectionHandler({"default": {**database, "AUTOCOMMIT": False}})["default"]
