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

_SINCE = '"exclusive":false,"since":"2027-01-04T10:00:00.000000+00:00"}'
_RETRIED, _FOLLOWER = '{"run_id":4,"name":"retried",' + _SINCE, '{"run_id":13,"name":"follower",' + _SINCE
CORRECTED = {
    # A lock's waiters are listed in the order in which they will go.
    f"{_RETRIED},{_FOLLOWER}": f"{_FOLLOWER},{_RETRIED}",
    "tester: not today": "tester: not today. The worker old-1 stopped answering. How far the job came is not known.",
    "10:06 UTC. command=duly logs --run 17": (
        "10:06 UTC. It is being stopped. Cancelled by tester: not today. command=duly logs --run 17"
    ),
    "11:09 (Europe/Berlin). (finish_by)": (
        "11:09 (Europe/Berlin). It waits for a lock: the lock gate is held by tester, by hand (upgrade). (finish_by)"
    ),
}
FREE_LOCKS = [f'lock {{"name":"{name}","capacity":1,"holders":[],"waiters":[]}}' for name in ("db", "gate")]
"""The release did not list a lock that tasks only name, while it was free."""


@pytest.mark.slow
def test_runs_in_flight_go_on_after_an_upgrade_as_they_would_have_without_it(database_url):
    load(database_url, "0001-in-flight")
    with closing(World(database_url)) as world:
        maintenance = [part(world.store, world.settings) for part in (Rescuer, ExpectationMonitor)]
        lines = transcript(world, maintenance)
    released = (STORES / "0001-in-flight.txt").read_text()
    for old, new in CORRECTED.items():
        released = released.replace(old, new)
    assert [line for line in lines if line not in FREE_LOCKS] == released.splitlines()


def test_a_store_that_an_older_node_still_serves_is_not_upgraded(database_url):
    load(database_url, "0001-in-flight")
    engine = sa.create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    with engine.begin() as connection:
        heartbeat = connection.scalar(sa.text("SELECT max(heartbeat_at) FROM duly_nodes"))
    with closing(Store(database_url, clock=lambda: heartbeat)) as store:
        with pytest.raises(StoreUnavailable, match="an older Duly still serves it"):
            store.open()
        [finding] = Service(store, Settings()).doctor()
        assert "an older Duly still serves it" in finding.cause and "older nodes keep working" in finding.cure
        with engine.begin() as connection:
            assert connection.scalar(sa.text("SELECT version_num FROM duly_version")) == "0001"
            connection.execute(sa.text("UPDATE duly_nodes SET state = 'stopped'"))
        with store.read() as tx:
            assert migrate.is_current(tx)
