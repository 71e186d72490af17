"""The world begins on Monday 2027-01-04 at 10:00 UTC."""

import pytest

from duly.errors import BadValue
from duly.model.permissions import Actor
from duly.store.tables import whole_schema
from tests.support.timetables import night

WORKDAYS = {"calendars": {"work": {"weekdays": "mon-fri", "holidays": "DE-BY"}}}


def after(*tasks, **keys):
    return {"event": {"type": "succeeded", "tasks": list(tasks), **keys}}


def measure(world, task, duration):
    world.run(task)
    claims = world.claim()
    world.after(duration).finish(claims)


def brief(forecast):
    return [(run.task, f"{run.starts_at or run.due_at:%d %H:%M}", run.state, run.reason) for run in forecast.runs]


def contents(world):
    with world.store.read() as tx:
        return {name: sorted(map(repr, tx.query(f"SELECT * FROM {name}"))) for name in whole_schema().tables}


@pytest.mark.slow
def test_it_foresees_what_the_engine_then_does_and_changes_nothing(world):
    night(world)
    world.save(
        WORKDAYS,
        report={"schedule": {"cron": "0 12 * * *", "calendar": "work"}},
        mail={"schedule": after("report", "load", all=True)},
        pull={"schedule": "0 */6 * * *", "window": {"start": "*-1d"}},
    )
    before = contents(world)
    forecast = world.forecast("3d")
    assert contents(world) == before
    assert forecast.complete
    world.until("2027-01-07 10:00", every="2h")
    real = [run for run in world.runs(limit=1000) if run.due_at >= forecast.since]

    def key(run):
        return run.task, f"{run.due_at:%d %H:%M}", run.reason

    assert sorted(map(key, forecast.runs)) == sorted(map(key, real))
    assert {run.origin for run in forecast.runs} == {"schedule", "event", "timetable"}


def test_durations_from_history_give_chains_waits_and_overlaps(sqlite_world):
    world = sqlite_world
    world.save({"locks": {"books": {}}}, slow={})
    measure(world, "slow", "90m")
    world.save(
        slow={"schedule": "0 12,13 * * *", "locks": ["books"]},
        rival={"schedule": "30 12 * * *", "locks": ["books"]},
        mail={"schedule": after("rival")},
    )
    forecast = world.forecast("6h")
    assert brief(forecast) == [
        ("slow", "04 12:00", "runs", None),
        ("slow", "04 13:00", "skipped", "overlap"),
        ("rival", "04 13:30", "runs", "lock"),
        ("mail", "04 13:30", "runs", None),
    ]
    slow, _, rival, mail = forecast.runs
    assert (slow.ends_at, slow.measured, rival.measured) == (world.time("13:30"), True, False)
    assert rival.note == "Waits 1h for a lock: the lock books is held by a run of slow."
    assert brief(world.forecast("6h", task="mail")) == brief(forecast)[-1:]
    assert mail.after == "rival"


def test_it_begins_with_what_is_under_way_and_keeps_to_the_workers_slots(world):
    world.drain(world.worker.id)
    world.worker = world.add_worker(concurrency=1)
    world.save(slow={}, quick={})
    measure(world, "slow", "1h")
    running = world.run("slow")
    world.claim()
    world.after("10m").run("quick")
    forecast = world.forecast("2h")
    assert brief(forecast) == [("slow", "04 11:00", "running", None), ("quick", "04 12:00", "runs", "workers_busy")]
    assert forecast.runs[0].run_id == running.id


def test_calendar_moves_and_closed_days(sqlite_world):
    moved = {"monthly": {"days": [6]}, "at": "09:00", "calendar": "work", "if_closed": "next"}
    sqlite_world.save(
        WORKDAYS, moved={"schedule": moved}, daily={"schedule": {"cron": "0 9 6 * *", "calendar": "work"}}
    )
    assert [run.note for run in sqlite_world.forecast().runs] == [
        "The calendar work was closed (Epiphany).",
        "Moved from 2027-01-06 09:00 UTC, a closed day.",
    ]


def test_what_cannot_be_foreseen_is_conditional_and_so_is_what_follows(sqlite_world):
    sqlite_world.save(
        fetch={"schedule": "0 12 * * *", "when": {"file_exists": "/nowhere/*.csv"}},
        mail={"schedule": after("fetch")},
        sure={"schedule": "0 13 * * *", "expect": {"min_runtime": {"limit": "1h", "then": ["fail"]}}},
    )
    runs = sqlite_world.forecast("1d").runs
    assert [(run.task, run.conditional, run.reason) for run in runs] == [
        ("fetch", True, None),
        ("mail", True, None),
        ("sure", False, None),
    ]


def test_a_lock_held_by_hand_blocks_and_a_missing_worker_is_assumed(sqlite_world):
    world = sqlite_world
    world.save(
        {"locks": {"books": {}}},
        job={"schedule": "0 12 * * *", "locks": ["books"]},
        far={"schedule": "0 13 * * *", "host": "db1"},
    )
    world.hold_lock("books")
    assert [run.reason for run in world.forecast("1d").runs] == ["lock", "no_worker"]
    world.workers.clear()
    forecast = world.after("1m").forecast("1d")
    assert [run.state for run in forecast.runs] == ["blocked", "runs"]
    assert any("No worker is alive" in note for note in forecast.notes)


@pytest.mark.slow
def test_frequent_tasks_are_summarised_and_crowd_out_no_nightly_one(sqlite_world):
    sqlite_world.save(
        poll={"schedule": "every 1s"},
        echo={"schedule": after("poll")},
        catch_up={"schedule": "0 11 * * *", "window": {"start": "*-1y", "max": "1m"}},
        nightly={"schedule": "0 2 * * *", "when": {"succeeded": "poll", "within": "1m"}},
    )
    forecast = sqlite_world.forecast("2d")
    assert [run.state for run in forecast.runs if run.task == "nightly"] == ["runs", "runs"]
    assert {each.task: each.count for each in forecast.summaries} == {"poll": 172_801, "echo": None, "catch_up": None}
    assert not forecast.complete


def test_a_large_installation_is_cut_and_says_so(sqlite_world):
    sqlite_world.save(rare={"schedule": "0 9 * * *"}, **{f"job{n}": {"schedule": "*/30 * * * *"} for n in range(300)})
    forecast = sqlite_world.forecast("1d")
    listed = {run.task for run in forecast.runs}
    assert "rare" in listed
    assert f"{301 - len(listed) - len(forecast.summaries)} more tasks are left out" in " ".join(forecast.notes)


def test_other_projects_count_but_are_not_named(sqlite_world):
    world = sqlite_world
    daily = {"schedule": "0 12 * * *", "locks": ["books"]}
    world.save({"locks": {"books": {}}}, payroll={**daily, "project": "hr", "priority": 1}, job=daily)
    forecast = world.acting_as(Actor("guest", "viewer", frozenset({"default"}))).forecast("1d")
    assert brief(forecast) == [("job", "04 12:00", "runs", "lock")]
    assert "payroll" not in forecast.model_dump_json()


@pytest.mark.parametrize("span", ["0s", "2000d", "soon"])
def test_a_bad_span_is_refused(sqlite_world, span):
    with pytest.raises(BadValue):
        sqlite_world.forecast(span)


def test_an_empty_store_has_an_empty_forecast(world):
    assert world.forecast().runs == []
