"""A store that the release left in the middle of its work must look and go on as it would have in the release."""

from contextlib import closing

import pytest

from duly.engine.maintenance.expectation_monitor import ExpectationMonitor
from duly.engine.maintenance.rescuer import Rescuer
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
