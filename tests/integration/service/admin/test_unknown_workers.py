import pytest


def findings(world):
    return [finding.cause for finding in world.doctor() if finding.check == "never_served"]


def retire(world, worker):
    world.workers.remove(worker)
    worker.leave()


def test_a_mistyped_host_is_named_on_saving_and_by_doctor(world):
    world.add_worker(machine="db1")
    (warning,) = world.save(a={"host": "dbl"}, b={"host": "dbl"}, c={"host": "db1"}).warnings
    assert "tasks.a.host: no node has served the host 'dbl', so a, b will wait" in warning
    assert "Did you mean 'db1'?" in warning
    assert findings(world) == ["No node has served the host 'dbl', so these cannot run: a, b. Did you mean 'db1'?"]
    world.add_worker(machine="dbl")
    assert findings(world) == []


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"category": "haevy", "host": "db1"}, "the category 'haevy' on the host 'db1'"),
        ({"host": "db1"}, "the category 'default' on the host 'db1'"),
        ({"host": "DB1", "category": "heavy"}, "the host 'DB1'"),
        ({"host": "web"}, "the host 'web'"),
    ],
)
def test_the_host_must_have_a_worker_for_the_category(sqlite_world, keys, named):
    sqlite_world.add_worker(machine="db1", categories=("heavy",))
    sqlite_world.add_worker(roles=("web",), machine="web")
    assert named in sqlite_world.save(a=keys).warnings[0]
    assert named in findings(sqlite_world)[0]


def test_a_category_is_unknown_once_every_worker_names_its_own(world):
    assert world.save(a={"category": "haevy"}).warnings == []
    with world.store.write() as tx:
        tx.query("UPDATE duly_nodes SET categories = '[\"heavy\"]' RETURNING id")
    assert "Did you mean 'heavy'?" in world.save(b={"category": "haevy"}).warnings[0]
    assert "the category 'haevy', so these cannot run: a, b." in findings(world)[0]


def test_a_machine_that_is_off_for_a_week_has_still_served(world):
    for machine in "db1", "db1", "pod-1", "pod-2":
        retire(world, world.add_worker(machine=machine))
    world.save(a={"host": "db1"})
    retire(world, world.after("7d").add_worker(machine="pod-3"))
    assert (world.save(b={"host": "db1"}).warnings, findings(world)) == ([], [])
    assert sorted(node.host for node in world.nodes(all=True)) == ["here", "pod-3"]
    with world.store.read() as tx:
        assert tx.query("SELECT host FROM duly_nodes ORDER BY host") == [("db1",), ("here",), ("pod-3",)]
