import pytest

from duly.errors import InvalidDefinition


def on(kind, *tasks, **more):
    return {"schedule": {"event": {"type": kind, "tasks": list(tasks), **more}}}


def run(world, task, state="succeeded", **fields):
    world.run(task)
    (claim,) = [claim for claim in world.claim() if claim.run.task == task]
    world.finish(claim, state, **fields)
    return claim.run.id


def test_a_success_sets_off_the_waiting_task_which_records_its_cause(world):
    world.save(load={}, report=on("succeeded", "load"), alarm=on("failed", "load"))
    cause = run(world, "load", result={"rows": 3})
    assert world.work() == ["report"]
    recorded = world.runs("report")[0].cause
    assert (recorded["task"], recorded["run_id"], recorded["result"]) == ("load", cause, {"rows": 3})


def test_failed_is_raised_only_after_the_last_retry(world):
    world.save(load={"retries": {"count": 1, "delay": "1m"}}, alarm=on("failed", "load"))
    run(world, "load", "failed")
    assert world.work() == []
    world.after("1m").finish(world.claim(), "failed")
    assert world.work() == ["alarm"]


def test_starts_by_hand_and_on_schedule_are_told_apart(world):
    world.save(job={"schedule": "0 11 * * *"}, a=on("started_by_hand", "job"), b=on("started_on_schedule", "job"))
    world.run("job")
    assert world.work() == ["job", "a"]
    assert world.at("11:00").work() == ["job", "b"]


def test_scheduled_is_raised_each_time_a_task_begins_to_wait(world):
    world.save(job={"schedule": "0 11 * * *"}, echo=on("scheduled", "job"))
    assert world.work() == ["echo"]
    assert world.at("11:00").work() == ["job", "echo"]
    world.pause("job")
    world.resume("job")
    assert world.work() == ["echo"]


def test_three_events_during_a_run_give_three_runs_with_no_further_event(world):
    world.save(load={}, report=on("succeeded", "load"))
    run(world, "load")
    busy = world.tick().claim()
    for _ in range(3):
        run(world, "load")
        world.tick()
    assert world.finish(busy).work() == ["report"] * 3


def test_events_count_from_the_start_and_not_during_a_pause(world):
    late = {"schedule": {**on("succeeded", "load")["schedule"], "start": "2027-01-04 11:00"}}
    world.save(load={}, late=late, paused=on("succeeded", "load"))
    world.pause("paused")
    run(world, "load")
    world.at("11:00").resume("paused")
    assert world.work() == []
    run(world, "load")
    assert world.work() == ["late", "paused"]


def test_all_waits_for_each_task_and_within_drops_what_is_too_old(world):
    world.save(a={}, b={}, both=on("succeeded", "a", "b", all=True, within="1h"))
    run(world, "a")
    run(world, "a")
    assert world.work() == []
    run(world.after("61m"), "b")
    assert world.work() == []
    run(world.after("59m"), "a", result="fresh")
    assert world.work() == ["both"]
    assert world.runs("both")[0].cause["results"] == {"a": "fresh", "b": None}
    run(world, "b")
    assert world.work() == []


def test_an_event_outlasts_the_lack_of_a_scheduler_and_an_edit(world):
    world.save(load={}, report=on("succeeded", "load"))
    run(world, "load")
    world.after("3h").save(report={"schedule": "0 0 * * *"})
    assert world.work() == ["report"]


def test_cycles_and_unknown_tasks_are_refused_by_name(world):
    world.save(a={}, b=on("succeeded", "a"))
    with pytest.raises(InvalidDefinition, match=r"cycle: (a → b → a|b → a → b)"):
        world.save(a=on("failed", "b"))
    with pytest.raises(InvalidDefinition, match=r"unknown task 'lod'. Did you mean 'load'"):
        world.save(load={}, c=on("succeeded", "lod"))
    with pytest.raises(InvalidDefinition, match="steps of each other"):
        world.save(x={"steps": [{"task": "y"}]}, y={"steps": [{"task": "x"}]})
    assert [task.name for task in world.tasks()] == ["a", "b"]


def test_an_unmet_condition_skips_with_its_reason(world):
    world.save(load={}, report={"when": {"succeeded": "load", "within": "24h"}})
    run(world, "load")
    world.after("24h").run("report")
    assert world.work() == ["report"]
    skipped = world.after("1s").run("report")
    assert world.work() == []
    view = world.show_run(skipped.id)
    assert (view.state, view.reason, view.attempt) == ("skipped", "condition", 0)
    assert "load has not succeeded within" in view.message


def test_a_waiting_condition_holds_no_slot_and_no_lock_and_raises_no_start(world, tmp_path):
    waits = {"when": {"file_exists": f"{tmp_path}/*.csv", "wait": "2h"}, "locks": ["db"]}
    world.save(job=waits, echo=on("started_by_hand", "job"))
    started = world.run("job")
    world.work(really=True)
    view = world.show_run(started.id)
    assert (view.state, view.attempt, view.worker, world.runs("echo")) == ("queued", 0, None, [])
    assert world.locks()[0].holders == []
    (tmp_path / "in.csv").touch()
    assert world.after("30s").work(really=True) == ["job", "echo"]
    assert (world.show_run(started.id).state, world.show_run(started.id).attempt) == ("succeeded", 1)


def test_a_wait_ends_in_a_skip_and_force_passes_over_it(world):
    world.save(job={"when": {"command": "exit 1", "wait": "1m"}})
    started = world.run("job")
    world.work(really=True)
    world.after("1m").work(really=True)
    forced = world.run("job", force=True)
    world.work(really=True)
    assert [world.show_run(each.id).state for each in (started, forced)] == ["skipped", "succeeded"]


def test_a_run_that_fails_before_it_starts_is_a_failure_like_any_other(world):
    world.save(bad={}, cleanup={"schedule": {"event": {"type": "failed", "tasks": ["bad"]}}})
    world.run("bad")
    with world.store.write() as tx:
        tx.query("UPDATE duly_revisions SET definition = '{}' WHERE task = 'bad'")
    assert world.work() + world.work() == ["cleanup"]
    assert [task.name for task in world.tasks(state="error")] == ["bad"]
