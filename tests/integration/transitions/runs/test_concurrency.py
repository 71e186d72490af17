"""`concurrency`: how many runs of a task go at a time."""

import pytest

from duly.errors import InvalidDefinition
from duly.transitions.runs.claim import claim_runs
from tests.support.effort import effort

RETRIES = {"count": 1, "delay": "10m"}


def queue(world, count, task="remind"):
    return [run.id for run in world.run_many(task, [{}] * count)]


def test_so_many_runs_go_at_a_time_across_workers(world):
    world.save(remind={"concurrency": 3})
    other, ids = world.add_worker(), queue(world, 5)
    claims = world.claim(2) + world.claim(worker=other)
    assert [claim.run.id for claim in claims] == ids[:3]
    assert "its turn: the task remind is at its concurrency of 3" in world.show_run(ids[3]).waiting
    assert [claim.run.id for claim in world.finish(claims[1]).claim()] == [ids[3]]
    assert [claim.run.id for claim in world.claim()] == []
    forced = world.run("remind", force=True)
    assert [claim.run.id for claim in world.claim()] == [forced.id]


def test_a_run_that_waits_for_its_retry_holds_no_other_back(world):
    world.save(remind={"concurrency": 1, "retries": RETRIES})
    first, _ = queue(world, 2)
    assert world.finish(world.claim(), "failed").work() == ["remind"]
    assert [claim.run.id for claim in world.after("10m").claim()] == [first]


def test_without_the_key_why_points_to_it_and_adding_it_frees_the_runs_that_are_queued(world):
    world.save(remind={"retries": RETRIES})
    ids = queue(world, 4)
    assert world.finish(world.claim(), "failed").claim() == []
    assert "`concurrency`" in world.show_run(ids[1]).waiting
    assert "`concurrency`" in world.why("remind").model_dump_json()
    world.save(remind={"retries": RETRIES, "concurrency": 2})
    assert [claim.run.id for claim in world.claim()] == ids[1:3]
    world.save(remind={"retries": RETRIES, "concurrency": 3})
    assert [claim.run.id for claim in world.claim()] == ids[3:]


def test_once_the_key_is_dropped_the_queued_runs_and_the_retries_go_one_at_a_time(world):
    world.save(remind={"concurrency": 2, "retries": RETRIES})
    ids = queue(world, 4)
    world.finish(world.claim(), "failed").save(remind={"retries": RETRIES})
    assert [claim.run.id for claim in world.after("10m").claim()] == ids[:1]


@pytest.mark.parametrize(
    ("overlap", "states"),
    [
        ("skip", ["running", "running", "skipped"]),
        ("queue", ["running", "running", "queued"]),
        ("allow", ["running", "running", "queued"]),
        ("replace", ["stopping", "running", "queued"]),
    ],
)
def test_a_schedules_overlap_applies_only_once_that_many_are_running(world, overlap, states):
    world.at("10:00:30").save(tick={"concurrency": 2, "schedule": {"cron": "* * * * *", "overlap": overlap}})
    for _ in range(3):
        world.after("1m").tick().claim()
    assert ["stopping" if run.stopping else run.state for run in reversed(world.runs("tick"))] == states


def test_runs_of_a_package_count_against_the_task_that_is_its_step(world):
    world.save(remind={"concurrency": 2}, package={"steps": [{"task": "remind"}], "concurrency": 5})
    queue(world, 1, "package")
    queue(world, 3)
    assert [claim.run.task for claim in world.claim()] == ["package", "remind"]


def test_the_forecast_keeps_to_it(world):
    world.save(remind={"concurrency": 2})
    world.run("remind")
    claims = world.claim()
    world.after("10m").finish(claims)
    queue(world, 3)
    assert [run.starts_at.strftime("%H:%M") for run in world.forecast().runs] == ["10:10", "10:10", "10:20"]


def test_a_claim_does_not_read_the_runs_that_wait_for_their_turn(world):
    def effort_behind(count, task):
        world.save(**{task: {"concurrency": 2}})
        queue(world, count, task)
        world.finish(world.claim()[0])
        with world.store.write() as tx, effort(tx) as counted:
            assert len(claim_runs(tx, tx.now, world.worker.claimant, 10).claims) == 1
        return counted.spent

    assert effort_behind(200, "short") * 2 > effort_behind(2000, "long")


def test_it_is_refused_with_a_window(sqlite_world):
    with pytest.raises(InvalidDefinition, match="Drop 'concurrency', or the window"):
        sqlite_world.save(load={"window": True, "concurrency": 2})
