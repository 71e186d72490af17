"""What an account that is limited to one task sees of it in the forecast, deadlines and doctor, and of no other."""

import pytest

from duly.model.permissions import Actor

DEADLINE = {"finish_by": {"limit": "12:00", "predict": True}}


@pytest.fixture
def desk(world):
    return world.acting_as(Actor("desk", "starter", frozenset(), frozenset({"reset"})))


def test_the_forecast_lists_its_task_and_names_no_holder_of_a_lock(world, desk):
    keys = {"schedule": "0 11 * * *", "locks": "db"}
    world.save({"locks": {"db": 1}}, reset=keys, hush={**keys, "priority": 1})
    for forecast in (desk.forecast("2h"), desk.forecast("2h", task="reset"), desk.forecast("2h", project="default")):
        assert [(run.task, run.reason) for run in forecast.runs] == [("reset", "lock")]
        assert "hush" not in forecast.model_dump_json()


def test_too_little_history_is_said_without_hidden_names(world, desk):
    after = {"event": {"type": "succeeded", "tasks": ["hush"]}}
    world.save(hush={"schedule": "0 11 * * *", "expect": DEADLINE}, reset={"schedule": after, "expect": DEADLINE})
    note = "to predict the deadline of reset: a task that you cannot see, reset have no recent success."
    assert note in desk.why("reset").text
    assert [each for each in desk.forecast("3h").notes if "history" in each] == [f"There is too little history {note}"]


def test_doctor_counts_only_its_waiting_runs(world, desk):
    world.save(reset={"host": "far"}, hush={"host": "far"}, quiet={"host": "hush"})
    for name in ("reset", "hush", "hush", "quiet"):
        world.run(name)
    world.after("20m")
    findings = desk.doctor()
    assert [each.cause for each in findings if each.check == "unserved"] == [
        "No live worker on the host far serves the category default, and 1 run waits."
    ]
    assert "hush" not in str(findings) and "overdue_runs" not in str(findings)


@pytest.mark.parametrize("late", ["load", "report"])
def test_a_breach_behind_another_projects_lock_is_reported_without_its_holder(sqlite_mails, late):
    world, after = sqlite_mails.world, {"event": {"type": "succeeded", "tasks": ["load"]}}
    tasks = {"load": {"schedule": "0 11 * * *", "locks": "db"}, "report": {"schedule": after}}
    tasks[late]["expect"] = {"finish_by": "12:00"}
    world.save({"locks": {"db": 1}}, hush={"project": "other", "locks": "db"}, **tasks)
    world.run("hush")
    world.claim()
    sqlite_mails()
    world.at("11:00").tick().claim()
    world.at("12:01")
    assert len(sqlite_mails()) == 1
    assert "a run of another project" in sqlite_mails.text and "hush" not in sqlite_mails.text


@pytest.mark.parametrize(("granted", "is_quoted"), [(["reset"], False), (["reset", "load"], True), (["load"], True)])
@pytest.mark.parametrize("by_event", [True, False])
def test_a_deadline_quotes_an_error_only_if_all_who_see_the_alert_may(sqlite_mails, granted, is_quoted, by_event):
    world, after = sqlite_mails.world, {"schedule": {"event": {"type": "succeeded", "tasks": ["load"]}}}
    waiting = {"schedule": "0 11 * * *", "when": {"succeeded": "load", "same_date": True, "wait": "3h"}}
    reset = {**(after if by_event else waiting), "expect": DEADLINE}
    world.save(load={"schedule": "0 11 * * *", "notify": []}, reset=reset)
    world.create_token("desk", role="starter", tasks=granted)
    sqlite_mails()
    world.finish(world.at("11:00").tick().claim(), "failed", message="hush")
    for time in ("11:30", "12:01"):
        world.at(time)
        sqlite_mails()
    alerts = world.alerts("reset")
    assert "breach" in [each.kind for each in alerts]
    assert all("load failed" in each.cause and ("hush" in each.cause) == is_quoted for each in alerts)
