import logging
from datetime import timedelta

import pytest
import sqlalchemy as sa

from duly.errors import InvalidDefinition
from duly.store import meta
from duly.store.definitions import tasks
from duly.store.tables.runs import runs
from duly.timing.instants import to_micros
from duly.transitions.definitions import parsed

MINUTELY = {"schedule": "* * * * *"}


def test_an_interval_runs_on_being_saved_and_then_on_its_grid(world):
    world.at("10:00:07").save(tick={"schedule": "every 10s"})
    world.until("10:00:30", every="3s")
    assert [time for time, *_ in world.history_of("tick")] == ["10:00:07", "10:00:17", "10:00:27"]
    assert world.next_run("tick") == world.time("10:00:37")


def test_after_an_outage_the_latest_runs_and_the_rest_is_one_missed_row(world):
    world.at("19:59:30").save(tick=MINUTELY)
    world.at("20:00").work()
    world.at("2027-01-05T08:00:30").work()
    assert world.history_of("tick") == [
        ("20:00", "succeeded", None, 1),
        ("20:01", "missed", "misfire", 719),
        ("08:00", "succeeded", None, 1),
    ]
    assert world.next_run("tick") == world.time("08:01")


@pytest.mark.parametrize(
    ("back_at", "expected"),
    [
        ("12:00:59", [("11:00", "missed", "misfire", 1), ("12:00", "succeeded", None, 1)]),
        ("12:01:01", [("11:00", "missed", "misfire", 2)]),
    ],
)
def test_misfire_skip_runs_the_latest_only_within_grace(world, back_at, expected):
    world.at("10:30").save(tick={"schedule": {"cron": "0 * * * *", "misfire": "skip"}})
    world.at(back_at).work()
    assert world.history_of("tick") == expected


def test_misfire_run_all_runs_the_latest_in_order_whatever_overlap_and_max_queued_say(world):
    schedule = {"cron": "* * * * *", "misfire": "run_all", "catchup_limit": 3, "max_queued": 1}
    world.save(tick={"schedule": schedule})
    running = world.tick().claim()
    world.at("10:05:10").tick().finish(running)
    due = []
    while claims := world.claim():
        due += [claim.run.due_at for claim in claims]
        assert len(claims) == 1
        world.finish(claims)
    assert due == [to_micros(world.time(time)) for time in ("10:03", "10:04", "10:05")]
    assert ("10:01", "missed", "misfire", 2) in world.history_of("tick")


def test_a_start_in_the_past_runs_on_saving_through_misfire(world):
    world.save(report={"schedule": {"daily": {}, "start": "2027-01-01 06:00"}})
    world.work()
    assert world.history_of("report") == [("06:00", "missed", "misfire", 3), ("06:00", "succeeded", None, 1)]


def test_nothing_is_due_after_the_end_and_a_run_under_way_finishes(world):
    world.save(tick={"schedule": {"every": "1m", "end": "2027-01-04 10:01"}})
    world.work()
    last = world.at("10:01").tick().claim()
    world.at("10:30").tick().finish(last)
    assert [state for _, state, *_ in world.history_of("tick")] == ["succeeded", "succeeded"]
    assert (world.show("tick").state, world.next_run("tick")) == ("completed", None)


def test_once_completes_and_a_new_start_arms_it_again(world):
    world.save(job={"schedule": {"once": True, "start": "2027-01-04 11:00"}})
    assert world.until("11:05", every="5m") == ["job"]
    assert world.show("job").state == "completed"
    world.save(job={"command": "echo edited", "schedule": {"once": True, "start": "2027-01-04 11:00"}})
    assert world.work() == []
    world.save(job={"schedule": {"once": True, "start": "2027-01-04 12:00"}})
    assert world.at("12:00").work() == ["job"]


def test_a_waiting_once_task_run_by_hand_still_fires_and_says_so(world):
    world.save(job={"schedule": {"once": True, "start": "2027-01-04 11:00"}})
    assert "will still run at its own time, 2027-01-04 11:00" in world.run("job").notes[0]
    assert world.work() + world.at("11:00").work() == ["job", "job"]


def test_a_weekly_interval_keeps_its_grid_when_applied_again_daily(world):
    for _ in range(15):
        world.save(weekly={"schedule": "every 7d"})
        world.work()
        world.after("1d")
    assert [run.due_at.day for run in world.runs("weekly")] == [18, 11, 4]


def test_editing_the_command_just_before_it_is_due_gives_one_run_of_the_new_revision(world):
    world.at("10:00:30").save(tick=MINUTELY)
    world.at("10:00:59").save(tick={**MINUTELY, "command": "echo new"})
    (claim,) = world.at("10:01").tick().tick().claim()
    assert (claim.task.command, claim.run.revision) == ("echo new", 2)


def test_a_queued_run_keeps_its_revision_and_parameters(world):
    world.save(job={"command": "echo old", "params": {"n": 1}})
    run = world.run("job", params={"m": 2})
    world.save(job={"command": "echo new", "params": {"n": 5}})
    assert world.claim()[0].task.command == "echo old"
    assert world.show_run(run.id).params == {"n": 1, "m": 2}


def test_an_edit_of_the_timing_accounts_for_what_was_due_and_looks_only_forward(world):
    world.at("10:00:30").save(tick=MINUTELY)
    world.at("10:03:30").save(tick={"schedule": {"cron": "*/2 * * * *", "start": "2027-01-01"}})
    assert world.history_of("tick") == [("10:01", "missed", "misfire", 2), ("10:03", "queued", None, 1)]
    assert world.next_run("tick") == world.time("10:04")


def test_an_edit_at_the_very_instant_of_an_occurrence_does_not_double_it(world):
    world.at("10:00:30").save(tick=MINUTELY)
    world.at("10:01").save(tick={"schedule": {"cron": "* * * * *", "end": "2030-01-01"}})
    assert (world.work(), world.next_run("tick")) == (["tick"], world.time("10:02"))


def test_resume_does_not_make_up_paused_occurrences(world):
    world.at("11:31:10").save(tick=MINUTELY)
    world.at("11:31:30").pause("tick")
    assert world.next_run("tick") is None
    assert world.until("11:35:30") == []
    world.resume("tick")
    assert (world.work(), world.next_run("tick")) == ([], world.time("11:36"))


def test_applying_again_never_undoes_a_pause_or_a_resume(world):
    world.save(a=MINUTELY, b={"schedule": {"cron": "* * * * *", "paused": True}})
    assert world.show("b").state == "paused"
    world.pause("a")
    world.resume("b")
    world.save(a={"schedule": "*/2 * * * *"}, b={"schedule": {"cron": "*/2 * * * *", "paused": True}})
    assert [(task.state, bool(task.next_run)) for task in world.tasks()] == [("paused", False), ("scheduled", True)]


def test_pause_by_project_and_all(world):
    world.save(a={**MINUTELY, "project": "x"}, b=MINUTELY, c=MINUTELY)
    assert world.pause(project="x", reason="maintenance") == ["a"]
    assert world.pause(all=True) == ["b", "c"]
    assert world.resume(project="default") == ["b", "c"]
    entry = world.audit("a")[0]
    assert (entry.actor, entry.action, entry.reason, entry.at) == ("tester", "pause", "maintenance", world.now)


@pytest.mark.slow
def test_jitter_only_delays_and_gives_each_occurrence_once(world):
    world.save(tick={"schedule": {"every": "1m", "jitter": "5m"}})
    world.until("10:10", every="5s")
    done = world.runs("tick")
    assert sorted(run.nominal_at.minute for run in done) == list(range(10))
    assert all(run.nominal_at < run.due_at < run.nominal_at + timedelta(minutes=1) for run in done)


def test_a_rule_that_never_fires_is_refused_and_a_leap_day_is_not(world):
    with pytest.raises(InvalidDefinition, match="is never due"):
        world.save(tick={"schedule": "0 0 31 2 *"})
    world.save(tick={"schedule": "0 0 29 2 *"})
    assert world.next_run("tick") == world.time("2028-02-29T00:00")


def test_a_clock_that_jumped_ahead_and_was_put_right_is_logged_and_planned_anew(world, caplog):
    world.at("10:00:30").save(nightly={"schedule": "0 2 * * *"})
    world.tick().after("21d").work()
    with caplog.at_level(logging.WARNING, "duly"):
        world.at("2027-01-04T10:05").tick()
    assert "set back" in caplog.text
    assert world.next_run("nightly") == world.time("2027-01-05T02:00")
    assert world.at("2027-01-05T02:00").work() == ["nightly"]
    assert world.at("2027-01-25T02:00").work() == ["nightly"]


def test_a_small_step_back_repeats_nothing(world):
    world.save(tick=MINUTELY)
    world.until("10:03")
    assert world.at("10:01:30").until("10:04", every="30s") == ["tick"]


def test_new_zone_rules_plan_the_stored_times_anew_when_a_node_starts(world):
    world.save(nightly={"schedule": "0 2 * * *"})
    with world.store.write() as tx:
        stale = to_micros(world.time("2027-01-05T03:00"))
        tasks.update(tx, ["nightly"], next_due=stale, next_run=stale)
        meta.write(tx, "zone_rules", "older")
    assert world.tick().next_run("nightly") == world.time("2027-01-05T02:00")


def test_a_rule_that_throws_harms_no_other_task_and_loses_nothing(world, monkeypatch):
    world.save(bad={"schedule": "every 1m"}, good=MINUTELY)
    real = parsed.timeline
    with monkeypatch.context() as patch:
        patch.setattr(parsed, "timeline", lambda task, *rest: 1 / 0 if task == "bad" else real(task, *rest))
        assert world.until("10:02") == ["good"] * 3
        assert world.show("bad").state == "error"
    world.at("10:03").work()
    assert sorted((state, count) for _, state, _, count in world.history_of("bad")) == [
        ("failed", 1),
        ("missed", 3),
        ("succeeded", 1),
    ]


def test_the_unique_key_stops_a_double_even_if_the_cursor_is_lost(world):
    world.save(tick=MINUTELY)
    world.work()
    with world.store.write() as tx:
        tasks.update(tx, ["tick"], cursor=tx.now - 1, next_due=tx.now)
    assert world.work() == []
    with world.store.read() as tx:
        assert tx.value(sa.select(sa.func.count()).select_from(runs)) == 1


def test_at_startup_runs_once_for_each_boot_of_its_host(world, monkeypatch):
    world.save(boot={"schedule": "@reboot", "host": "here"}, elsewhere={"schedule": "@reboot", "host": "there"})
    assert world.work() == ["boot"]
    world.add_worker()
    assert world.work() == []
    world.workers.clear()
    monkeypatch.setattr("duly.engine.heartbeat._boot", lambda: ("the next boot", 1.0))
    world.worker = world.after("1h").add_worker()
    assert world.work() == ["boot"]


def test_a_boot_during_a_pause_is_not_made_up(world):
    world.save(boot={"schedule": {"at_startup": True, "paused": True}})
    world.resume("boot")
    assert world.work() == []


WORKDAYS = {"calendars": {"work": {"weekdays": "mon-fri", "holidays": "DE-BY"}}}


def test_a_closed_day_is_skipped_with_its_cause(world):
    world.save(WORKDAYS, job={"schedule": {"cron": "0 12 * * *", "calendar": "work"}})
    world.until("2027-01-07T13:00", every="6h")
    assert [state for _, state, *_ in world.history_of("job")] == ["succeeded", "succeeded", "skipped", "succeeded"]
    assert "Epiphany" in world.runs("job", state="skipped")[0].message


@pytest.mark.slow
def test_occurrences_moved_onto_one_instant_run_once(world):
    world.at("2027-01-08T13:00").save(
        WORKDAYS, job={"schedule": {"cron": "0 12 * * *", "calendar": "work", "if_closed": "next"}}
    )
    assert world.until("2027-01-11T23:00", every="1h") == ["job"]


def test_editing_a_calendar_plans_its_schedules_anew(world):
    world.save(WORKDAYS, job={"schedule": {"cron": "0 12 * * *", "calendar": "work"}})
    applied = world.save({"calendars": {"work": {"closed": ["2027-01-04"]}}})
    assert world.next_run("job") == world.time("2027-01-05T12:00")
    assert [(change.name, change.action) for change in applied.changes] == [("work", "change"), ("job", "replan")]
