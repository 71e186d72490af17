"""A store that the release left in the middle of its work must look and go on as it would have in the release."""

from contextlib import closing

import pytest
import sqlalchemy as sa

from duly.engine.maintenance.expectation_monitor import ExpectationMonitor
from duly.engine.maintenance.rescuer import Rescuer
from duly.errors import StoreUnavailable
from duly.model.settings import Settings
from duly.service.facade import Service
from duly.store import migrate
from duly.store.database import Store
from tests.compatibility.in_flight import transcript
from tests.compatibility.sample_store import STORES
from tests.compatibility.test_compatibility import load
from tests.support.world import World


@pytest.mark.slow
def test_runs_in_flight_go_on_after_an_upgrade_as_they_would_have_without_it(database_url):
    load(database_url, "0001-in-flight")
    with closing(World(database_url)) as world:
        maintenance = [part(world.store, world.settings) for part in (Rescuer, ExpectationMonitor)]
        assert transcript(world, maintenance) == (STORES / "0001-in-flight.txt").read_text().splitlines()


def test_a_store_that_an_older_node_still_serves_is_not_upgraded(database_url):
    load(database_url, "0001-in-flight")
    engine = sa.create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    with engine.begin() as connection:
        heartbeat = connection.scalar(sa.text("SELECT max(heartbeat_at) FROM duly_nodes"))
    with closing(Store(database_url, clock=lambda: heartbeat)) as store:
        with pytest.raises(StoreUnavailable, match="an older Duly still serves it"):
            store.open()
        [finding] = Service(store, Settings()).doctor()
        assert "an older Duly still serves it" in finding.cause and "older nodes go on working" in finding.cure
        with engine.begin() as connection:
            assert connection.scalar(sa.text("SELECT version_num FROM duly_version")) == "0001"
            connection.execute(sa.text("UPDATE duly_nodes SET state = 'stopped'"))
        with store.read() as tx:
            assert migrate.is_current(tx)
