"""A timetable left to itself. The world begins on Monday 2027-01-04 at 10:00 UTC."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from duly.engine.scheduler import SchedulerStep
from duly.transitions.alerts import alerts
from duly.transitions.timetables import periods
from tests.support.timetables import night, purge_runs, states


def test_a_timetable_does_nothing_until_it_is_started(world):
    night(world, start=False)
    assert world.at("22:00").work() == []
    shown = world.show_timetable("night")
    assert (shown.state, shown.period, [entry.name for entry in shown.entries]) == (
        "stopped",
        None,
        ["early", "load", "late"],
    )


def test_starting_misses_what_has_passed_and_waits_for_the_rest(world, alerted):
    shown = night(world)
    assert [(entry.state, entry.reason) for entry in shown.entries] == [
        ("missed", "start_time_exceeded"),
        ("waiting", None),
        ("waiting", None),
    ]
    assert (shown.period.begins_at, shown.period.ends_at) == (world.time("06:00"), world.time("2027-01-05 06:00"))
    assert shown.next_start == world.time("22:00")
    assert world.history_of("early") == [("08:00", "missed", "start_time_exceeded", 1)]
    assert alerted == []
    assert world.at("21:59:59").work() == []
    assert world.at("22:00").work() == ["load"]
    assert world.at("2027-01-05 02:00").work() == ["late"]
    assert world.runs("late")[0].origin == "timetable"


@pytest.fixture
def alerted(monkeypatch):
    ids = []
    monkeypatch.setattr(alerts, "on_missed", lambda tx, now, run_ids: ids.extend(run_ids))
    return ids


@pytest.mark.parametrize(("back", "state"), [("22:00:59", "succeeded"), ("22:01:01", "missed")])
def test_an_entry_starts_up_to_a_minute_late(sqlite_world, back, state):
    night(sqlite_world)
    sqlite_world.at(back).work()
    assert states(sqlite_world)["load"] == state


def test_an_entry_just_before_the_turnaround_is_not_lost_to_a_slow_scheduler(sqlite_world):
    night(sqlite_world, [{"task": "late", "at": "05:59:59"}])
    assert sqlite_world.at("2027-01-05 06:00:02").work() == ["late"]


def test_an_outage_is_rolled_through_with_a_record_for_each_period_and_one_alert_for_each_entry(world, alerted):
    night(world)
    assert world.at("2027-01-08 12:00").work() == []
    found = world.timetable_periods("night")
    assert [(period.begins_at.day, period.state) for period in found] == [
        (8, "current"),
        *((day, "ended") for day in (7, 6, 5, 4)),
    ]
    assert [period.counts for period in found] == [{"missed": 1, "waiting": 2}, *[{"missed": 3}] * 4]
    assert sorted(world.show_run(run_id).task for run_id in alerted) == ["early", "late", "load"]
    assert world.at("22:00").work() == ["load"]
    world.at("2027-01-09 03:00").work()
    assert len(alerted) == 4


@pytest.mark.slow
def test_a_long_outage_is_rolled_through_in_batches_while_schedules_go_on(sqlite_world, alerted):
    world = sqlite_world
    night(world, [{"task": "load", "at": "+10s"}], period="1m")
    world.save(tick={"schedule": "0 * * * *"})
    world.at("15:00").scheduler.step()
    assert world.show_timetable("night").period.begins_at < world.time("13:00")
    assert [claim.run.task for claim in world.claim()] == ["tick"]
    world.tick().tick()
    assert len(world.timetable_periods("night", limit=1000)) == 301
    assert [world.show_run(run_id).task for run_id in alerted].count("load") == 1


def test_unfinished_runs_carry_on_in_the_new_period(world):
    first = night(world).period.id
    world.at("22:00").work()
    claims = world.at("2027-01-05 02:00").tick().claim()
    shown = world.at("06:00").tick().show_timetable("night")
    assert [(entry.name, entry.state, entry.carried_from) for entry in shown.entries] == [
        ("late", "running", first),
        *((name, "waiting", None) for name in ("early", "load", "late")),
    ]
    old = world.show_timetable("night", first).entries
    assert [entry.carried_to for entry in old] == [None, None, shown.period.id]
    world.at("07:00").finish(claims).tick()
    assert world.show_timetable("night").entries[0].state == "succeeded"
    assert len(world.at("2027-01-06 06:00").tick().show_timetable("night").entries) == 3


def test_a_run_that_is_being_retried_by_hand_is_unfinished_too(world):
    first = night(world).period.id
    world.at("22:00").work("failed")
    world.retry(world.runs("load")[0].id)
    carried = world.at("2027-01-05 06:00").tick().show_timetable("night").entries[0]
    assert (carried.name, carried.state, carried.carried_from) == ("load", "queued", first)


@pytest.mark.parametrize(
    ("begin", "hours", "due"),
    [("2027-03-27 12:00", 23, "2027-03-28 01:00"), ("2027-10-30 12:00", 25, "2027-10-31 00:30")],
)
def test_whole_days_keep_local_time_across_a_clock_change(sqlite_world, begin, hours, due):
    world = sqlite_world.at(begin)
    shown = night(world, [{"task": "late", "at": "02:30"}], timezone="Europe/Berlin")
    assert (shown.period.ends_at - shown.period.begins_at).total_seconds() == hours * 3600
    assert shown.entries[0].due_at == world.time(due)
    assert world.until(shown.period.ends_at, every="30m") == ["late"]


def test_closed_days_and_paused_tasks_are_skipped_with_their_reasons(world):
    world.save({"calendars": {"sundays": {"weekdays": ["sun"]}}})
    night(world, [{"task": "load", "at": "22:00", "calendar": "sundays"}, {"task": "late", "at": "22:00"}])
    world.pause("late", reason="audit")
    assert [entry.reason for entry in world.show_timetable("night").entries] == ["calendar", "paused"]
    assert world.at("22:00").work() == []
    assert world.runs("load")[0].message == "The calendar sundays was closed (Monday)."
    assert world.runs("late")[0].message == "The task was paused by tester: audit."


def test_a_task_may_stand_twice_with_its_own_parameters(sqlite_world):
    entries = [{"task": "load", "name": name, "at": "22:00", "params": {"region": name}} for name in ("north", "south")]
    night(sqlite_world, entries)
    assert sqlite_world.at("22:00").work() == ["load", "load"]
    assert [sqlite_world.show_run(run.id).params["region"] for run in sqlite_world.runs("load")] == ["south", "north"]


def test_an_applied_file_takes_effect_at_the_next_turnaround(world):
    night(world, [{"task": "load", "at": "22:00"}])
    night(world, [{"task": "late", "at": "23:00"}], start=False)
    assert world.until("2027-01-06 00:00", every="1h") == ["load", "late"]
    assert world.runs("late")[0].due_at == world.time("2027-01-05 23:00")


@pytest.mark.parametrize("turnaround", ["04:00", "09:00"])
def test_moving_the_turnaround_neither_doubles_nor_loses_an_entry(sqlite_world, turnaround):
    entries = [{"task": "early", "at": "08:00"}, {"task": "late", "at": "05:00"}]
    night(sqlite_world, entries)
    night(sqlite_world, entries, start=False, turnaround=turnaround)
    assert sqlite_world.until("2027-01-06 10:00", every="1h") == ["late", "early"] * 2
    assert len(sqlite_world.runs("late")) == 2


def test_a_record_stays_whole_when_its_runs_are_pruned(world):
    first = night(world).period.id
    world.at("22:00").work("failed")
    world.at("2027-01-05 02:00").work("failed")
    world.retry(world.runs("late")[0].id)
    world.work()
    world.at("06:00").tick()
    purge_runs(world)
    kept = world.show_timetable("night", first).entries
    assert [(entry.state, entry.run_id) for entry in kept] == [("missed", None), ("failed", None), ("succeeded", None)]
    assert kept[1].message == "It exited with 1."


def test_old_records_are_pruned(world, monkeypatch):
    monkeypatch.setattr(periods, "MAX_KEPT", 3)
    night(world)
    world.at("2027-01-10 07:00").tick()
    assert [period.begins_at.day for period in world.timetable_periods("night")] == [10, 9, 8]
    with world.store.read() as tx:
        assert tx.query("SELECT count(*) FROM duly_entries") == [(9,)]


def test_a_broken_timetable_harms_nothing_else(world):
    night(world)
    world.save(
        {"timetables": {"other": {"entries": [{"task": "late", "at": "22:00"}]}}}, tick={"schedule": "0 22 * * *"}
    )
    world.start_timetable("other")
    with world.store.write() as tx:
        tx.query("""UPDATE duly_periods SET timing = '{"timezone":"Mars/Base"}' WHERE timetable = 'night'""")
    assert sorted(world.at("22:00").work()) == ["late", "tick"]
    broken, sound = world.timetables()
    assert ("Mars/Base" in broken.fault, sound.fault) == (True, None)
    assert world.stop_timetable("night").state == "stopped"
    assert world.start_timetable("night").fault is None


def test_a_clock_that_is_put_right_begins_a_new_period(sqlite_world):
    world = sqlite_world
    night(world)
    world.at("2027-01-25 12:00").tick()
    world.at("2027-01-04 12:00").tick()
    assert world.at("22:00").work() == ["load"]


def test_several_schedulers_start_each_entry_once(world):
    night(world, [{"task": "load", "name": f"part {n}", "at": "22:00"} for n in range(20)])
    steps = [SchedulerStep(world.store, world.settings) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for day in (4, 5, 6):
            world.at(f"2027-01-0{day} 22:00")
            list(pool.map(SchedulerStep.step, steps))
    assert len(world.runs("load", limit=100)) == 60
    assert len(world.timetable_periods("night")) == 3
