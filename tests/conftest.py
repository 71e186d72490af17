import os

import pytest

from tests.support.postgres import Postgres, find_programs
from tests.support.waiting import need


@pytest.fixture(autouse=True)
def private_settings(monkeypatch, tmp_path):
    """No test may reach the developer's own store or settings."""
    for name in [name for name in os.environ if name.startswith("DULY_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DULY_DATABASE_URL", f"sqlite:///{tmp_path}/default.db")
    monkeypatch.setenv("DULY_CONFIG", os.devnull)


@pytest.fixture(scope="session")
def postgres():
    need(find_programs(), "PostgreSQL")
    with Postgres() as server:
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
