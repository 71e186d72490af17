from datetime import UTC, datetime
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from duly.errors import InvalidDefinition
from duly.model.timetables.periods import parse_start_time
from duly.model.timetables.spec import TimetableSpec
from duly.timing.instants import DAY, HOUR, to_micros
from tests.support.timetables import night


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "at", "times"),
    [
        ({"period": "1w"}, "Friday, 10 pm", ["01-08 22:00", "01-15 22:00"]),
        ({"period": "1w", "turnaround": "sun 06:00"}, "sun 02:00", ["01-10 02:00", "01-17 02:00"]),
        ({"period": "3d"}, "day 2 02:00", ["01-06 02:00", "01-09 02:00"]),
        ({"period": "3d", "first_day": "2027-01-03"}, "3 12:00", ["01-05 12:00", "01-08 12:00"]),
        ({"period": "8h"}, "+5h", ["01-04 11:00", "01-04 19:00", "01-05 03:00"]),
        ({"period": "8h"}, "23:00", ["01-04 23:00", "01-05 23:00"]),
    ],
)
def test_start_times_in_longer_and_shorter_periods(sqlite_world, keys, at, times):
    night(sqlite_world, [{"task": "load", "at": at}], **keys)
    sqlite_world.until(f"2027-{times[-1]}", every="1h")
    assert [f"{run.started_at:%m-%d %H:%M}" for run in reversed(sqlite_world.runs("load"))] == times


@pytest.mark.parametrize(
    ("keys", "entries", "words"),
    [
        ({"period": "36h"}, [], "whole days"),
        ({"turnaround": "+1h"}, [], "turnaround is a time of day"),
        ({}, [{"task": "load", "at": 22}], "not a start time"),
        ({}, [{"task": "load", "at": "day 2 22:00"}], "beyond the period"),
        ({}, [{"task": "load", "at": "22:00"}] * 2, "two entries are called 'load'"),
        ({}, [{"task": "laod", "at": "22:00"}], "Did you mean 'load'"),
        ({}, [{"task": "load", "at": "22:00", "calendar": "nowhere"}], "nowhere"),
    ],
)
def test_a_bad_timetable_is_refused_with_its_cause(sqlite_world, keys, entries, words):
    with pytest.raises(InvalidDefinition, match=words):
        night(sqlite_world, entries, **keys)


@pytest.mark.slow
@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    zone=st.sampled_from(["Europe/Berlin", "America/Havana", "Australia/Lord_Howe"]),
    period=st.sampled_from(["1d", "1h", "7h", "90m"]),
    day=st.sampled_from([(3, 13), (3, 27), (4, 2), (10, 1), (10, 30), (11, 6)]),
    clocks=st.tuples(*[st.sampled_from(["00:00", "00:30", "01:45", "02:00", "02:15", "02:30", "03:00", "23:30"])] * 2),
)
def test_periods_tile_time_and_hold_each_time_of_day_once_a_day(zone, period, day, clocks):
    grid = TimetableSpec(period=period, timezone=zone, turnaround=clocks[0]).grid
    first = bounds = grid.around(to_micros(datetime(2027, *day, tzinfo=UTC)) - DAY)
    dues = []
    while bounds.end < first.begin + 5 * DAY:
        if (due := grid.place(parse_start_time(clocks[1]), bounds)) is not None:
            assert bounds.begin <= due <= bounds.end
            dues.append(due)
        following = grid.around(bounds.end, bounds.day)
        assert following.begin == bounds.end < following.end
        bounds = following
    assert len(dues) >= 3
    assert all(23 * HOUR <= later - earlier <= 25 * HOUR for earlier, later in pairwise(dues))
