import resource
import sys
import threading

import pytest

from duly.engine.maintenance.expectation_monitor import ExpectationMonitor
from duly.errors import InvalidDefinition
from duly.model.alerts.expect import Expect
from duly.model.runs.outcome import Measures
from duly.store.runs import results
from tests.support.world import window_of


def takes(world, task, duration, state="succeeded", **fields):
    world.run(task)
    claims = world.claim()
    world.after(duration).finish(claims, state, **fields)


def states(world, task):
    return [(state, reason) for _, state, reason, _ in world.history_of(task)]


def test_every_spelling_comes_back_as_one():
    expect = Expect.model_validate(
        {
            "max_runtime": {"limit": "2.5 X", "then": ["Notify", {"run": "tidy"}, "run:tidy", "run: page"]},
            "finish_by": "6:30",
            "start_within": 90,
            "max_memory": {"limit": "1KiB", "then": "fail"},
        }
    )
    assert expect.to_data() == {
        "max_runtime": {"limit": "2.5x", "then": ["notify", "run: tidy", "run: page"]},
        "finish_by": {"limit": "06:30"},
        "start_within": {"limit": "1m30s"},
        "max_memory": {"limit": 1024, "then": ["fail"]},
    }
    assert Expect.model_validate(expect.to_data()) == expect
    assert expect.tasks_to_run() == ("tidy", "page")


@pytest.mark.parametrize(
    ("expect", "complaint"),
    [
        ({"max_runtime": "0.5x"}, "a multiple above 1"),
        ({"max_runtime": "soon"}, "not a duration"),
        ({"max_runtime": {"limit": "1m", "then": "cancle"}}, "Did you mean 'cancel'"),
        ({"max_runtime": {"limit": "1m", "then": ["cancel", "fail"]}}, "not both"),
        ({"max_runtime": {"limit": "1m", "then": []}}, "at least one reaction"),
        ({"max_runtime": {"limit": "1m", "then": {"run": "nobody"}}}, "nobody"),
        ({"success_every": {"limit": "1h", "then": "fail"}}, "leaves no run to fail"),
    ],
)
def test_a_bad_expectation_is_refused_with_its_cure(sqlite_world, expect, complaint):
    with pytest.raises(InvalidDefinition, match=complaint):
        sqlite_world.save(job={"expect": expect})


def test_a_multiple_of_the_usual_time_waits_for_a_history_and_follows_its_median(world, mails):
    world.save(job={"expect": {"max_runtime": "3x"}})
    for duration in ("1m", "2m", "1h", "6m"):
        takes(world, "job", duration)
    assert mails() == []
    takes(world, "job", "6m1s")
    assert mails() == ["job ran too long"]
    assert "3x its usual 2m" in mails.text


def test_cancel_stops_a_long_run_without_an_alert_or_a_retry(world, mails):
    world.save(job={"retries": 3, "expect": {"max_runtime": {"limit": "1m", "then": "cancel"}}})
    world.run("job")
    claims = world.claim()
    world.after("2m")
    mails()
    world.finish(claims, "failed")
    assert (states(world, "job"), mails()) == ([("cancelled", "max_runtime")], [])


@pytest.mark.slow
@pytest.mark.parametrize(("then", "subject"), [("fail", "job failed"), (["notify", "fail"], "job ran too long")])
def test_fail_stops_each_attempt_and_alerts_once(world, mails, then, subject):
    world.save(job={"retries": {"count": 1, "delay": "1s"}, "expect": {"max_runtime": {"limit": "1m", "then": then}}})
    run = world.run("job")
    for _ in range(2):
        claims = world.after("1s").claim()
        world.after("2m")
        mails()
        assert world.show_run(run.id).stopping
        world.finish(claims, "cancelled")
    assert (states(world, "job"), mails()) == ([("failed", "max_runtime")], [subject])
    takes(world, "job", "1s")
    assert mails() == [subject, "job has recovered"]


def test_too_few_rows_with_fail_keep_the_watermark_and_are_retried(world, mails):
    expect = {"rows_written": {"limit": 10, "then": "fail"}}
    world.save(load={"window": {"start": "*-1h"}, "retries": {"count": 1, "delay": "1s"}, "expect": expect})
    world.run("load")
    (first,) = world.claim()
    world.finish(first, measures=Measures(rows_written=9))
    assert world.show("load").data_through == world.time("09:00")
    (second,) = world.after("1s").claim()
    assert window_of(second) == window_of(first)
    world.finish(second, measures=Measures(rows_written=10))
    assert (world.show("load").data_through, mails()) == (world.time("10:00"), [])


def test_a_retry_after_a_failed_expectation_runs_the_steps_again(sqlite_world, tmp_path):
    steps = [{"name": "one", "command": f"echo x >> {tmp_path}/witness"}]
    expect = {"rows_written": {"limit": 1, "then": "fail"}}
    sqlite_world.save(job={"steps": steps, "retries": {"count": 1, "delay": "1s"}, "expect": expect})
    sqlite_world.run("job")
    sqlite_world.work(really=True)
    sqlite_world.after("1s").work(really=True)
    assert (tmp_path / "witness").read_text() == "x\nx\n"


def test_a_run_that_ends_too_soon_still_succeeds_unless_told_to_fail(world, mails):
    world.save(job={"expect": {"min_runtime": "1m", "rows_written": 1}})
    takes(world, "job", "1m", measures=Measures(rows_written=1))
    takes(world, "job", "2s")
    assert (states(world, "job"), mails()) == ([("succeeded", None)] * 2, ["job ended too soon"])
    assert "reported no rows written" in mails.text


def test_memory_is_judged_while_the_job_runs(world, mails):
    world.save(job={"expect": {"max_memory": {"limit": "1MiB", "then": ["notify", "cancel"]}}})
    run = world.run("job")
    world.claim()
    with world.store.write() as tx:
        results.save_measures(tx, [(run.id, Measures(peak_memory=2**21))])
    assert mails() == ["job took too much memory"]
    assert world.show_run(run.id).stopping


@pytest.mark.slow
def test_the_memory_of_a_real_command_is_judged_at_its_end(sqlite_world):
    # On Linux a child's peak is known only if it is above its parent's, which depends on the tests before this one.
    own_peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 if sys.platform == "linux" else 0
    command = [sys.executable, "-c", f"b'x' * {max(400_000_000, own_peak * 5 // 4)}"]
    sqlite_world.save(job={"command": command, "expect": {"max_memory": {"limit": "300MB", "then": "fail"}}})
    sqlite_world.run("job")
    sqlite_world.work(really=True)
    assert states(sqlite_world, "job") == [("failed", "max_memory")]


def test_finish_by_is_the_next_such_local_time_after_the_due_time(world, mails):
    world.save(night={"schedule": "0 22 * * *", "timezone": "Europe/Berlin", "expect": {"finish_by": "06:00"}})
    claims = world.at("21:00").tick().claim()
    assert world.at("2027-01-05 05:00") and mails() == []
    assert world.after("1s") and mails() == ["night did not finish in time"]
    world.finish(claims)
    assert len(mails()) == 1


def test_a_late_finish_that_no_watcher_saw_fails_but_its_retry_may_succeed(world, mails):
    expect = {"finish_by": {"limit": "10:30", "then": "fail"}}
    world.save(job={"retries": {"count": 1, "delay": "1s"}, "expect": expect})
    takes(world, "job", "31m")
    assert states(world, "job") == [("queued", "finish_by")]
    mails()
    world.after("1s").work()
    assert (states(world, "job"), mails()) == ([("succeeded", None)], [])


@pytest.mark.parametrize(
    ("then", "subject"), [("fail", "job failed"), (["fail", "notify"], "job did not start in time")]
)
def test_a_queued_run_that_is_to_fail_ends_as_failed_alerts_once_and_can_be_retried(world, mails, then, subject):
    world.save(
        job={"expect": {"start_within": {"limit": "5m", "then": then}}},
        after={"schedule": {"event": {"type": "failed", "tasks": ["job"]}}},
    )
    run = world.run("job")
    world.after("6m")
    assert (mails(), states(world, "job")) == ([subject], [("failed", "start_within")])
    assert (world.show("job").state, world.work()) == ("error", ["after"])
    world.after("1m").retry(run.id)
    mails()
    world.work()
    assert mails() == [subject, "job has recovered"]


def test_lateness_counts_neither_a_pause_nor_a_past_due_time_given_by_hand(world, mails):
    world.save(job={"schedule": "every 1d", "expect": {"start_within": "5m"}})
    world.tick().pause("job")
    assert world.after("1h") and mails() == []
    world.resume("job")
    world.run("job", due="*-3d")
    assert world.after("4m") and mails() == []
    assert (world.work(), mails()) == (["job", "job"], [])


@pytest.mark.slow
def test_success_every_counts_from_saving_then_from_each_success_and_not_while_paused(world, mails):
    world.save(job={"expect": {"success_every": "1h"}})
    assert world.at("11:00") and mails() == []
    assert world.at("11:00:01") and mails() == ["job has not succeeded for 1h"]
    mails.restart()
    assert world.at("13:10") and len(mails()) == 1
    takes(world, "job", "20m")
    assert [world.at(time) and len(mails()) for time in ("14:29", "14:31")] == [1, 2]
    takes(world, "job", "1m")
    world.pause("job")
    assert world.at("20:00") and len(mails()) == 2
    world.resume("job")
    assert [world.at(time) and len(mails()) for time in ("20:59", "21:01")] == [2, 3]


def test_failures_in_a_row_pause_the_task_once_and_again_after_resuming(world, mails):
    expect = {"failures_in_a_row": {"limit": 3, "then": ["pause", "notify"]}}
    world.save(job={"schedule": "every 1m", "expect": expect})
    assert len(world.until("10:10", state="failed")) == 3
    assert mails() == ["job failed", "job failed 3 times in a row"]
    assert (world.show("job").state, world.audit("job")[0].actor) == ("paused", "duly")
    world.resume("job")
    assert len(world.until("10:20", state="failed")) == 1


def test_a_reaction_runs_its_task_once_with_the_cause_however_many_nodes_race(world):
    world.save(job={"expect": {"max_runtime": {"limit": "1m", "then": {"run": "dump"}}}}, dump={})
    run = world.run("job")
    claims = world.claim()
    world.after("2m")
    threads = [threading.Thread(target=ExpectationMonitor(world.store, world.settings).step) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(world.runs("dump")) == 1
    world.finish(claims)
    (reaction,) = world.runs("dump")
    assert (reaction.origin, reaction.cause["run_id"], reaction.cause["expectation"]) == (
        "reaction",
        run.id,
        "max_runtime",
    )


def test_reactions_do_not_go_round_for_ever_even_through_events(world):
    world.save(
        itself={"expect": {"rows_written": {"limit": 1, "then": "run: itself"}}},
        a={
            "expect": {"rows_written": {"limit": 1, "then": "run: b"}},
            "schedule": {"event": {"type": "succeeded", "tasks": ["b"]}},
        },
        b={},
    )
    world.run("itself")
    assert world.work() == ["itself", "itself"]
    world.run("a")
    assert world.work() == ["a", "b", "a"]
    assert states(world, "b")[-1] == ("skipped", "loop")


def test_a_timetable_entry_replaces_the_tasks_expectations_key_by_key_in_its_own_zone(world, mails):
    entries = [
        {"task": "job", "at": "20:00", "expect": {"max_runtime": "1h"}},
        {"task": "plain", "at": "20:00", "expect": {"finish_by": "20:05"}},
    ]
    timetables = {"night": {"timezone": "Asia/Tokyo", "entries": entries}}
    world.save({"timetables": timetables}, job={"expect": {"max_runtime": "1m", "rows_written": 1}}, plain={})
    world.start_timetable("night")
    claims = world.at("11:00").tick().claim()
    assert world.after("6m") and mails() == ["plain did not finish in time"]
    world.finish(claims)
    assert mails()[1:] == ["job wrote too few rows"]


def test_an_entrys_success_every_counts_only_once_its_timetable_is_started(world, mails):
    entries = [{"task": "job", "at": "23:00", "expect": {"success_every": "1h"}}]
    world.save({"timetables": {"night": {"entries": entries}}}, job={})
    assert world.at("13:00") and mails() == []
    world.at("13:30").start_timetable("night")
    assert [world.at(time) and len(mails()) for time in ("14:29", "14:31")] == [0, 1]


def test_a_missed_timetable_entry_alerts(world, mails):
    world.save({"timetables": {"night": {"entries": [{"task": "job", "at": "11:00"}]}}}, job={})
    world.start_timetable("night")
    world.at("12:00").tick()
    assert mails() == ["job missed a run"]


def test_an_entrys_success_every_counts_afresh_when_its_timetable_is_resumed(world, mails):
    entries = [{"task": "job", "at": "23:00", "expect": {"success_every": "1h"}}]
    world.save({"timetables": {"night": {"entries": entries}}}, job={})
    world.start_timetable("night")
    world.suspend_timetable("night")
    world.at("13:30").resume_timetable("night")
    assert [world.at(time) and len(mails()) for time in ("13:31", "14:29", "14:31")] == [0, 0, 1]


def test_fail_takes_an_atomic_run_back_and_its_retry_does_the_work_again(world, mails, tmp_path):
    command = 'touch made; echo "written=$DULY_ATTEMPT" >> "$DULY_METRICS_FILE"'
    expect = {"rows_written": {"limit": 2, "then": ["notify", "fail"]}}
    work = {"command": command, "undo": {"command": "rm -f made"}, "cwd": str(tmp_path)}
    world.save(job={**work, "atomic": True, "expect": expect})
    run = world.run("job")
    world.work(really=True)
    assert (world.show_run(run.id).reason, (tmp_path / "made").exists()) == ("rows_written", False)
    assert mails() == ["job wrote too few rows"]
    world.retry(run.id)
    world.work(really=True)
    assert (world.show_run(run.id).state, (tmp_path / "made").exists()) == ("succeeded", True)


@pytest.mark.parametrize("expect", [{"start_within": "5m"}, {"finish_by": "11:00"}])
def test_a_retry_by_hand_is_late_only_from_when_it_was_asked_for(sqlite_world, sqlite_mails, expect):
    world = sqlite_world
    world.save(job={"expect": {key: {"limit": limit, "then": ["notify", "cancel"]} for key, limit in expect.items()}})
    run = world.run("job")
    world.cancel(run.id)
    world.at("12:00").retry(run.id)
    assert sqlite_mails() == []
    assert world.work() == ["job"]
    assert sqlite_mails() == []


def test_a_run_that_a_breach_stopped_can_be_retried(sqlite_world, sqlite_mails):
    world = sqlite_world
    world.save(job={"expect": {"max_runtime": {"limit": "1m", "then": "cancel"}}})
    run, claims = world.run("job"), world.claim()
    assert world.after("2m") and sqlite_mails() == []
    assert world.finish(claims, "cancelled").show_run(run.id).reason == "max_runtime"
    assert not world.retry(run.id).stopping
    assert (world.work(), world.show_run(run.id).state) == (["job"], "succeeded")
