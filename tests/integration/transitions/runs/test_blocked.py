"""A blocked run costs a claim nothing, and comes back when its blocker ends."""

from datetime import timedelta

import pytest

from duly.engine.maintenance.rescuer import Rescuer
from duly.model.runs.outcome import Outcome
from duly.store.definitions import tasks
from duly.store.runs.new_runs import RunTrigger
from duly.timing.instants import DAY
from duly.transitions.runs.claim import claim_all, claim_runs
from duly.transitions.runs.enqueue import enqueue, enqueue_many
from duly.transitions.runs.finish import AttemptResult, finish_attempts
from tests.support.effort import effort

PARALLEL = {"schedule": {"cron": "0 0 1 1 *", "overlap": "allow"}}
EXCLUSIVE = {"locks": [{"name": "db", "mode": "exclusive"}]}


def names(claims):
    return [claim.run.task for claim in claims]


def queue_runs(world, task, count, ahead=0):
    with world.store.write() as tx:
        template, at = tasks.run_template(tasks.get(tx, task)), tx.now + ahead
        trigger = RunTrigger("schedule", None, at, at, at)
        for _ in range(count if ahead else 0):
            enqueue(tx, tx.now, template, trigger)
        enqueue_many(tx, tx.now, [(template, trigger)] * (0 if ahead else count))


def pause(world):
    world.pause("hog")


def hold(world):
    world.hold_lock("db")


def start_one(world):
    world.run("hog")
    world.claim()


LOADS = {
    "paused": ({}, pause, 0),
    "paused and parallel": (PARALLEL, pause, 0),
    "behind a running one": ({}, start_one, 0),
    "not due": ({}, None, DAY),
    "for a lock": ({**PARALLEL, "locks": ["db"]}, hold, 0),
    "for an exclusive lock": ({**PARALLEL, **EXCLUSIVE}, hold, 0),
    "paused with a reservation": ({**PARALLEL, **EXCLUSIVE}, pause, 0),
    "for a serial project": ({**PARALLEL, "project": "books"}, start_one, 0),
    "for another host": ({**PARALLEL, "host": "elsewhere"}, None, 0),
    "for another host, with a reservation": ({**PARALLEL, **EXCLUSIVE, "host": "elsewhere"}, None, 0),
    "for a program": ({**PARALLEL, "python": "app:job", "registered": True}, None, 0),
}


@pytest.mark.parametrize("load", LOADS)
def test_a_bystander_costs_the_same_beside_ten_times_as_many_blocked_runs(world, load):
    keys, block, ahead = LOADS[load]
    shares_the_lock = "reservation" in load
    shared = {"projects": {"books": {"serial": True}}, "locks": {"db": {"capacity": 2}}}
    world.save(shared, hog={**keys, "priority": 9}, bystander={"locks": ["db"] if shares_the_lock else ["own"]})
    if block:
        block(world)
    efforts = []
    for count in (60, 540):
        queue_runs(world, "hog", count, ahead)
        for _ in range(3):  # the first claims block them, and PostgreSQL learns which index entries are dead
            world.run("bystander")
            with world.store.write() as tx, effort(tx) as counted:
                claims = claim_all(tx, tx.now, world.worker.claimant, 5)
                finish_attempts(tx, tx.now, [AttemptResult(claim, Outcome()) for claim in claims])
            assert names(claims) == ["bystander"]
        efforts.append(counted.spent)
    assert 0 < efforts[1] < 1.5 * efforts[0]


def test_a_worker_beside_blocked_runs_has_nothing_to_look_at_again(world):
    world.save(hog={})
    queue_runs(world, "hog", 50)
    world.pause("hog")
    world.claim()
    with world.store.write() as tx:
        assert claim_runs(tx, tx.now, world.worker.claimant, 5)[:2] == ([], None)
        assert not tx.topics


def test_one_free_slot_goes_to_a_bystander_behind_waiters_that_all_need_other_locks(world):
    waiters = {f"load{n:03}": {"locks": ["db", f"table{n}"], "schedule": "0 10 * * *"} for n in range(250)}
    world.save(**waiters, bystander={})
    first = world.tick().claim(1)
    world.after("1s").run("bystander")
    with world.store.write() as tx:
        assert names(claim_runs(tx, tx.now, world.worker.claimant, 1).claims) == ["bystander"]
    assert world.why("load249").cause == "lock"
    assert world.finish(first).work() == list(waiters)[1:]


def test_a_free_lock_goes_to_the_last_waiter_if_all_before_it_also_need_a_busy_one(world):
    waiters = {f"both{n}": {"locks": ["a", "b"]} for n in range(40)}
    world.save(**waiters, last={"locks": ["a"]})
    for lock in "ab":
        world.hold_lock(lock)
    for name in (*waiters, "last"):
        world.after("1s").run(name)
    assert world.claim() == []
    world.free_lock("a")
    assert names(world.claim()) == ["last"]


def test_waiters_whose_worker_is_gone_do_not_keep_a_free_lock_from_the_others(world):
    far = world.add_worker(machine="far")
    world.save(remote={**PARALLEL, "locks": ["db"], "host": "far", "priority": 9}, local={"locks": ["db"]})
    world.hold_lock("db")
    queue_runs(world, "remote", 40)
    world.run("local")
    assert world.claim() == world.claim(worker=far) == []
    world.free_lock("db")
    assert names(world.claim()) == ["local"]


@pytest.mark.parametrize(
    ("keys", "before", "after"),
    [
        ({"locks": ["db"]}, {"locks": {"db": {"capacity": 1}}}, {"locks": {"db": {"capacity": 30}}}),
        ({"project": "p"}, {"projects": {"p": {"serial": True}}}, {"projects": {"p": {"serial": False}}}),
    ],
)
def test_an_edit_that_makes_room_releases_the_waiters(world, keys, before, after):
    world.save(before, job={**PARALLEL, **keys})
    queue_runs(world, "job", 30)
    assert len(world.claim()) == 1
    world.save(after)
    assert len(world.claim()) == 29


def test_a_run_by_hand_goes_ahead_once_the_runs_before_it_are_paused(world):
    world.save(job={"retries": {"count": 1, "delay": "1h"}})
    queue_runs(world, "job", 3)
    world.finish(world.claim(), "failed")
    by_hand = world.run("job")
    assert world.claim() == []
    world.pause("job")
    assert [claim.run.id for claim in world.claim()] == [by_hand.id]


def lose_the_worker(world, far):
    rescuer = Rescuer(world.store, world.settings)
    rescuer.step()
    world.claim()
    world.workers.remove(far)
    world.after(world.settings.lease + timedelta(seconds=1))
    rescuer.step()


@pytest.mark.parametrize(
    "lapse",
    [
        lambda world, far: world.cancel(world.runs("writer")[0].id),
        lambda world, far: world.pause("writer"),
        lose_the_worker,
    ],
)
def test_readers_go_on_when_the_writer_that_they_wait_behind_cannot(world, lapse):
    far = world.add_worker(machine="far")
    world.save({"locks": {"db": {"capacity": 2}}}, writer={**EXCLUSIVE, "host": "far"}, reader={"locks": ["db"]})
    queue_runs(world, "writer", 1)
    world.run("reader")
    assert world.claim() == []
    assert "reserved for run" in world.why("reader").text
    lapse(world, far)
    assert names(world.claim()) == ["reader"]


def test_a_worker_takes_the_runs_of_all_its_categories_in_one_order(world):
    routes = {"a": {"category": "x"}, "b": {"host": "here"}, "c": {}, "d": {"category": "x", "priority": 1}}
    world.save(**{name: {**keys, "schedule": "0 10 * * *"} for name, keys in routes.items()})
    assert [name for _ in routes for name in names(world.tick().claim(1))] == ["d", "a", "b", "c"]
