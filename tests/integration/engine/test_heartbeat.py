from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg

from duly.engine.heartbeat import Heartbeat
from duly.store import nodes
from duly.store.database import Store
from duly.timing.instants import to_micros
from tests.support.waiting import wait_for
from tests.support.world import World


def serve(world, services_store):
    """The heartbeats of one `duly serve`: its service's and its worker's."""
    service = Heartbeat(services_store, world.settings.model_copy(update={"machine": "far"}), ["scheduler"])
    worker = Heartbeat(world.store, world.settings, ["worker"], service=service.id)
    service.step()
    worker.step()
    return service, worker


def lose_leases(world, *heartbeats):
    with world.store.write() as tx:
        nodes.set_state(tx, [each.id for each in heartbeats], "lost")
    for each in heartbeats:
        each.step()


def worker_of(world, service):
    return next(view.worker for view in world.nodes() if view.id == service.id)


def test_a_worker_that_rejoins_before_its_service_stays_one_node_with_it(world):
    service, worker = serve(world, world.store)
    for _ in range(2):
        lose_leases(world, service, worker)
        worker.step()
        service.step()
        assert worker_of(world, service) == worker.id


def test_a_worker_and_its_service_that_rejoin_together_stay_one_node(postgres_store_url, monkeypatch):
    with (
        closing(World(postgres_store_url)) as world,
        closing(Store(postgres_store_url, clock=lambda: to_micros(world.now))) as store,
        psycopg.connect(postgres_store_url, autocommit=True) as connection,
        ThreadPoolExecutor(1) as thread,
    ):
        service, worker = serve(world, store)
        lose_leases(world, service, worker)
        look_up, joins = nodes.latest_identity, []
        blocked = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"

        def look_up_as_the_service_joins(tx, node):
            found = look_up(tx, node)
            joins.append(thread.submit(service.step))
            wait_for(lambda: joins[0].done() or connection.execute(blocked).rowcount, "the service to join or wait")
            return found

        monkeypatch.setattr(nodes, "latest_identity", look_up_as_the_service_joins)
        worker.step()
        joins[0].result()
        assert worker_of(world, service) == worker.id
