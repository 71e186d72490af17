"""The business date, and the conditions and joins that go by it."""

import sqlite3
from contextlib import closing
from datetime import date, datetime

import pytest

from duly.errors import BadValue, InvalidDefinition


def after(*names, **more):
    return {"event": {"type": "succeeded", "tasks": list(names), **more}}


def dates(world, task):
    return [str(run.business_date) for run in reversed(world.runs(task))]


def test_it_is_the_local_date_in_the_zone_of_the_schedule(world):
    world.save(tokyo={"schedule": {"cron": "0 1 * * *", "timezone": "Asia/Tokyo"}})
    world.at("16:00").work()
    assert world.run("tokyo").business_date == date(2027, 1, 5)
    assert dates(world, "tokyo") == ["2027-01-05"] * 2


def test_a_run_that_a_calendar_moves_keeps_the_date_that_it_was_meant_for(world):
    schedule = {"cron": "0 12 4 * *", "calendar": "bank", "if_closed": "next"}
    world.save({"calendars": {"bank": {"closed": ["2027-01-04"]}}}, pay={"schedule": schedule})
    world.at("2027-01-05T12:00").work()
    assert dates(world, "pay") == ["2027-01-04"]


def test_it_passes_down_a_chain_through_midnight_and_a_retry(world):
    world.save(load={"schedule": "50 23 * * *"}, post={"schedule": after("load")}, report={"schedule": after("post")})
    world.at("23:50").work("failed")
    world.at("2027-01-05T03:00").retry(world.runs("load")[0].id)
    assert world.work() == ["load", "post", "report"]
    assert [dates(world, task) for task in ("load", "post", "report")] == [["2027-01-04"]] * 3


def test_a_date_given_by_hand_runs_that_day_again_and_can_be_listed(world):
    join = after("left", "right", all=True, same_date=True)
    world.save(first={}, left={"schedule": after("first")}, right={"schedule": after("first")}, last={"schedule": join})
    world.run("first")
    world.run("first", business_date="31 Dec 2026")
    assert [run.task for run in world.runs(business_date=date(2026, 12, 31))] == ["first"]
    world.work()
    assert sorted(run.task for run in world.runs(business_date="2026-12-31")) == ["first", "last", "left", "right"]
    assert sorted(dates(world, "last")) == ["2026-12-31", "2027-01-04"]
    assert len(world.runs("left", business_date="2026-12-31")) == 1
    assert world.run("first", business_date="yesterday").business_date == date(2027, 1, 3)


@pytest.mark.parametrize(
    ("given", "words"),
    [("03/04/2027", "ambiguous"), ("banana", "not a date"), ("06:00", "not a date"), (datetime(2027, 1, 1), "no time")],
)
def test_what_is_not_one_date_is_refused(world, given, words):
    world.save(job={})
    with pytest.raises(BadValue, match=words):
        world.run("job", business_date=given)
    assert world.runs() == []


def test_a_window_gives_the_date_of_its_start_unless_a_person_gave_one(world):
    world.save(load={"window": {"start": "2027-01-02 00:00", "max": "1d"}}, post={"schedule": after("load")})
    world.run("load")
    world.work()
    assert dates(world, "load") == dates(world, "post") == ["2027-01-02", "2027-01-03", "2027-01-04"]
    run = world.at("11:00").run("load", business_date="2026-06-01")
    world.work()
    assert world.show_run(run.id).business_date == date(2026, 6, 1)
    assert "watermark" in run.notes[0]


def test_a_timetable_gives_the_day_on_which_its_period_began_also_after_a_reset(world):
    night = {"turnaround": "18:00", "entries": [{"task": "job", "at": "02:00"}]}
    world.save({"timetables": {"night": night}}, job={})
    world.at("19:00").start_timetable("night")
    world.at("2027-01-05T02:00").work("failed")
    world.at("2027-01-05T09:00").reset_timetable_entry("night", "job")
    world.work()
    assert dates(world, "job") == ["2027-01-04"] * 2


def test_a_reaction_gets_the_date_of_the_run_that_caused_it(world):
    world.save(fix={}, job={"expect": {"failures_in_a_row": {"limit": 1, "then": {"run": "fix"}}}})
    world.run("job", business_date="2026-12-24")
    world.finish(world.claim(), "failed")
    assert dates(world, "fix") == ["2026-12-24"]


def test_yesterdays_success_does_not_let_tonights_posting_run(world):
    world.save(
        load={"schedule": "0 1 * * *"},
        post={"schedule": "0 2 * * *", "when": {"succeeded": "load", "same_date": True}},
        loose={"schedule": "0 2 * * *", "when": {"succeeded": "load", "within": "26h"}},
    )
    world.at("2027-01-05T01:00").work()
    assert world.at("2027-01-05T02:00").work() == ["loose", "post"]
    world.at("2027-01-06T01:00").work("failed")
    assert world.at("2027-01-06T02:00").work() == ["loose"]
    assert world.runs("post")[0].message == "A condition did not hold: load has not succeeded for 2027-01-06."


def test_only_the_latest_ended_run_of_the_date_counts(world):
    world.save(load={}, post={"when": {"succeeded": "load", "same_date": True}})
    for state, day in (("succeeded", "2027-01-04"), ("failed", "2027-01-04"), ("succeeded", "2027-01-03")):
        world.after("1m").run("load", business_date=day)
        world.work(state)
    world.run("post")
    assert world.work() == []
    world.run("post", business_date="2027-01-03")
    assert world.work() == ["post"]


def test_a_join_matches_events_date_by_date_and_why_names_the_date(world):
    world.save(eu={}, us={}, both={"schedule": after("eu", "us", all=True, same_date=True)})
    for task, day in (("eu", "2027-01-02"), ("eu", "2027-01-03"), ("us", "2027-01-04")):
        world.run(task, business_date=day)
        assert world.work() == [task]
    assert world.why("both").text.startswith(
        "both waits for eu to succeed for 2027-01-04 (it has heard from us). "
        "It is still waiting for 2027-01-03, 2027-01-02"
    )
    for task, day in (("us", "2027-01-02"), ("eu", "2027-01-04"), ("us", "2027-01-02")):
        world.run(task, business_date=day)
        world.work()
    assert dates(world, "both") == ["2027-01-02", "2027-01-04"]


@pytest.mark.parametrize(
    "keys",
    [{"when": {"file_exists": "x", "same_date": True}}, {"schedule": after("up", same_date=True)}],
)
def test_same_date_is_refused_where_it_would_mean_nothing(world, keys):
    with pytest.raises(InvalidDefinition, match="same_date"):
        world.save(up={}, job=keys)


def test_the_forecast_knows_what_has_succeeded_for_a_date(world):
    when = {"succeeded": "load", "same_date": True}
    world.save(
        load={},
        feed={"schedule": "every 10s"},
        post={"schedule": "0 12 * * *", "when": when},
        digest={"schedule": "0 13 * * *", "when": {**when, "succeeded": "feed"}},
    )
    world.run("load")
    world.work()
    assert [(run.task, run.state) for run in world.forecast("2d").runs] == [
        ("post", "runs"),
        ("digest", "runs"),
        ("post", "skipped"),
        ("digest", "runs"),
    ]


@pytest.mark.slow
def test_jobs_get_it_and_a_parameter_of_that_name_wins(world, tmp_path):
    database = tmp_path / "data.db"
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("create table days (day)")
    url = f"sqlite:///{database}"
    steps = [
        {"name": "shell", "command": f'echo "$DULY_BUSINESS_DATE" > {tmp_path}/seen'},
        {"name": "sql", "sql": {"connection": url, "run": "insert into days values (:business_date)"}},
        {"name": "name", "copy": {"from": url, "source": "days", "file": f"{tmp_path}/{{business_date:%Y/%m%d}}.csv"}},
        {
            "name": "own",
            "params": {"business_date": "mine"},
            "sql": {"connection": url, "run": "insert into days values (:business_date)"},
        },
    ]
    world.save(job={"steps": steps, "timezone": "America/Los_Angeles"})
    world.run("job", business_date="2026-12-31")
    world.work(really=True)
    assert (tmp_path / "seen").read_text() == "2026-12-31\n"
    assert (tmp_path / "2026/1231.csv").read_text().split() == ["day", "2026-12-31"]
    with closing(sqlite3.connect(database)) as connection:
        assert connection.execute("select day from days").fetchall() == [("2026-12-31",), ("mine",)]
