"""Keyed runs, and runs that are queued in bulk."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from duly.errors import BadValue, NotFound, Refused
from duly.model.permissions import Actor

HOUR = timedelta(hours=1)


@pytest.fixture
def world(world):
    world.save(remind={"retries": {"count": 1, "delay": "10m"}}, other={"project": "books"})
    return world


def test_a_key_has_one_pending_run_and_is_free_again_once_that_has_ended(world):
    first = world.run("remind", key="k", due=HOUR, params={"n": 1})
    again = world.run("remind", key="k", params={"n": 2})
    assert (again.id, again.due_at, again.created, first.created) == (first.id, world.time("11:00"), False, True)
    (claim,) = world.after("1h").claim()
    assert (world.run("remind", key="k").id, world.show_run(first.id).params) == (first.id, {"n": 1})
    second = world.finish(claim).run("remind", key="k")
    world.run("remind", key="another")
    assert [(run.id, run.key) for run in world.runs(key="k")] == [(second.id, "k"), (first.id, "k")]


def test_callers_that_race_for_a_key_all_get_one_run(world):
    together = threading.Barrier(4)

    def queue(_):
        together.wait()
        return [world.run("remind", key=f"k{number}") for number in range(10)]

    with ThreadPoolExecutor(4) as pool:
        by_key = list(zip(*pool.map(queue, range(4)), strict=True))
    assert [(len({run.id for run in runs}), sum(run.created for run in runs)) for runs in by_key] == [(1, 1)] * 10


def test_replace_moves_a_queued_run_and_keeps_its_parameters_unless_others_are_given(world):
    first = world.run("remind", key="k", params={"n": 1})
    behind = world.run("remind")
    moved = world.run("remind", key="k", due=24 * HOUR, replace=True)
    assert (moved.id, str(moved.business_date), world.show_run(first.id).params) == (first.id, "2027-01-05", {"n": 1})
    (claim,) = world.claim()
    assert claim.run.id == behind.id
    world.finish(claim).run("remind", key="k", params={"n": 2}, replace=True)
    assert (world.work(), world.show_run(first.id).due_at) == ([], moved.due_at)
    assert (world.after("24h").work(), world.show_run(first.id).params) == (["remind"], {"n": 2})


def test_replace_keeps_the_time_and_the_business_date_that_a_batch_leaves_out(world):
    first = world.run("remind", key="a", due=HOUR, business_date="2027-01-01")
    wanted = [{"key": "a", "params": {"n": 1}}, {"key": "b", "due": HOUR}, {"key": "b", "params": {"n": 2}}]
    assert {run.due_at for run in world.run_many("remind", wanted, replace=True)} == {first.due_at}
    assert str(world.show_run(first.id).business_date) == "2027-01-01"


@pytest.mark.parametrize("replace", [False, True])
@pytest.mark.parametrize("in_bulk", [False, True])
def test_a_cancelled_run_that_is_still_stopping_leaves_its_key_to_a_new_one(world, replace, in_bulk):
    world.run("remind", key="k")
    (claim,) = world.claim()
    world.cancel(key="k")
    if in_bulk:
        (new,) = world.run_many("remind", [{"key": "k", "due": HOUR}], replace=replace)
    else:
        new = world.run("remind", key="k", due=HOUR, replace=replace)
    world.finish(claim, "cancelled")
    assert (new.created, [run.id for run in world.runs(key="k", state="pending")]) == (True, [new.id])


def test_parameters_that_have_no_names_are_refused(world):
    with pytest.raises(BadValue, match="gives values by name"):
        world.run("remind", params=[1])


def test_replace_leaves_a_running_run_and_supersedes_one_that_waits_for_its_retry(world):
    first = world.run("remind", key="k", params={"n": 1})
    (claim,) = world.claim()
    kept = world.run("remind", key="k", due=HOUR, replace=True)
    assert (kept.id, kept.state, "not replaced" in kept.notes[-1]) == (first.id, "running", True)
    new = world.finish(claim, "failed").run("remind", key="k", due=HOUR, replace=True)
    assert (world.show_run(first.id).reason, new.created, world.show_run(new.id).params) == ("replaced", True, {"n": 1})


def test_cancelling_by_key(world):
    run = world.run("remind", key="k", due=HOUR)
    assert (world.cancel(key="k").id, world.after("2h").work()) == (run.id, [])
    with pytest.raises(NotFound, match="No queued or running run has the key 'k'"):
        world.cancel(key="k")
    with pytest.raises(BadValue, match="one of the two"):
        world.cancel(run.id, key="k")


def test_a_retry_by_hand_is_refused_while_another_run_has_the_key(world):
    old = world.cancel(world.run("remind", key="k").id)
    new = world.run("remind", key="k")
    with pytest.raises(Refused, match=f"run {new.id} has its key"):
        world.retry(old.id)
    world.cancel(new.id)
    assert world.retry(old.id).key == "k"


def test_another_tasks_key_is_refused_and_shows_nothing_of_a_hidden_project(world):
    world.run("other", key="k")
    with pytest.raises(Refused, match="belongs to run 1 of other"):
        world.run("remind", key="k", replace=True)
    limited = world.acting_as(Actor("ann", "operator", frozenset({"default"})))
    with pytest.raises(Refused, match="belongs to a run of another task"):
        limited.run("remind", key="k")
    with pytest.raises(NotFound):
        limited.cancel(key="k")
    assert limited.runs(key="k") == []


@pytest.mark.parametrize("keys", [{"key": ""}, {"key": 42}, {"key": "k" * 256}, {"key": "a\0"}, {"replace": True}])
def test_a_bad_key_is_refused(world, keys):
    with pytest.raises(BadValue, match="key"):
        world.run("remind", **keys)


def test_many_runs_come_back_in_order_and_go_in_order(world):
    held = world.run("remind", key="held", due=HOUR)
    wanted = [
        {"params": {"n": 0}},
        {"key": "a", "params": {"n": 1}},
        {"key": "held"},
        {"key": "a"},
        {"params": {"n": 2}},
    ]
    queued = world.run_many("remind", iter(wanted))
    assert [run.created for run in queued] == [True, True, False, False, True]
    assert (queued[2].id, queued[2].due_at, queued[3].id) == (held.id, held.due_at, queued[1].id)
    assert [world.show_run(queued[at].id).params for at in (0, 1, 4)] == [{"n": 0}, {"n": 1}, {"n": 2}]
    for at in 0, 1, 4:
        (claim,) = world.claim()
        assert claim.run.id == queued[at].id
        world.finish(claim)
    assert world.audit("remind")[0].detail == "3 runs"


def test_many_runs_replace_the_queued_ones(world):
    old = world.run("remind", key="a")
    wanted = [{"key": "a", "due": HOUR}, {"key": "b", "due": HOUR}, {"key": "a", "due": 2 * HOUR}]
    assert world.run_many("remind", wanted, replace=True)[0].id == old.id
    assert {run.key: run.due_at.hour for run in world.runs("remind")} == {"a": 12, "b": 11}
    assert [world.work(), world.after("1h").work(), world.after("1h").work()] == [[], ["remind"], ["remind"]]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"params": {"n": {1}}}, r"runs\[1\]: Parameters must be JSON"),
        ({"due": "soonish"}, r"runs\[1\]: .*soonish"),
        ({"parms": {}}, r"runs\[1\] .*Did you mean 'params'"),
        ({"user_id": 1}, "belong under 'params'"),
        (7, r"runs\[1\] is 7"),
        ({"key": "taken"}, "belongs to run"),
    ],
)
def test_one_bad_run_of_many_is_named_and_none_is_queued(world, bad, message):
    world.run("other", key="taken")
    with pytest.raises((BadValue, Refused), match=message):
        world.run_many("remind", [{"key": "good"}, bad])
    assert world.runs("remind") == []


def test_too_many_runs_are_refused_without_reading_them_all(sqlite_world):
    with pytest.raises(BadValue, match="100,000"):
        sqlite_world.run_many("remind", iter(dict, None))


def test_a_run_is_audited_once_and_not_when_its_key_was_taken(world):
    for _ in range(2):
        run = world.run("other", key="k", business_date="2027-01-02", force=True)
    (entry,) = (each for each in world.audit("other") if each.action == "run")
    assert (entry.at, entry.actor, entry.kind) == (world.now, "tester", "task")
    assert entry.detail == f"run {run.id}, for 2027-01-02, forced"
    assert entry in world.acting_as(Actor("ann", "viewer", frozenset({"books"}))).audit("other")
