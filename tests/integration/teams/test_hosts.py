"""A task without a `host` goes to the workers on its project's `hosts`."""

import pytest

from tests.support.triggers import Watcher, monitor

WEB = {"projects": {"web": {"hosts": ["web*"]}}}


def claimed(world, worker=None):
    return [claim.run.task for claim in world.claim(worker=worker)]


def test_a_run_goes_only_to_a_worker_on_one_of_the_hosts(world):
    warnings = world.save(WEB, site={"project": "web", "priority": 9}, other={}).warnings
    assert warnings == ["No worker has served on the hosts of the project web, so site will wait until one does."]
    world.run("site"), world.run("other")
    assert [claim.run.task for claim in world.claim(limit=1)] == ["other"]
    assert claimed(world) == []
    assert "no live worker serves the category default on the host web*" in world.why("site").text
    (finding,) = [each for each in world.doctor() if each.check == "unserved"]
    assert "among the hosts of the project web, and 1 run waits" in finding.cause
    assert claimed(world, world.add_worker(machine="WEB1")) == ["site"]


def test_queued_runs_follow_a_change_of_the_hosts(world):
    world.save(site={"project": "web", "concurrency": 5})
    world.run("site")
    assert claimed(world) == ["site"]
    world.run("site")
    world.save(WEB)
    assert claimed(world) == []
    world.save({"projects": {"web": {"hosts": ["here"]}}})
    assert claimed(world) == ["site"]


def test_a_worker_that_has_not_heard_of_new_hosts_takes_nothing(sqlite_world):
    world = sqlite_world
    world.save(site={"project": "web"})
    world.run("site")
    with world.store.read() as tx:
        earlier = tx.cache["catalog"]
    world.save(WEB)
    with world.store.read() as tx:
        tx.cache["catalog"] = earlier
    assert claimed(world) == []


def test_a_run_for_a_host_that_is_no_longer_allowed_fails_there(sqlite_world):
    world = sqlite_world
    world.save(site={"project": "web", "host": "here"})
    world.save(WEB)
    world.run("site")
    world.work(really=True)
    assert "may not run on the host here" in world.runs("site")[0].message


def test_the_wait_alerts_once_and_reserves_no_lock(mails):
    world, lock = mails.world, {"name": "db", "mode": "exclusive"}
    world.save({**WEB, "locks": {"db": 2}}, site={"project": "web", "locks": [lock]}, other={"locks": "db"})
    world.run("site"), world.run("other")
    assert world.work() == ["other"]
    for _ in range(3):
        subjects = mails()
        world.after("1m")
    assert len(subjects) == 1 and "among the hosts of the project web" in subjects[0]


def test_only_those_workers_look_for_files_and_start_with_their_machine(sqlite_world, tmp_path):
    world = sqlite_world
    tasks = {"load": {"schedule": {"file": f"{tmp_path}/*.csv"}}, "boot": {"schedule": "@reboot"}}
    world.save(WEB, **{name: {"project": "web", **keys} for name, keys in tasks.items()})
    assert not Watcher(world)().watches and not monitor(world).tick().runs("boot")
    assert "bad_trigger" in [each.check for each in world.doctor()]
    assert list(Watcher(world, world.add_worker(machine="web1"))().watches) == ["load"]
    assert len(world.tick().runs("boot")) == 1


def test_a_forecast_with_no_worker_assumes_one_on_the_hosts(sqlite_world):
    sqlite_world.workers.clear()
    sqlite_world.at("10:30")
    sqlite_world.save(
        {"projects": {"web": {"hosts": ["web[1-3]*"]}}}, site={"project": "web", "schedule": "0 11 * * *"}
    )
    assert [run.state for run in sqlite_world.forecast("2h").runs] == ["runs"]


@pytest.mark.parametrize(("machine", "state"), [("web1", "runs"), ("db1", "blocked")])
def test_the_forecast_knows(sqlite_world, machine, state):
    sqlite_world.add_worker(machine=machine)
    sqlite_world.save(WEB, site={"project": "web", "schedule": "0 11 * * *"})
    assert [run.state for run in sqlite_world.forecast("2h").runs] == [state]
