"""The report of the night, on request and daily."""

import pytest

from duly.engine.maintenance.daily_reports import DailyReports
from duly.errors import BadValue, NotFound
from duly.model.permissions import Actor


def after(name):
    return {"schedule": {"event": {"type": "succeeded", "tasks": [name]}}}


def attention(world, **arguments):
    return [(it.kind, it.task, it.command, it.affected) for it in world.report(**arguments).needs_attention]


def night(world, state, **others):
    world.save(load={"schedule": "0 1 * * *"}, **others)
    world.at("2027-01-05T01:00").work(state)


def test_a_good_night(world):
    night(world, "succeeded", post=after("load"))
    report = world.at("07:00").report()
    assert (report.ok, report.headline, report.warnings, report.counts_complete) == (True, "All is well.", [], True)
    assert {state: count for state, count in report.counts.items() if count} == {"succeeded": 2}


def test_a_failure_is_listed_once_with_all_that_it_holds_up(world, mails):
    clocked = {"schedule": "0 2 * * *", "when": {"succeeded": "load", "same_date": True}}
    night(world, "failed", post=after("load"), mail={**after("post"), "expect": {"finish_by": "06:00"}}, sums=clocked)
    world.at("02:00").work()
    world.at("06:00:01").tick()
    mails()
    assert attention(world) == [("failed", "load", "duly retry 1", ["mail", "post", "sums"])]
    (item,) = world.report().needs_attention
    assert item.text == "load failed. Run 1, due 2027-01-05 01:00 UTC: It exited with 1."
    assert item.consequences[0].startswith("mail was late: It did not finish by 06:00")

    world.retry(1)
    world.work()
    assert attention(world) == [
        ("late", "mail", "duly why mail", []),
        ("blocked", "sums", "duly run sums --business-date 2027-01-05", []),
    ]
    world.run("sums", business_date="2027-01-05")
    world.work()
    assert [kind for kind, *_ in attention(world)] == ["late"]


def test_a_failure_that_a_later_run_has_made_up_for_is_a_warning(world):
    world.save(poll={"schedule": "55 0,23 * * *"})
    world.at("23:55").work("failed")
    world.at("2027-01-05T00:55").work()
    report = world.report()
    assert (report.ok, report.headline) == (True, "Nothing needs a person; 1 warning.")
    assert report.warnings[0].text.startswith("poll failed 1 time, and has succeeded since.")


def test_the_next_nights_success_does_not_do_the_work_of_the_last(world):
    night(world, "failed")
    world.at("2027-01-06T01:00").work()
    assert attention(world, since="*-2d") == [("failed", "load", "duly retry 1", [])]


def test_runs_by_hand_for_other_dates_do_not_do_the_work_of_tonight(world):
    world.save(load={"schedule": "30 23 * * *", "inputs": {"days": {"default": 7}}})
    world.at("23:30").work("failed")
    world.at("2027-01-05T02:00").run("load")
    for day in range(10, 22):
        world.run("load", business_date=f"2026-12-{day}")
    world.work()
    assert attention(world) == [("failed", "load", "duly retry 1", [])]
    world.run("load", business_date="2027-01-04")
    world.work()
    assert attention(world) == []


def test_an_old_run_that_is_marked_failed_needs_a_person(world):
    night(world, "succeeded")
    world.until("2027-01-08T07:00", every="1h")
    world.mark(1, "failed", reason="the file was empty")
    assert attention(world) == [("failed", "load", "duly retry 1", [])]


def test_a_pause_is_never_all_well(world):
    world.save(load={"schedule": "0 1 * * *", "retries": {"count": 2, "delay": "30m"}}, post=after("load"))
    world.pause("post", start="2027-01-05T00:55Z", until="2027-01-05T01:05Z")
    world.at("2027-01-05T01:00").work("failed")
    world.pause("load")
    world.at("07:00").work()
    assert attention(world) == [("failed", "load", "duly resume load", [])]
    assert [(it.text.split(",")[0], it.task) for it in world.report().warnings] == [
        ("Paused", "load"),
        ("Paused for part of this period", "post"),
    ]


def test_success_every_is_listed_for_as_long_as_it_is_breached(world, mails):
    world.save(load={"expect": {"success_every": "25h"}})
    for _ in range(2):
        world.after("2d")
        mails()
        assert attention(world) == [("late", "load", "duly why load", [])]


def test_forgiven_steps_and_deleted_tasks_get_a_warning(world):
    world.save(job={"steps": [{"name": "a", "command": "false", "continue_on_error": True}]}, gone={"command": "false"})
    world.run("job")
    world.run("gone")
    world.work(really=True)
    world.delete("gone")
    assert [it.text for it in world.report().warnings] == [
        "Run 1 of job succeeded, though a step with continue_on_error failed.",
        "gone failed 1 time, and has been deleted since.",
    ]


def test_one_customers_reminder_does_not_make_up_for_anothers(world):
    world.save(remind={"params": {"user": 0}})
    for user, state in [(1, "failed"), (2, "failed"), (3, "succeeded"), (2, "succeeded")]:
        world.after("1s").run("remind", params={"user": user})
        world.work(state)
    assert attention(world) == [("failed", "remind", "duly retry 1", [])]


def test_a_task_that_fails_all_night_is_one_item(world):
    world.save(noisy={"schedule": "* * * * *"}, quiet={"schedule": "1 10 * * *"})
    world.until("10:30", state="failed")
    assert [(it.task, it.count) for it in world.report().needs_attention] == [("noisy", 31), ("quiet", 1)]


def test_an_outage_is_never_all_well(world):
    world.save(a={"schedule": {"cron": "0 1 * * *", "misfire": "skip"}}, b={"schedule": "0 2 * * *"})
    world.at("2027-01-05T07:00")
    assert attention(world) == [("blocked", "a", "duly serve", ["b"])]
    world.work()
    assert [(kind, task) for kind, task, *_ in attention(world)] == [("missed", "a")]


def test_a_run_by_hand_takes_several_missed_runs_off_the_list(world):
    world.save(a={"schedule": {"cron": "0 1 * * mon", "misfire": "skip"}})
    world.after("30d").work()
    assert attention(world) == [("missed", "a", "duly run a", [])]
    world.run("a")
    world.work()
    assert (attention(world), len(world.report().warnings)) == ([], 1)


def test_runs_that_wait_for_one_thing_are_one_item(world):
    world.save(a={"category": "gpu"}, b={"category": "gpu"}, c={"locks": ["db"]}, later={})
    world.workers.clear()
    world.after("1h").add_worker(categories=("default",))
    world.hold_lock("db")
    for name in "abc":
        world.run(name)
    world.run("later", due="*+3d")
    assert attention(world) == []
    assert attention(world.after("2m")) == [("blocked", "a", "duly serve --category gpu", ["b"])]
    assert attention(world.after("1h"))[1:] == [("blocked", "c", "duly lock free db", [])]


def test_an_approval_is_listed_however_old_and_overrides_are_listed_for_a_day(world):
    world.save(pay={"steps": [{"name": "ask", "approve": "Pay?"}]}, load={"command": "false"})
    pay, load = world.run("pay").id, world.run("load").id
    world.work(really=True)
    assert world.after("3d").report().warnings[0].text.startswith("load has not run since it failed")
    world.mark(load, "succeeded", reason="by hand")
    assert attention(world) == [("approval", "pay", f"duly approve {pay}", [])]
    assert (
        world.report().overruled[0].text.startswith(f"Run {load} of load: tester marked it succeeded: by hand. It had")
    )
    assert world.after("25h").report().overruled == []


def test_it_shows_only_what_the_caller_sees(world):
    night(world, "failed", mine={**after("load"), "project": "web"})
    limited = world.acting_as(Actor("ann", "viewer", frozenset(["web"])))
    assert "load" not in limited.report().model_dump_json()
    assert attention(world, project="default") == [("failed", "load", "duly retry 1", [])]
    assert attention(limited) == attention(world, project="web") == [("blocked", "mine", "duly why mine", [])]
    with pytest.raises(NotFound, match="Did you mean 'web'"):
        world.report(project="wbe")
    with pytest.raises(BadValue, match="in the future"):
        world.report(since="*+1h")


def test_counts_say_when_retention_may_have_cut_them(world):
    world.save(a={})
    assert not world.report(since="*-400d").counts_complete


def test_the_daily_report_goes_out_once_across_nodes_and_covers_an_outage(world, mails, smtp):
    channel = {"mail": smtp.url, "report": {"at": "07:00", "timezone": "Europe/Berlin"}}
    world.save({"channels": {"office": channel}}, load={"schedule": "0 1 * * *", "notify": []})
    nodes = [DailyReports(world.store, world.settings) for _ in range(2)]

    def sent():
        for node in nodes:
            node.step()
        return mails()

    assert sent() == []
    world.at("2027-01-05T01:00").work()
    world.at("05:59:59")
    assert sent() == []
    world.at("06:00")
    assert sent() == sent() == ["Report: All is well"]
    assert "Runs: 1 succeeded." in mails.text

    world.at("2027-01-06T01:00").work("failed")
    world.at("2027-01-08T01:00").work()
    world.at("2027-01-08T09:00")
    nodes = [DailyReports(world.store, world.settings)]
    assert len(sent()) == 1
    world.after("1m")
    assert sent()[1:] == ["Report: 2 things need a person"]
    assert "From 2027-01-05 07:00 CET" in mails.text
    assert "$ duly retry 2" in mails.text


def test_a_daily_report_on_a_misspelt_project_is_not_all_well(world, mails, smtp):
    channel = {"mail": smtp.url, "report": {"at": "11:00", "timezone": "UTC", "projects": "finanse"}}
    world.save({"channels": {"office": channel}}, load={"project": "finance"})
    reports = DailyReports(world.store, world.settings)
    reports.step()
    world.at("11:00")
    reports.step()
    assert mails() == ["Report: 1 thing needs a person"]
    assert "Did you mean 'finance'?" in mails.text


def test_the_report_and_the_doctor_agree_on_a_drained_worker(world):
    world.save(load={})
    world.drain(world.worker.id)
    world.run("load")
    (item,) = world.after("2m").report().needs_attention
    (finding,) = [each for each in world.doctor() if each.check == "unserved"]
    assert finding.cure == f"End the drain: {item.command}"
