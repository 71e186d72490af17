import gc
import os
import shutil
import signal
from contextlib import closing
from functools import partial

import argon2
import pytest

from tests.support.postgres import Postgres

# A shell starts a background job with SIGINT ignored, which the processes under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_itemcollected(item):
    """Mark the tests that need PostgreSQL. Those that run on each kind of database ask for it by a parameter."""
    params = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if "postgres" in item.fixturenames or {"postgres", "postgresql"} & {each for each in params if type(each) is str}:
        item.add_marker("postgres")
    if "mariadb" in item.fixturenames or "mariadb" in [each for each in params if type(each) is str]:
        item.add_marker("slow")  # the server takes seconds to start


def pytest_collection_finish():
    gc.freeze()  # or each full collection would go through all that was imported


@pytest.fixture(autouse=True, scope="session")
def cheap_password_hashes():
    """Use Argon2 at its lowest cost in this process. Nodes and commands that run as processes use the real cost."""
    with pytest.MonkeyPatch.context() as patch:
        cheap = partial(argon2.PasswordHasher, time_cost=1, memory_cost=8, parallelism=1)
        patch.setattr(argon2, "PasswordHasher", cheap)
        yield


@pytest.fixture(autouse=True)
def private_settings(monkeypatch, tmp_path):
    """No test may reach the developer's own store or settings."""
    for name in [name for name in os.environ if name.startswith("DULY_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DULY_DATABASE_URL", f"sqlite:///{tmp_path}/default.db")
    monkeypatch.setenv("DULY_CONFIG", os.devnull)


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        # It would change query plans at a random moment. Tests of effort call `analyze` instead.
        server.execute("ALTER SYSTEM SET autovacuum = off")
        server.execute("SELECT pg_reload_conf()")
        yield server


@pytest.fixture(scope="session")
def mariadb():
    from tests.support.mariadb import MariaDB

    with MariaDB() as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """An empty database."""
    name = postgres.create_database()
    yield postgres.url(name)
    postgres.drop_database(name)


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind in turn."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/test.db"
    return request.getfixturevalue("postgres_url")


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "template.db"
    _migrate(f"sqlite:///{path}")
    return path


@pytest.fixture(scope="session")
def postgres_template(postgres):
    name = postgres.create_database()
    _migrate(postgres.url(name))
    return name


def _migrate(url):
    from duly.store.database import Store

    store = Store(url)
    store.open()
    store.close()


@pytest.fixture
def sqlite_store_url(sqlite_template, tmp_path):
    return f"sqlite:///{shutil.copy(sqlite_template, tmp_path / 'store.db')}"


@pytest.fixture
def postgres_store_url(postgres, postgres_template):
    name = postgres.create_database(postgres_template)
    yield postgres.url(name)
    postgres.drop_database(name)


@pytest.fixture(params=["sqlite", "postgres"])
def store_url(request):
    """An empty, migrated store of each kind in turn."""
    return request.getfixturevalue(f"{request.param}_store_url")


@pytest.fixture
def world(store_url):
    from tests.support.world import World

    with closing(World(store_url)) as made:
        yield made


@pytest.fixture
def sqlite_world(sqlite_store_url):
    """For what has nothing to do with the kind of store."""
    from tests.support.world import World

    with closing(World(sqlite_store_url)) as made:
        yield made
