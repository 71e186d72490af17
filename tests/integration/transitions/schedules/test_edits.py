"""What an edit or a pause must leave as it is, whoever makes it."""

import pytest

WORK = {"calendars": {"work": {}}}


@pytest.mark.parametrize(
    ("before", "change", "expected"),
    [
        ({"weekly": {"every": 2, "days": "fri"}, "at": "06:00"}, {"at": "07:00"}, "2027-01-22 07:00"),
        ({"every": "90m"}, {"end": "2028-01-01"}, "2027-01-11 11:30"),
        ({"every": "90m"}, {"every": "2h"}, "2027-01-11 10:20"),
        ({"daily": {}, "start": "*+1h"}, {"calendar": "work"}, "2027-01-11 11:00"),
        ({"once": True}, {"calendar": "work"}, None),
    ],
)
def test_a_schedule_counts_from_its_first_saving_until_its_cycle_changes(world, before, change, expected):
    world.save(WORK, job={"schedule": before})
    world.at("2027-01-11 10:20").work()
    world.save(WORK, job={"schedule": {**before, **change}})
    assert world.next_run("job") == (expected and world.time(expected))


def test_a_relative_start_is_described_by_its_time_also_after_other_edits(world):
    world.save(job={"schedule": {"once": True, "start": "*+8s"}})
    world.after("1h").save(job={"command": "other", "schedule": {"once": True, "start": "*+8s"}})
    assert world.show("job").schedule == "Once at 2027-01-04 10:00:08"


@pytest.mark.parametrize(
    ("until", "history"), [("12:30", [("12:00", "skipped", "paused", 1)]), ("12:00", [("12:00", "succeeded", None, 1)])]
)
def test_a_timed_pause_over_the_one_time_leaves_a_record(world, until, history):
    world.save(job={"schedule": {"once": True, "start": "2027-01-04 12:00"}})
    world.pause("job", start="11:00", until=until)
    world.until("13:00", every="30m")
    assert world.history_of("job") == history


def test_a_second_pause_and_resume_records_the_one_time_no_second_time(world):
    world.save(job={"schedule": {"once": True, "start": "2027-01-04 12:00"}})
    for _ in range(2):
        world.pause("job")
        world.after("3h").resume("job")
    assert world.tick().history_of("job") == [("12:00", "skipped", "paused", 1)]
