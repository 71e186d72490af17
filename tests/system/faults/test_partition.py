"""Two nodes and PostgreSQL, each in a network namespace of its own, with a switch between them that drops packets."""

from contextlib import closing

import pytest

from tests.support.namespaces import Network
from tests.support.postgres import Postgres
from tests.support.processes import is_alive
from tests.support.waiting import wait_for
from tests.system.faults.site import HELD

pytestmark = pytest.mark.postgres

TICK = {
    "command": "true",
    "retries": {"count": 3, "delay": 0},
    "schedule": {"cron": "* * * * * ?", "misfire": "run_all", "overlap": "allow"},
}
# Each attempt waits for a release of its own, and gives its number as its result.
HELD_BY_ATTEMPT = """
    echo $$ >> $DULY_TASK.pids
    until [ -e $DULY_TASK-$DULY_ATTEMPT.release ]; do sleep 0.05; done
    echo $DULY_ATTEMPT > $DULY_OUTPUT_FILE
"""


@pytest.fixture
def network():
    with closing(Network(machines=2)) as made:
        yield made


@pytest.fixture
def server(network):
    with Postgres(namespace=network.server) as made:
        yield made


@pytest.fixture
def site(server, site_at):
    return site_at(server.url())


@pytest.fixture
def serve(site, server):
    def serve_on(machine, **settings):
        node = site.serve(url=server.network_url(), launcher=machine.launcher, **settings)
        site.view_of(node)
        return node

    return serve_on


def assert_one_run_for_each_second(site):
    runs = site.caught_up("tick")
    due = [run.due_at.timestamp() for run in runs]
    assert due == [due[0] + n for n in range(len(due))]
    assert {(run.state, run.count) for run in runs} == {("succeeded", 1)}


def test_a_node_that_is_cut_off_is_replaced_and_changes_nothing_when_it_is_back(site, network, serve):
    held = {"command": HELD_BY_ATTEMPT, "retries": {"count": 1, "delay": 0}}
    (inbox := site.folder / "in").mkdir()
    site.save(
        {"locks": {"ledger": 1}},
        tick=TICK,
        ends={**held, "locks": ["ledger"]},
        lasts=held,
        after={"command": "true", "schedule": {"event": {"type": "succeeded", "tasks": ["ends"]}}},
        load={"command": 'cat "$DULY_ITEM" >> loaded', "schedule": {"file": {"glob": "in/*", "stable_for": "1s"}}},
        local={"command": "true", "host": "node0"},
    )
    far = serve(network.machines[0], lease="5s")
    (inbox / "before").write_text("before\n")
    site.ended("load")
    for task in "ends", "lasts":
        site.run(task)
        site.holding(task)
    near, first_worker = serve(network.machines[1], lease="5s"), site.view_of(far).worker

    network.cut_off(network.machines[0])
    (inbox / "during").write_text("during\n")
    site.release("ends-1")
    wait_for(lambda: [len(site.lines(f"{task}.pids")) for task in ("ends", "lasts")] == [2, 2], "the second attempts")
    wait_for(lambda: len(site.lines("loaded")) == 2, "the other node to take over the folder")
    ended, lasting = (int(site.lines(f"{task}.pids")[0]) for task in ("ends", "lasts"))
    assert (is_alive(ended), is_alive(lasting)) == (False, True)

    network.connect(network.machines[0])
    wait_for(lambda: not is_alive(lasting), "the node to end the job that it has lost")
    site.run("local")
    assert site.ended("local").worker == site.view_of(far).worker != first_worker
    assert (site.latest("ends").state, site.runs("after")) == ("running", [])

    for task in "ends", "lasts":
        site.release(f"{task}-2")
        run = site.show_run(site.ended(task).id)
        assert (run.state, run.attempt, run.result, site.node_of(run)) == ("succeeded", 2, 2, near)
    site.ended("after")
    assert_one_run_for_each_second(site)
    assert (len(site.runs("after")), len(site.runs("load")), site.lines("loaded")) == (1, 2, ["before", "during"])
    assert "Traceback" not in far.log + near.log


def test_nodes_that_are_all_cut_off_for_longer_than_their_lease_lose_no_run(site, network, serve):
    site.save(tick=TICK, **{f"held{n}": {"command": HELD, "host": f"node{n}"} for n in range(2)})
    nodes = [serve(machine, lease="8s") for machine in network.machines]
    for task in "held0", "held1":
        site.run(task)
        site.holding(task)

    for machine in network.machines:
        network.cut_off(machine)
    site.release("held0")
    wait_for(lambda: site.doctor()[0].check == "no_node", "the leases to run out")
    for machine in network.machines:
        network.connect(machine)

    site.ended("held0")
    site.release("held1")
    assert [(run.state, run.attempt) for run in map(site.ended, ["held0", "held1"])] == [("succeeded", 1)] * 2
    assert_one_run_for_each_second(site)
    assert not any("Traceback" in node.log or "ended by another node" in node.log for node in nodes)
