"""Runs that are queued and then skipped share a record, and push no real run out."""

from contextlib import closing
from datetime import timedelta

import pytest

from duly.engine.maintenance.pruner import Pruner
from duly.errors import Refused
from duly.transitions.runs.claim import claim_all
from tests.support.effort import effort
from tests.support.world import World

NEVER = {"succeeded": "other"}
MINUTELY = "* * * * *"


@pytest.fixture
def world(world):
    return world.at("10:00:01")


def test_skips_in_a_row_share_a_record_that_why_explains(world):
    world.save(other={}, job={"schedule": MINUTELY, "when": [{**NEVER, "within": "90s"}]})
    world.until("10:05")
    world.run("other")
    world.until("10:10")
    assert world.history_of("job") == [
        ("10:01", "skipped", "condition", 5),
        ("10:06", "succeeded", None, 1),
        ("10:07", "skipped", "condition", 4),
    ]
    why = world.why("job", at=world.time("10:03"))
    assert (why.cause, "as one of 5" in why.text) == ("condition", True)
    assert why.command == "duly run job --due 2027-01-04T10:03:00+00:00"
    with pytest.raises(Refused, match="stands for 4 occurrences"):
        world.retry(world.runs("job")[0].id)


def test_the_record_keeps_its_id_and_the_log_of_one_check(world):
    world.save(job={"schedule": MINUTELY, "when": [{"command": "echo checked; false"}]})
    ids = set()
    for _ in range(3):
        world.after("1m").work(really=True)
        ids |= {run.id for run in world.runs("job")}
    assert (len(ids), world.runs("job")[0].count) == (1, 3)
    assert [line.text for line in world.logs("job")].count("checked") == 1


def test_a_run_that_has_waited_can_still_be_looked_up(world):
    world.save(other={}, job={"schedule": "*/10 * * * *", "when": [{**NEVER, "wait": "2m"}]})
    world.until("10:21")
    waiting = world.runs("job")[0]
    world.until("10:25")
    ended = world.show_run(waiting.id)
    assert (waiting.state, ended.state, ended.last_due_at) == ("queued", "skipped", world.time("10:20"))
    assert world.history_of("job") == [("10:10", "skipped", "condition", 2)]


def test_checks_that_end_out_of_order_share_a_record(world):
    world.save(job={"schedule": {"cron": MINUTELY, "overlap": "allow"}, "when": [{"file_exists": "/absent"}]})
    claims = [claim for _ in range(5) for claim in world.after("1m").tick().claim()]
    for index in (4, 0, 2, 3, 1):
        world.perform(claims[index])
    assert world.history_of("job") == [("10:01", "skipped", "condition", 5)]
    assert world.runs("job")[0].last_due_at == world.time("10:05")


def test_skips_of_events_and_for_a_lock_share_records(world):
    world.save(
        other={},
        holder={"locks": ["db"]},
        source={"schedule": MINUTELY},
        follower={"schedule": {"event": {"type": "succeeded", "tasks": ["source"]}}, "when": [NEVER]},
        sample={"schedule": MINUTELY, "locks": [{"name": "db", "if_busy": "skip"}]},
    )
    world.run("holder")
    world.claim()
    world.until("10:20")
    assert world.history_of("follower") == [("10:01:01", "skipped", "condition", 20)]
    assert world.history_of("sample") == [("10:01", "skipped", "lock", 20)]


def test_a_run_started_or_retried_by_hand_keeps_its_own_record(world):
    world.save(other={}, job={"schedule": MINUTELY, "when": [NEVER]})
    world.until("10:01")
    world.retry(world.runs("job")[0].id)
    world.until("10:02")
    world.after("10s").run("job")
    world.work()
    world.after("10s").run("job")
    world.work()
    assert [(at, count) for at, _, _, count in world.history_of("job")] == [
        (at, 1) for at in ("10:01", "10:02", "10:02:10", "10:02:20")
    ]


def test_a_skip_costs_the_same_however_long_the_history(world):
    world.save(other={}, job={"schedule": MINUTELY, "when": [NEVER]})

    def cost():
        world.until(world.now + timedelta(minutes=2))
        world.after("1m").tick()
        with world.store.write() as tx, effort(tx) as counted:
            claim_all(tx, tx.now, world.worker.claimant, 1)
        return counted.spent

    short = cost()
    for _ in range(150):
        world.run("job")
    assert cost() < 2 * short + 20


@pytest.mark.parametrize("by_hand", [False, True])
def test_skips_with_records_of_their_own_push_no_real_run_out(store_url, by_hand):
    with closing(World(store_url, keep_runs=3)) as world:
        world.save(other={}, job={"when": [NEVER]})
        real = world.run("job", force=True), world.run("job", force=True)
        for _ in range(10):
            world.after("1s").run("job")
            world.work()
        world.after("1m")
        if by_hand:
            world.purge(keep=3)
        else:
            pruner = Pruner(world.store, world.settings)
            while pruner.step() < 1:
                pass
        assert [run.state for run in world.runs("job")] == ["skipped"] * 3 + ["succeeded"] * len(real)
