import pytest

from duly.execution.actions.registry import finish_transactions
from tests.actions.data.harness import Database, Runner


@pytest.fixture
def act(tmp_path):
    yield Runner(tmp_path)
    finish_transactions(False)


@pytest.fixture
def connect(act, request, tmp_path):
    """Make an empty database of a kind, known to the actions by a name."""

    def connect(name, kind):
        url = f"sqlite:///{tmp_path}/{name}.db"
        if kind == "postgresql":
            server = request.getfixturevalue("postgres")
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
