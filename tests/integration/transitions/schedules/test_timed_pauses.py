"""Pauses that begin and end by themselves. The world starts on Monday 2027-01-04 at 10:00 UTC."""

import pytest

from duly.errors import BadValue, Forbidden, NotFound, Refused
from duly.model.permissions import Actor
from duly.service.tasks import timed_pauses as planning
from duly.timing.instants import to_micros
from duly.transitions.schedules import timed_pauses
from duly.transitions.schedules.pause import pause_tasks
from duly.transitions.schedules.pause_history import is_paused_within, pause_at

HOURLY = {"schedule": {"cron": "0 * * * *", "misfire": "run_all"}}


@pytest.fixture
def world(world):
    world.after("30s").save(job=HOURLY)
    return world


def hours(world, task="job"):
    return [int(at[:2]) for at, *_ in world.history_of(task)]


def walk(world, until):
    return world.until(until, every="30m")


def paused(world, task="job"):
    return world.show(task).state == "paused"


@pytest.mark.parametrize("outage", [None, ("10:30", "16:30"), ("10:30", "13:30"), ("12:30", "16:30")])
def test_a_pause_covers_its_first_instant_and_not_its_last_whenever_the_scheduler_is_there(world, outage):
    assert world.pause("job", start="12:00", until="14:00", reason="disk swap") == ["job"]
    if outage:
        walk(world, outage[0])
        world.at(outage[1])
    walk(world, "16:30")

    assert hours(world) == [11, 14, 15, 16]
    assert (paused(world), world.timed_pauses()) == (False, [])
    trail = [(each.action, each.at) for each in world.audit("job")[:2]]
    assert trail == [("resume", world.time("14:00")), ("pause", world.time("12:00"))]
    for at in "12:00", "13:00":
        found = world.why("job", at=at)
        assert found.cause == "paused" and "(disk swap)" in found.text


def test_a_length_counts_from_now_and_the_pause_is_in_force_at_once(world):
    world.pause("job", duration="2h", reason="disk swap")
    shown = world.show("job")
    assert (shown.state, shown.paused_until, shown.pause_reason) == ("paused", world.time("12:00:30"), "disk swap")
    assert "until 2027-01-04 12:00:30 UTC (disk swap)" in world.why("job").text
    assert world.next("job", count=1).times == [world.time("13:00")]
    walk(world, "13:30")
    assert hours(world) == [13]


@pytest.mark.parametrize("paused_at", ["11:30", "12:30"])
def test_its_end_leaves_a_pause_by_hand_in_force(world, paused_at):
    world.pause(all=True, start="12:00", until="14:00")
    walk(world, paused_at)
    assert world.pause("job", reason="bad data") == ["job"]
    walk(world, "16:30")
    assert (hours(world), world.show("job").pause_reason, world.show("job").paused_until) == ([11], "bad data", None)
    world.resume("job")
    walk(world, "17:30")
    assert hours(world) == [11, 17]


def test_pauses_that_overlap_or_touch_leave_no_gap(world):
    for start, until in ("12:00", "14:00"), ("13:00", "13:30"), ("14:00", "15:30"), ("15:00", "17:00"):
        world.pause("job", start=start, until=until)
    walk(world, "17:30")
    assert hours(world) == [11, 17]
    assert [each.action for each in world.audit("job")].count("resume") == 1


def test_a_pause_with_no_end_waits_for_a_resume(world):
    world.pause("job", start="11:30")
    world.at("13:30").work()
    assert (hours(world), paused(world), world.timed_pauses()) == ([11], True, [])
    world.resume("job")
    walk(world, "14:30")
    assert hours(world) == [11, 14]


def test_a_resume_ends_the_pause_in_force_and_leaves_those_ahead(world):
    world.pause("job", until="14:00")
    world.pause("job", start="15:00", duration="1h")
    assert world.at("11:30").resume("job") == ["job"]
    walk(world, "16:30")
    assert hours(world) == [12, 13, 14, 16]


def test_a_planned_pause_can_be_cancelled_and_one_in_force_stays(world):
    world.pause("job", until="11:30")
    world.pause("job", start="12:00", until="14:00")
    assert [each.begins_at for each in world.cancel_pauses("job")] == [world.time("12:00")]
    walk(world, "13:30")
    assert hours(world) == [12, 13]
    assert world.cancel_pauses(all=True) == []


def test_resuming_all_can_keep_a_tasks_own_timed_pause(world):
    world.save(other=HOURLY)
    world.pause("job", until="12:30", reason="reindex")
    world.pause(all=True, reason="maintenance")
    assert [each.pause_reason for each in world.own_pauses()] == ["reindex"]
    assert world.resume(all=True, keep_own=True) == ["other"]
    assert world.show("job").pause_reason == "reindex"
    walk(world, "13:30")
    assert (hours(world), hours(world, "other")) == ([13], [11, 12, 13])


def test_a_worker_that_is_back_before_the_scheduler_holds_the_queued_runs(world):
    world.pause("job", start="11:30", until="14:00")
    world.at("11:00").tick()
    assert world.at("12:00").claim() == []
    assert "the end of a pause" in world.why("job").text + world.runs("job")[0].waiting
    world.run("job")
    (by_hand,) = world.claim()
    world.finish(by_hand).at("14:30")
    assert "a scheduler" in world.runs("job", state="queued")[0].waiting
    assert world.work() == ["job", "job"]


def test_events_count_by_their_own_time_while_no_scheduler_runs(world):
    world.save(load={}, report={"schedule": {"event": {"type": "succeeded", "tasks": ["load"]}}})
    world.pause("report", start="11:00", until="12:00")
    world.pause("report", start="13:00", until="14:00")
    for at in "11:30", "12:30", "13:30", "14:30":
        world.at(at).run("load")
        world.finish([claim for claim in world.claim() if claim.run.task == "load"])
        if at == "11:30":
            world.tick()
    world.work()
    assert [at for at, *_ in world.history_of("report")] == ["12:30", "14:30"]


def test_a_timetables_entry_in_the_pause_is_skipped_and_not_missed_after_an_outage(world):
    world.save({"timetables": {"day": {"entries": [{"task": "entry", "at": "12:30"}]}}}, entry={})
    world.start_timetable("day")
    world.pause("entry", start="12:00", until="14:00")
    assert world.next_run("entry") == world.time("2027-01-05T12:30")
    assert world.why("entry").cause == "paused"
    world.at("15:00").work()
    assert world.history_of("entry") == [("12:30", "skipped", "paused", 1)]


def test_misfire_skip_does_not_run_what_was_due_just_before_the_pause_hours_later(world):
    world.save(job={"schedule": {"cron": "0 11 * * *", "misfire": "skip"}})
    world.pause("job", start="11:00:10", until="14:00")
    assert world.at("15:00").work() == []
    assert world.history_of("job") == [("11:00", "missed", "misfire", 1)]


@pytest.mark.parametrize("change", ["edit", "pause", "reaction"])
def test_a_change_after_an_outage_first_accounts_for_the_time_on_both_sides_of_the_pause(world, change):
    world.pause("job", start="12:00", until="14:00")
    world.at("15:30")
    if change == "edit":
        world.save(job={"schedule": "0 17 * * *"})
    elif change == "pause":
        world.pause("job")
    else:
        with world.store.write() as tx:
            pause_tasks(tx, tx.now, ["job"], "duly", "It failed too often.")
    walk(world, "17:30")
    assert hours(world) == [11, 14, 15, *[17] * (change == "edit")]
    assert paused(world) == (change != "edit")


def test_an_edit_during_the_pause_or_before_it_keeps_it(world):
    world.pause("job", start="12:00", until="14:00")
    world.save(job={"schedule": "0 12,15 * * *"})
    assert world.next_run("job") == world.time("15:00")
    walk(world, "12:30")
    world.save(job={"schedule": "0 13,14 * * *"})
    walk(world, "15:30")
    assert hours(world) == [14]


def test_more_tasks_than_one_batch_run_nothing_in_the_pause(world, monkeypatch):
    monkeypatch.setattr(timed_pauses, "BATCH", 2)
    world.save(**{f"job-{n}": HOURLY for n in range(5)})
    world.pause(all=True, start="12:00", until="14:00")
    world.at("14:30").work()
    assert {tuple(hours(world, task.name)) for task in world.tasks()} == {(11, 14)}


def test_the_list_why_next_and_the_forecast_agree_with_what_then_happens(world):
    world.save(now=HOURLY, after={"schedule": {"event": {"type": "succeeded", "tasks": ["job"]}}})
    world.add_worker(["scheduler"])
    world.pause("job", start="10:30", until="13:00", reason="disk swap")
    world.pause("now", "after", until="13:30")

    assert world.next_run("job") == world.time("13:00")
    assert world.next("job", count=2).times == [world.time("13:00"), world.time("14:00")]
    assert "will be paused by tester from 2027-01-04 10:30 UTC until 2027-01-04 13:00" in world.why("job").text
    ahead = world.why("job", at="12:00")
    assert (ahead.cause, ahead.command) == ("paused", "duly resume job --planned")
    assert world.why("now", at="14:00").cause == "not_yet"
    forecast = world.forecast("4h30m")
    assert [each.task for each in forecast.pauses] == ["after", "now", "job"]
    assert "Paused from 2027-01-04 10:30 UTC until 2027-01-04 13:00 UTC by tester: job." in forecast.notes

    walk(world, "14:30")
    happened = sorted((run.task, run.due_at.hour) for run in world.runs())
    assert happened == [("after", 14), ("job", 13), ("job", 14), ("now", 14)]
    assert sorted((run.task, run.due_at.hour) for run in forecast.runs) == happened


def test_transitions_can_ask_about_any_instant_before_and_after_it_is_written_down(world):
    world.pause("job", start="12:00", until="14:00")

    def answers():
        with world.store.read() as tx:
            task, at = world._context.task(tx, "job"), lambda text: to_micros(world.time(text))
            instants = [bool(pause_at(tx, task, at(each))) for each in ("11:59", "12:00", "13:59", "14:00")]
            spans = ("11:00", "11:59"), ("11:00", "15:00"), ("13:00", "13:10"), ("14:00", "15:00")
            return instants, [is_paused_within(tx, task, at(first), at(last)) for first, last in spans]

    for now in "10:30", "13:00", "15:00":
        assert answers() == ([False, True, True, False], [False, True, True, False])
        world.at(now).work()
    assert answers() == ([False, True, True, False], [False, True, True, False])


@pytest.mark.parametrize(
    ("times", "begins", "ends"),
    [
        ({"start": "22:00", "until": "02:00"}, "2027-01-04T22:00", "2027-01-05T02:00"),
        ({"start": "01:00", "duration": "1h"}, "2027-01-05T01:00", "2027-01-05T02:00"),
        ({"start": "10:00", "until": "11:00"}, "10:00:30", "11:00"),
        ({"start": "22:00", "until": "10:30"}, "10:00:30", "10:30"),
        ({"until": "9 am"}, "10:00:30", "2027-01-05T09:00"),
        ({"start": "2027-01-09", "until": "2027-01-10"}, "2027-01-09T00:00", "2027-01-11T00:00"),
    ],
)
def test_times_are_read_as_an_operator_means_them(sqlite_world, times, begins, ends):
    world = sqlite_world
    world.after("30s").save(job={})
    world.pause("job", **times)
    assert [(each.begins_at, each.ends_at) for each in world.timed_pauses()] == [(world.time(begins), world.time(ends))]


def test_times_are_in_the_tasks_zone(world):
    world.save(job={**HOURLY, "timezone": "Europe/Berlin"})
    world.pause("job", start="22:00", duration="1h")
    assert world.timed_pauses("job")[0].begins_at == world.time("21:00")


@pytest.mark.parametrize(
    ("times", "words"),
    [
        ({"until": "2027-01-03 12:00"}, "in the past"),
        ({"start": "2027-01-06", "until": "2027-01-05 12:00"}, "not after its start"),
        ({"duration": "0s"}, "not after its start"),
        ({"until": "12:00", "duration": "1h"}, "not both"),
        ({"until": "noonish"}, "not a date or time"),
        ({"until": ""}, "date or time"),
    ],
)
def test_a_pause_that_makes_no_sense_is_refused(world, times, words):
    with pytest.raises(BadValue, match=words):
        world.pause("job", **times)
    assert (paused(world), world.timed_pauses()) == (False, [])


def test_the_same_pause_is_planned_once_and_their_number_is_limited(world, monkeypatch):
    monkeypatch.setattr(planning, "MAX_PAUSES", 2)
    assert [world.pause("job", start="12:00", duration=length) for length in ("1h", "1h", "2h")] == [
        ["job"],
        [],
        ["job"],
    ]
    with pytest.raises(Refused, match="duly resume job --planned"):
        world.pause("job", start="12:00", duration="3h")


def test_a_deleted_task_takes_its_pauses_along(world):
    world.pause("job", start="12:00", until="14:00")
    world.delete("job")
    world.save(job=HOURLY)
    walk(world, "12:30")
    assert (hours(world), world.timed_pauses()) == ([11, 12], [])


def test_only_an_operator_of_the_project_plans_or_sees_one(world):
    world.pause("job", start="12:00")
    with pytest.raises(Forbidden):
        world.acting_as(Actor("vi", "viewer")).pause("job", duration="1h")
    outsider = world.acting_as(Actor("bo", "operator", frozenset({"web"})))
    with pytest.raises(NotFound):
        outsider.cancel_pauses("job")
    assert outsider.timed_pauses() == outsider.forecast().pauses == outsider.cancel_pauses(all=True) == []
