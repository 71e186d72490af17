"""`finish_by` for work that has no run, predicted misses, and `success_every` with a calendar."""

import pytest

from duly.errors import InvalidDefinition, Refused

SIX = {"finish_by": "06:00"}
PREDICT = {"finish_by": {"limit": "06:00", "predict": True}}
LATE = "report did not finish in time"


def after(*names, **more):
    return {"event": {"type": "succeeded", "tasks": list(names), **more}}


def chain(world, expect=SIX, shared=None, **load):
    """load at 01:00 sets off post, which sets off report. Only a deadline's alerts are sent for load."""
    world.save(
        shared,
        load={"schedule": "0 1 * * *", "notify": [], **load},
        post={"schedule": after("load")},
        report={"schedule": after("post"), "expect": expect},
    )


def morning(world, mails, day=5):
    world.at(f"2027-01-{day:02}T06:00:01").tick()
    mails()
    mails.restart()
    return mails()


def test_a_failure_upstream_breaks_the_deadline_of_a_task_that_got_no_run(world, mails):
    chain(world)
    world.at("2027-01-05T01:00").work("failed")
    world.at("2027-01-05T05:59:59")
    assert mails() == []
    assert morning(world, mails) == [LATE]
    assert "It did not finish by 06:00 (UTC): load failed (run 1): It exited with 1. (finish_by)" in mails.text
    assert "duly show --run 1" in mails.text


def test_a_good_night_and_a_repair_in_time_raise_nothing(world, mails):
    chain(world)
    world.at("2027-01-05T01:00").work()
    assert morning(world, mails) == []
    world.at("2027-01-06T01:00").work("failed")
    world.at("2027-01-06T05:00").retry(world.runs("load")[0].id)
    world.work()
    assert morning(world, mails, 6) == []


def test_yesterdays_late_repair_does_not_stand_in_for_tonight(world, mails):
    chain(world)
    world.at("2027-01-05T01:00").work("failed")
    assert morning(world, mails) == [LATE]
    world.at("2027-01-05T07:00").retry(1)
    assert world.work() == ["load", "post", "report"]
    world.at("2027-01-06T01:00").work("failed")
    assert morning(world, mails, 6) == [LATE] * 2


def test_a_run_by_hand_of_the_last_task_meets_the_deadline(world, mails):
    chain(world)
    world.at("2027-01-05T01:00").work("failed")
    world.at("2027-01-05T03:00").run("report")
    world.work()
    assert morning(world, mails) == []


def test_an_upstream_run_that_is_still_going_is_named(world, mails):
    chain(world)
    claims = world.at("2027-01-05T01:00").tick().claim()
    assert morning(world, mails) == [LATE]
    assert "load is still running (run 1)" in mails.text
    world.at("2027-01-05T06:30").finish(claims).work()
    world.at("2027-01-06T01:00").work()
    assert morning(world, mails, 6) == [LATE]


@pytest.mark.parametrize("wait", [{}, {"wait": "12h"}])
def test_a_successor_by_the_clock_with_a_condition_names_the_cause_once(world, mails, wait):
    world.save(
        load={"schedule": "0 1 * * *", "notify": []},
        report={"schedule": "0 2 * * *", "when": {"succeeded": "load", "same_date": True, **wait}, "expect": SIX},
    )
    world.at("2027-01-05T01:00").work("failed")
    world.at("2027-01-05T02:00").work()
    assert morning(world, mails) == [LATE]
    assert "(UTC): load failed (run 1)" in mails.text


def test_skips_that_share_a_record_break_the_deadline_each_night(world, mails):
    world.save(load={}, report={"schedule": "0 2 * * *", "when": {"succeeded": "load"}, "expect": SIX})
    for day in (5, 6):
        world.at(f"2027-01-0{day}T02:00").work()
        assert morning(world, mails, day) == [LATE] * (day - 4)
    assert [run.count for run in world.runs("report")] == [2]
    assert "report was skipped (run 1): A condition did not hold: load has not succeeded." in mails.text


def test_a_timetable_entry_that_was_missed_breaks_its_deadline_in_the_timetables_zone(world, mails):
    entries = [
        {"task": "report", "at": "02:00", "expect": {"finish_by": "07:00"}},
        {"task": "report", "name": "spare", "at": "03:00", "skip": True, "expect": {"finish_by": "07:00"}},
    ]
    night = {"timezone": "Europe/Berlin", "turnaround": "18:00", "entries": entries}
    world.save({"timetables": {"night": night}}, report={"notify": {"on": []}})
    world.at("17:30").start_timetable("night")
    world.at("2027-01-05T04:00").work()
    assert morning(world, mails) == [LATE]
    missed = next(run.id for run in world.runs("report") if run.state == "missed")
    assert f"by 07:00 (Europe/Berlin): report was missed (run {missed}): No scheduler was there" in mails.text


def test_an_outage_across_the_deadline_is_reported_although_the_work_is_made_up(world, mails):
    chain(world)
    mails()
    assert world.at("2027-01-05T07:00").work() == ["load", "post", "report"]
    assert mails() == [LATE]
    assert "load ended only at 2027-01-05 07:00 UTC" in mails.text


def test_a_night_with_no_scheduler_is_reported_by_any_other_node(world, mails):
    chain(world)
    world.at("2027-01-05T06:01")
    assert mails() == [LATE]
    assert "load has not been started, as no scheduler has processed it" in mails.text


def test_a_closed_day_is_no_breach(world, mails):
    closed = {"calendars": {"bank": {"closed": ["2027-01-05"]}}}
    chain(world, shared=closed, schedule={"cron": "0 1 * * *", "calendar": "bank"})
    world.save(other={"schedule": "0 2 * * *", "when": {"succeeded": "load", "same_date": True}, "expect": SIX})
    world.at("2027-01-05T02:00").work()
    assert morning(world, mails) == []


@pytest.mark.parametrize("paused", ["load", "post", "report"])
def test_a_pause_anywhere_in_the_chain_is_no_breach(world, mails, paused):
    chain(world)
    world.pause(paused)
    world.at("2027-01-05T01:00").work("succeeded" if paused == "load" else "failed")
    assert morning(world, mails) == []


def test_a_timed_pause_that_is_over_by_the_deadline_is_no_breach(world, mails):
    world.save(
        load={"schedule": "0 1 * * *"},
        report={"schedule": "0 3 * * *", "when": {"succeeded": "load", "same_date": True}, "expect": SIX},
    )
    world.pause("load", until=world.time("2027-01-05T02:00"))
    world.at("2027-01-05T03:00").work()
    assert [run.reason for run in world.runs("report")] == ["condition"]
    assert morning(world, mails) == []


def test_a_skip_or_a_cancel_on_purpose_is_no_breach(world, mails):
    chain(world)
    world.finish(world.at("2027-01-05T01:00").tick().claim(), "skipped", reason="exit_code")
    assert morning(world, mails) == []
    world.at("2027-01-06T01:00").tick().cancel(world.runs("load")[0].id)
    assert morning(world, mails, 6) == []


def test_a_night_on_which_nothing_is_due_is_no_breach(world, mails):
    chain(world, schedule="0 1 5 * *")
    world.at("2027-01-05T01:00").work("failed")
    assert morning(world, mails) == morning(world, mails, 6) == [LATE]


def test_a_join_is_due_only_when_all_of_its_tasks_are(world, mails):
    world.save(
        daily={"schedule": "0 1 * * *", "notify": []},
        monthly={"schedule": "0 2 6 * *"},
        report={"schedule": after("daily", "monthly", all=True, same_date=True), "expect": SIX},
    )
    world.at("2027-01-05T01:00").work("failed")
    assert morning(world, mails) == []
    world.at("2027-01-06T01:00").work("failed")
    world.at("2027-01-06T02:00").work()
    assert morning(world, mails, 6) == [LATE]
    assert "daily failed" in mails.text


def test_a_reaction_runs_for_the_date_of_the_undone_work(world, mails):
    world.save(fallback={})
    chain(world, {"finish_by": {"limit": "06:00", "then": {"run": "fallback"}}}, schedule="0 23 * * *")
    world.at("23:00").work("failed")
    assert morning(world, mails) == []
    assert [str(run.business_date) for run in world.runs("fallback")] == ["2027-01-04"]


def test_the_alert_gives_no_details_of_another_projects_run(world, mails):
    chain(world, project="finance")
    world.at("2027-01-05T01:00").work("failed")
    assert morning(world, mails) == [LATE]
    assert "(UTC): load failed. (finish_by)" in mails.text


def night_of(world, day, load="2h", rest="1h"):
    world.at(f"2027-01-{day:02}T01:00")
    for took in (load, rest, rest):
        claims = world.tick().claim()
        world.after(took).finish(claims)


def test_a_miss_is_predicted_once_as_soon_as_the_forecast_shows_it(world, mails):
    chain(world, PREDICT)
    night_of(world, 5)
    assert morning(world, mails) == []
    claims = world.at("2027-01-06T01:55").tick().claim()
    assert mails() == []
    world.at("2027-01-06T04:40")
    assert mails() == ["report will miss its 06:00 UTC deadline on 2027-01-06"]
    assert "at about 06:40 UTC, after its 06:00 UTC deadline on 2027-01-06; load is 100 minutes late." in mails.text
    assert f"--run {claims[0].run.id}" in mails.text
    mails.restart()
    world.after("10m")
    assert len(mails()) == 1


def test_each_days_prediction_names_its_date_and_an_end_that_differs_from_the_deadline(world, mails):
    chain(world, PREDICT)
    night_of(world, 5, load="3h10s")
    world.after("2m")
    assert mails()[-1] == "report will miss its 06:00 UTC deadline on 2027-01-06"
    late = "at about 06:00:10 UTC, after its 06:00 UTC deadline on 2027-01-06, even if every task takes its usual time."
    assert late in mails.text
    night_of(world, 6, load="3h10s")
    world.after("2m")
    assert "report will miss its 06:00 UTC deadline on 2027-01-07" in mails()


def test_it_says_so_when_the_night_recovers(world, mails):
    chain(world, PREDICT)
    night_of(world, 5)
    claims = world.at("2027-01-06T01:00").tick().claim()
    world.at("2027-01-06T04:10")
    assert len(mails()) == 1
    world.finish(claims).work()
    world.after("2m")
    assert mails()[1:] == ["report is on time again for its 06:00 UTC deadline on 2027-01-06"]
    assert "report has finished before its 06:00 UTC deadline on 2027-01-06." in mails.text
    assert len(morning(world, mails, 6)) == 2


def test_a_failure_upstream_is_a_predicted_miss_and_its_retry_a_recovery(world, mails):
    chain(world, PREDICT)
    night_of(world, 5)
    world.at("2027-01-06T01:00").work("failed")
    assert mails() == ["report will miss its 06:00 UTC deadline on 2027-01-06"]
    assert "will miss its 06:00 UTC deadline on 2027-01-06: load failed (run 4): It exited with 1." in mails.text
    world.at("2027-01-06T01:30").retry(4)
    assert len(mails()) == 2
    assert "report will end at about 05:30 UTC, before its 06:00 UTC deadline on 2027-01-06." in mails.text


def test_a_condition_that_will_give_up_on_a_late_task_is_a_predicted_miss(world, mails):
    when = {"succeeded": "load", "same_date": True, "wait": "1h"}
    world.save(load={"schedule": "0 1 * * *"}, report={"schedule": "0 3 * * *", "when": when, "expect": PREDICT})
    claims = world.at("2027-01-05T01:00").tick().claim()
    world.at("2027-01-05T03:00").finish(claims).work()
    assert morning(world, mails) == []
    world.at("2027-01-06T02:30").tick().claim()
    assert mails() == ["report will miss its 06:00 UTC deadline on 2027-01-06"]
    assert "report will give up waiting for its condition; load is 90 minutes late." in mails.text


def test_without_history_nothing_is_predicted_and_why_says_so(world, mails):
    chain(world, PREDICT)
    world.at("2027-01-05T01:00").tick().claim()
    world.at("2027-01-05T05:59:59")
    assert mails() == []
    words = "There is too little history to predict the deadline of report: load, post, report have no recent success."
    assert world.why("report").text.endswith(words)
    assert words in world.forecast().notes


def test_success_every_does_not_count_closed_days(world, mails):
    rule = {"success_every": {"limit": "25h", "calendar": "workdays"}}
    world.save({"calendars": {"workdays": {"weekdays": "mon-fri"}}}, job={"expect": rule, "timezone": "Europe/Berlin"})
    world.at("2027-01-08T05:00").run("job")
    world.work()
    world.at("2027-01-11T05:59")
    assert mails() == []
    world.at("2027-01-11T06:01")
    assert mails() == ["job has not succeeded for 1d1h"]
    assert "counting the open days of workdays" in mails.text
    with pytest.raises((InvalidDefinition, Refused), match="job"):
        world.delete("workdays", kind="calendar")
    with pytest.raises(InvalidDefinition, match="workday'"):
        world.save(other={"expect": {"success_every": {"limit": "1h", "calendar": "workday"}}})
