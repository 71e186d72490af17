"""What blocks a task now. The world begins on Monday 2027-01-04 at 10:00 UTC."""

import pytest

from duly.errors import NotFound
from duly.model.permissions import Actor
from tests.support.timetables import night

HOURLY = "0 * * * *"


@pytest.fixture
def served(sqlite_world):
    sqlite_world.add_worker(roles=("scheduler",))
    return sqlite_world.at("10:30")


def told(world, task, cause, words, command=None):
    found = world.why(task)
    assert (found.cause, found.command) == (cause, command), found.text
    assert words in found.text
    return found


def test_a_task_that_is_simply_not_due_yet(served):
    served.save(job={"schedule": HOURLY})
    told(served, "job", "scheduled", "next due at 2027-01-04 11:00 UTC")
    served.at("11:00").work()
    assert told(served, "job", "scheduled", "and succeeded").run.state == "succeeded"


def test_paused_by_whom_and_why(served):
    served.save(**{"night job": {"schedule": HOURLY}})
    served.acting_as(Actor("ola")).pause("night job", reason="disk swap")
    told(served, "night job", "paused", "paused by ola at 2027-01-04 10:30 UTC (disk swap)", "duly resume 'night job'")


def test_draft_unscheduled_ended_and_completed(served):
    served.save(draft=True, sketch={"schedule": HOURLY})
    served.save(manual={}, over={"schedule": {"cron": HOURLY, "end": "11:00"}}, single={"schedule": {"once": True}})
    served.until("12:00", every="30m")
    told(served, "sketch", "draft", "only a draft", "duly deploy sketch")
    told(served, "manual", "unscheduled", "no schedule", "duly run manual")
    told(served, "over", "ended", "ended at 2027-01-04 11:00", "duly run over")
    told(served, "single", "completed", "run once", "duly run single")


def test_no_scheduler_is_alive(sqlite_world):
    sqlite_world.at("10:30").save(job={"schedule": HOURLY})
    told(sqlite_world.at("11:05"), "job", "no_scheduler", "due since 2027-01-04 11:00", "duly serve")


def test_no_worker_for_the_category_or_the_host(served):
    served.workers.remove(served.worker)
    served.add_worker(categories=("light",))
    served.save(big={"category": "heavy", "schedule": HOURLY}, far={"category": "light", "host": "db1"})
    served.at("10:45").run("far")
    told(served, "big", "no_worker", "serves the category heavy", "duly serve --category heavy")
    told(served, "far", "no_worker", "on the host db1", "duly serve --category light")


def test_workers_that_are_busy_or_draining(served):
    served.save(one={}, two={})
    served.drain(served.worker.id)
    served.run("one")
    told(served, "one", "draining", served.worker.id, f"duly nodes drain {served.worker.id} --undo")
    small = served.add_worker(concurrency=1)
    told(served, "one", "starting", "about to take it")
    served.claim(worker=small)
    served.run("two")
    told(served, "two", "workers_busy", "(1 of 1)", "duly serve --roles worker")


def test_a_lock_names_its_holder(world):
    world.save({"locks": {"books": {}}}, first={"locks": ["books"]}, second={"locks": ["books"]})
    holder = world.run("first")
    claims = world.claim()
    world.run("second")
    told(world, "second", "lock", f"books is held by run {holder.id} of first", f"duly cancel {holder.id}")
    world.finish(claims).hold_lock("books", reason="vacuum")
    told(world, "second", "lock", "tester, by hand (vacuum)", "duly lock free books")


def test_a_serial_project(served):
    served.save({"projects": {"finance": {"serial": True}}}, a={"project": "finance"}, b={"project": "finance"})
    first = served.run("a")
    served.run("b")
    served.claim()
    told(served, "b", "serial", f"finance is busy with run {first.id} of a", f"duly cancel {first.id}")


def test_overlap(served):
    served.save(job={"schedule": HOURLY})
    [claim] = served.at("11:00").tick().claim()
    assert served.why("job").cause == "running"
    served.at("12:00").tick().at("13:00").tick()
    told(served, "job", "overlap", "2 later occurrences were skipped", f"duly cancel {claim.run.id}")


def test_a_condition_that_is_waited_for_and_then_given_up(served):
    served.save(load={}, job={"when": {"succeeded": "load", "wait": "1h"}})
    run = served.run("job")
    served.work()
    told(served, "job", "condition", "until 2027-01-04 11:30 UTC: load has not succeeded", "duly run job --force")
    served.at("11:30").work()
    told(served, "job", "condition", "after a wait of 1h", f"duly retry {run.id}")


def test_a_retry_and_then_the_failure(served):
    served.save(job={"retries": {"count": 1, "delay": "5m"}})
    run = served.run("job")
    served.work("failed")
    told(served, "job", "retry", "retry at 2027-01-04 10:35 UTC: attempt 1 failed", f"duly logs --run {run.id}")
    served.at("10:35").work("failed")
    told(served, "job", "failed", "after 2 attempts (exit_code). It exited with 1.", f"duly retry {run.id}")


def test_a_closed_day_ahead(served):
    calendars = {"calendars": {"work": {"holidays": "DE-BY"}}}
    served.at("2027-01-05 12:00").save(calendars, job={"schedule": {"cron": "0 9 * * *", "calendar": "work"}})
    told(served, "job", "calendar", "closed on 2027-01-06 (Epiphany)", "duly run job")


def test_which_events_are_still_missing(served):
    served.save(
        a={}, b={}, c={}, job={"schedule": {"event": {"type": "succeeded", "tasks": ["a", "b", "c"], "all": True}}}
    )
    served.run("a")
    served.work()
    told(served, "job", "waiting_for_event", "waits for b and c to succeed (it has heard from a)", "duly why b")


def test_the_states_of_a_timetable(served):
    night(served, start=False)
    told(served, "load", "timetable_stopped", "has not been started", "duly timetable start night")
    served.start_timetable("night")
    told(served, "load", "scheduled", "22:00 UTC in the timetable night")
    told(served, "early", "start_time_exceeded", "was missed", "duly timetable reset night early")
    served.suspend_timetable("night", reason="audit")
    told(served, "load", "timetable_suspended", "suspended by tester", "duly timetable resume night")


def test_nothing_is_told_of_other_projects(served):
    locked = {"locks": ["books"]}
    hasty = {"locks": [{"name": "books", "if_busy": "skip"}]}
    served.save({"locks": {"books": {}}}, payroll={**locked, "project": "hr"}, job=locked, hasty=hasty)
    hidden = served.run("payroll")
    served.claim()
    ids = [served.run(name).id for name in ("job", "hasty", "payroll")]
    served.claim()
    guest = served.acting_as(Actor("guest", "viewer", frozenset({"default"})))
    told(guest, "job", "lock", "a run of another project")
    assert f"run {hidden.id} of payroll" in served.why("hasty").text
    assert "payroll" not in guest.why("hasty").model_dump_json()
    assert "a run of another project" in guest.show_run(ids[0]).waiting
    with pytest.raises(NotFound):
        guest.why("payroll")


def test_each_blocked_run_of_a_page_says_what_it_waits_for(world):
    world.save({"locks": {"books": {}}}, job={"locks": ["books"]}, free={})
    world.hold_lock("books")
    first, second = (world.run("job").id for _ in range(2))
    later, ready = world.run("free", due="11:00").id, world.run("free").id
    assert {run.id: run.waiting for run in world.runs() if run.waiting} == {
        first: "Waits for a lock: the lock books is held by tester, by hand.",
        second: f"Waits for run {first} of the same task, which is ahead in line "
        "(with `concurrency`, a task's runs go in parallel).",
        later: "Waits for its time, 2027-01-04 11:00 UTC.",
    }
    assert [claim.run.id for claim in world.claim()] == [ready]
