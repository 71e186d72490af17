"""What `list`, `show` and `next` say of a task that a timetable starts."""

import pytest

from tests.support.timetables import night


def shown(world, task="load"):
    (listed,), detail = world.tasks(task), world.show(task)
    assert (listed.state, listed.schedule, listed.next_run) == (detail.state, detail.schedule, detail.next_run)
    return listed.state, listed.schedule, listed.next_run and f"{listed.next_run:%d %H:%M}"


def test_a_task_shows_its_timetable_and_its_next_start(world):
    words = "At 22:00 in the timetable night"
    night(world, start=False)
    assert shown(world) == ("unscheduled", f"{words} (stopped)", None)
    world.start_timetable("night")
    assert shown(world) == ("scheduled", words, "04 22:00")
    assert world.facets().states == {"scheduled": 3}
    assert len(world.tasks(state="scheduled")) == 3
    assert [task.name for task in world.tasks(sort="next_run")] == ["load", "late", "early"]
    world.at("22:00").work()
    assert shown(world) == ("scheduled", words, "05 22:00")
    world.pause("load")
    assert shown(world) == ("paused", words, None)
    world.resume("load")
    world.suspend_timetable("night")
    assert shown(world) == ("scheduled", f"{words} (suspended)", None)


def test_the_earlier_of_its_own_time_and_its_entrys_is_next(sqlite_world):
    world = sqlite_world
    night(world, tasks={"load": {"schedule": "0 12 * * *"}})
    assert shown(world) == ("scheduled", "Every day at 12:00; At 22:00 in the timetable night", "04 12:00")
    world.at("12:00").work()
    world.set_timetable_entry("night", "load", at="21:00")
    assert shown(world)[2] == "04 21:00"


@pytest.mark.parametrize(
    ("period", "at", "times"),
    [
        ("1d", "22:00", ["06 22:00", "13 22:00"]),
        ("1s", "22:00", ["06 22:00", "13 22:00"]),
        ("10m", "+5m", ["06 00:05", "06 00:15"]),
        ("7d", "wed 22:00", ["06 22:00", "13 22:00"]),
        ("7d", "thu 22:00", []),
    ],
)
def test_next_passes_over_closed_days(sqlite_world, period, at, times):
    timetable = {"period": period, "entries": [{"task": "load", "at": at, "calendar": "midweek"}]}
    sqlite_world.save({"calendars": {"midweek": {"weekdays": ["wed"]}}, "timetables": {"night": timetable}}, load={})
    sqlite_world.start_timetable("night")
    assert [f"{time:%d %H:%M}" for time in sqlite_world.next("load", count=2).times] == times
