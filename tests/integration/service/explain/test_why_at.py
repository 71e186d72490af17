"""What became of an occurrence. The world begins on Monday 2027-01-04 at 10:00 UTC."""

import pytest

from duly.model.permissions import Actor
from tests.support.timetables import night, purge_runs

WORKDAYS = {"calendars": {"work": {"weekdays": "mon-fri", "holidays": "DE-BY"}}}


def told(world, at, cause, words, task="job"):
    found = world.why(task, at=at)
    assert found.cause == cause, found.text
    assert words in found.text
    return found


@pytest.mark.parametrize("typed", ["12:30", "2027-01-04 12:30", "2027-01-04T11:30:15Z", "2027-01-04", "today"])
def test_a_time_is_read_as_people_type_it_in_the_tasks_zone(sqlite_world, typed):
    sqlite_world.save(job={"schedule": "15 30 12 * * ?", "timezone": "Europe/Berlin"})
    sqlite_world.at("11:30:15").work("failed")
    found = told(sqlite_world.at("15:00"), typed, "failed", "due at 2027-01-04 12:30:15 CET")
    assert found.command == f"duly retry {found.run.id}"


def test_a_day_tells_of_its_first_trouble(sqlite_world):
    world = sqlite_world
    world.save(job={"schedule": "0 11-13 * * *"})
    for hour, state in (("11:00", "succeeded"), ("12:00", "failed"), ("13:00", "succeeded")):
        world.at(hour).work(state)
    assert "2 succeeded, 1 failed" in told(world, "2027-01-04", "failed", "12:00").text


def test_inside_the_counted_records_of_an_outage(world):
    world.save(WORKDAYS, job={"schedule": {"cron": "0 12 * * *", "calendar": "work"}})
    world.at("2027-01-12 13:00").work()
    missed = told(world, "2027-01-07 12:00", "missed", "at 2027-01-07 12:00 UTC was missed, as one of 5")
    assert missed.command == "duly run job --due 2027-01-07T12:00:00+00:00"
    told(world, "2027-01-06", "calendar", "Epiphany")
    told(world, "2027-01-09 12:00", "calendar", "Saturday")
    told(world, "2027-01-11 12:00", "missed", "No scheduler was there")
    told(world, "2027-01-07 15:00", "not_due", "2027-01-07 12:00 UTC and 2027-01-08 12:00 UTC")


def test_paused_at_that_time_by_whom(world):
    world.at("10:30").save(job={"schedule": "0 * * * *"})
    world.at("11:00").tick().claim()
    world.at("12:00").tick()
    world.at("12:30").acting_as(Actor("ola")).pause("job", reason="audit")
    world.at("14:30").resume("job")
    world.at("15:00").tick()
    told(world, "13:00", "paused", "paused by ola at 2027-01-04 12:30 UTC (audit)")
    told(world, "15:00", "overlap", "as one of 2")


def test_a_calendar_move_is_followed(sqlite_world):
    schedule = {"monthly": {"days": [6]}, "at": "09:00", "calendar": "work", "if_closed": "next"}
    sqlite_world.save(WORKDAYS, job={"schedule": schedule})
    sqlite_world.at("2027-01-07 09:00").work()
    assert told(sqlite_world, "2027-01-06 09:00", "moved", "moved to 2027-01-07 09:00").run.state == "succeeded"


def test_times_that_have_no_record(sqlite_world):
    world = sqlite_world
    world.save(job={"schedule": {"cron": "0 12 * * *", "end": "2027-01-20"}})
    world.at("12:00").work()
    assert told(world, "12:10", "not_due", "succeeded").run.due_at == world.now
    purge_runs(world.at("2027-01-05 13:00"))
    told(world, "2027-01-03 12:00", "not_saved", "saved at 2027-01-04 10:00")
    told(world, "2027-01-04 12:00", "pruned", "pruned or purged")
    told(world, "2027-01-05 12:00", "no_scheduler", "no scheduler is alive")
    told(world, "2027-01-06 12:00", "not_yet", "future")
    told(world, "2027-01-21 12:00", "ended", "ends at 2027-01-20")


def test_an_occurrence_of_an_earlier_schedule(sqlite_world):
    world = sqlite_world
    world.at("10:30").save(job={"schedule": "0 * * * *"})
    world.at("14:00").work()
    world.at("14:10").save(job={"schedule": "45 18 * * *"})
    told(world, "12:00", "missed", "as one of 3")
    told(world, "14:00", "succeeded", "14:00")


def test_the_entries_of_a_timetable(world):
    night(world)
    told(world, "08:00", "start_time_exceeded", "had passed", "early")
    world.reset_timetable_entry("night", "early")
    world.work()
    told(world, "08:00", "succeeded", "started at 2027-01-04 10:00", "early")
    told(world, "22:00", "scheduled", "in the timetable night", "load")
    told(world, "2027-01-05 22:00", "not_yet", "future", "load")
    world.at("22:00").work("failed")
    world.at("23:00").stop_timetable("night")
    purge_runs(world.at("2027-01-07 10:00"))
    told(world, "2027-01-04 22:00", "failed", "It exited with 1.", "load")
    told(world, "2027-01-05 02:00", "timetable_stopped", "stopped by tester", "late")
    told(world, "2027-01-06 22:00", "timetable_stopped", "was not active", "load")
