import pytest

from tests.support.actions import Database
from tests.support.actions import act as act


@pytest.fixture
def connect(act, request, tmp_path):
    """Make an empty database of a kind, known to the actions by a name."""

    def connect(name, kind):
        url = f"sqlite:///{tmp_path}/{name}.db"
        if kind != "sqlite":
            server = request.getfixturevalue({"postgresql": "postgres", "mariadb": "mariadb"}[kind])
            database = server.create_database()
            request.addfinalizer(lambda: server.drop_database(database))
            url = server.url(database)
        act.connections[name] = url
        return Database(url)

    return connect


@pytest.fixture(params=["sqlite", "postgresql"])
def plant(connect, request):
    return connect("plant", request.param)


@pytest.fixture(params=["sqlite", "postgresql"])
def warehouse(connect, request):
    return connect("warehouse", request.param)
