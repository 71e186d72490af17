import pytest

from duly.errors import BadValue, NotFound


def shut_down(world):
    for worker in world.workers:
        worker.leave()
    world.workers.clear()


def start(world):
    world.add_worker(["scheduler"])
    world.worker = world.add_worker()


@pytest.mark.parametrize("keep", [False, True])
def test_only_a_kept_drain_lasts_through_a_restart(world, keep):
    world.save(job={})
    assert world.drain("here", keep=keep).drain_kept == keep
    shut_down(world)
    start(world.after("5m"))
    world.run("job")

    assert world.work() == ([] if keep else ["job"])
    if keep:
        assert world.why("job").cause == "draining"
        assert not world.drain("here", undo=True).drain_kept
        assert world.work() == ["job"]
        shut_down(world)
        start(world)
        assert {node.state for node in world.nodes()} == {"active"}


def test_a_kept_drain_covers_every_node_of_its_host_and_no_other(world):
    second, far = world.add_worker(), world.add_worker(machine="far")
    world.drain("here", keep=True)
    states = {node.id: node.state for node in world.nodes()}
    assert states == {world.worker.id: "draining", second.id: "draining", far.id: "active"}
    world.drain(second.id, undo=True)
    assert {node.state for node in world.nodes()} == {"active"}


def test_a_forgotten_drain_is_reported_and_can_be_undone_while_the_host_is_down(world):
    world.drain("here", keep=True)
    assert "kept_drain" not in [finding.check for finding in world.doctor()]
    shut_down(world)
    world.after("3d").add_worker(machine="far").leave()  # which forgets the nodes that are long gone
    world.workers.clear()

    (finding,) = [each for each in world.doctor() if each.check == "kept_drain"]
    assert finding.cure.endswith("duly nodes drain here --undo")
    assert world.drain("here", undo=True).state == "stopped"
    start(world)
    assert {node.state for node in world.nodes()} == {"active"}


def test_a_kept_drain_needs_a_known_host(world):
    with pytest.raises(NotFound):
        world.drain("hear", keep=True)
    with pytest.raises(BadValue):
        world.drain("here", keep=True, undo=True)
