"""A pause that holds all runs, also those that people and programs queue."""

from datetime import timedelta

import pytest

from duly.engine.maintenance.expectation_monitor import ExpectationMonitor

HOUR = timedelta(hours=1)


@pytest.fixture(params=[{}, {"concurrency": 2}], ids=["serial", "concurrent"])
def keys(request):
    return {"retries": {"count": 1, "delay": "10m"}, **request.param}


def test_delayed_runs_new_runs_and_retries_wait_for_the_resume(world, keys):
    world.save(remind=keys)
    world.run("remind")
    world.finish(world.claim(), "failed")
    delayed = world.run("remind", due=HOUR)
    assert world.pause("remind", hold_all=True, reason="No mail") == ["remind"]
    world.run_many("remind", [{}] * 30)
    assert "its time" in world.show_run(delayed.id).waiting
    assert world.after("2h").work() == []
    assert "with all its runs held, by tester at 2027-01-04 10:00 UTC (No mail)" in world.show_run(delayed.id).waiting
    assert (world.why("remind").cause, world.why("remind").command) == ("paused", "duly resume remind")
    assert [run for run in world.forecast().runs if run.starts_at] == []
    assert "overdue_runs" not in [finding.check for finding in world.doctor()]
    world.resume("remind")
    assert world.work() == ["remind"] * 32


def test_a_plain_pause_holds_none_until_it_is_asked_to_and_the_next_one_is_plain_again(world):
    world.save(remind={})
    for hold_all, ran in (False, ["remind"]), (True, []):
        assert world.pause("remind", hold_all=hold_all) == ["remind"]
        world.run("remind")
        assert (world.work(), world.show("remind").pause_holds_all) == (ran, hold_all)
    assert world.audit("remind")[1].action == "hold"
    world.resume("remind")
    world.pause("remind")
    assert world.work() == ["remind"]


def test_a_forced_run_is_not_held(world, keys):
    world.save(remind=keys)
    world.pause("remind", hold_all=True)
    world.run("remind")
    forced = world.run("remind", force=True)
    assert [claim.run.id for claim in world.claim()] == [forced.id]


def test_a_timed_hold_begins_and_ends_by_itself_within_a_plain_pause(world, keys):
    world.save(remind=keys)
    world.pause("remind")
    world.pause("remind", start="11:00", duration="1h", hold_all=True)
    early, held = (world.run("remind", due=world.time(at)) for at in ("10:30", "11:30"))
    assert [run.starts_at for run in world.forecast().runs] == [early.due_at, world.time("12:00")]
    assert world.at("10:30").work() == ["remind"]
    assert world.at("11:30").claim() == []  # no scheduler has begun the pause yet
    assert "until 2027-01-04 12:00 UTC" in world.show_run(held.id).waiting
    assert (world.work(), world.at("12:00").work()) == ([], ["remind"])


@pytest.mark.parametrize("times", [{}, {"duration": "2h"}])
def test_a_held_run_is_late_only_from_the_end_of_the_hold(world, times):
    world.save(remind={"expect": {"start_within": {"limit": "5m", "then": "cancel"}}})
    monitor, run = ExpectationMonitor(world.store, world.settings), world.run("remind")
    world.pause("remind", hold_all=True, **times)

    def state_after(length):
        world.after(length).tick()
        monitor.step()
        return world.show_run(run.id).state

    assert [state_after("1h"), state_after("1h")] == ["queued", "queued"]
    world.resume("remind")
    assert [state_after("4m"), state_after("2m")] == ["queued", "cancelled"]
