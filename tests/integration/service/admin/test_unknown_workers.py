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


def unserved(world):
    return [(finding.cause, finding.cure) for finding in world.doctor() if finding.check == "unserved"]


@pytest.mark.parametrize(("key", "typo", "right"), [("host", "dbl", "here"), ("category", "haevy", "default")])
def test_a_run_that_still_waits_for_a_fixed_typo_is_named_with_a_fix_that_works(world, key, typo, right):
    retire(world, world.worker)
    world.worker = world.add_worker(categories=("default",))
    world.save(h={key: typo})
    run = world.run("h").id
    kept = f"keeps revision 1, which needs the {key} {typo}"
    (warning,) = world.save(h={key: right}).warnings
    answer, ((cause, fix),) = world.why("h"), unserved(world)
    assert [kept in text for text in (warning, answer.text, cause)] == [True] * 3
    assert [f"duly cancel {run}" in text for text in (warning, answer.command, fix)] == [True] * 3
    assert "duly serve" not in fix
    world.cancel(run)
    world.retry(run, latest=True)
    assert world.work() == ["h"]


def test_runs_that_rightly_wait_for_that_host_still_get_their_advice(world):
    world.save(moved={"host": "db2"}, stays={"host": "db2"})
    for task in ("moved", "moved", "stays"):
        world.run(task)
    world.save(moved={}, stays={"host": "db2", "command": "false"})
    ((cause, fix),) = unserved(world)
    assert "3 runs wait" in cause
    assert "2 runs of moved, from run 1 on, keep revision 1" in cause
    assert ("stays" in cause, "Start one on db2" in fix) == (False, True)
    assert world.why("stays").command == "duly serve"


def test_a_move_is_silent_while_a_worker_can_take_the_queued_runs(world):
    world.add_worker(machine="db1")
    world.save(h={"host": "db1"})
    world.run("h")
    assert world.save(h={"host": "here"}).warnings == []
