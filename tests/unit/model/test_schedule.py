import subprocess
import sys
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from duly.app.schedule import Schedule, ScheduleKeys
from duly.errors import DulyError
from duly.model.schedules.spec import ScheduleSpec

AFTER = datetime(2027, 1, 1, tzinfo=UTC)
DESCRIBED = [
    ("every 10s", "Every 10s"),
    ("@reboot", "At startup"),
    ({"once": True}, "Once, when saved"),
    ({"once": True, "start": "2027-01-05 06:30"}, "Once at 2027-01-05 06:30"),
    ({"every": "24h", "end": "2027-06-30"}, "Every 24h, until 2027-06-30"),
    ({"daily": {"every": 3}, "start": "2027-01-05 6:30"}, "Every 3 days at 06:30"),
    ({"daily": {}, "repeat": "30m", "between": "8:00-18:00"}, "Every day, every 30m from 08:00 to 18:00"),
    ({"weekly": {"days": ["mon", "wed", "fri"]}, "at": "6:30"}, "Every Mon, Wed, Fri at 06:30"),
    ({"weekly": {"every": 2, "days": "fri"}, "at": ["18:00", "06:30"]}, "Every 2 weeks on Fri at 06:30 and 18:00"),
    ({"monthly": {"days": [1, 15, "last"]}, "at": "06:00"}, "Every month on the 1st, 15th and last day at 06:00"),
    (
        {"monthly": {"weeks": ["first", "third"], "weekdays": ["mon"], "months": ["mar", "oct"]}, "at": "06:00"},
        "Every Mar and Oct on Mon of the first and third weeks at 06:00",
    ),
    (
        {"monthly": {"days": ["4th open"]}, "at": "06:00", "calendar": "bank"},
        "Every month on the 4th open day at 06:00, when bank is open",
    ),
    (
        {"cron": "0 6 1 * *", "calendar": "bank", "if_closed": "next"},
        "Every month on the 1st at 06:00, or on the next open day when bank is closed",
    ),
    (
        {"monthly": {"days": ["5th mon"], "short_months": "last"}, "at": "06:00"},
        "Every month on the 5th Mon (or the last one, if the month has fewer) at 06:00",
    ),
    ({"weekly": {"days": ["mon", "wed", "fri", "sat", "sun"]}, "at": "6:30"}, "Every Fri to Mon, Wed at 06:30"),
    ({"weekly": {"days": ["mon", "sat", "sun"]}, "at": "6:30"}, "Every Mon, Sat, Sun at 06:30"),
    ({"event": {"type": "failed", "tasks": ["a", "b"]}}, "When a or b has failed"),
    (
        {"event": {"type": "succeeded", "tasks": ["a", "b"], "all": True, "within": "2h"}},
        "When a and b have both succeeded within 2h",
    ),
]


@pytest.mark.parametrize(("written", "words"), DESCRIBED)
def test_a_schedule_reads_back_in_words_survives_storing_and_fits_the_json_schema(written, words):
    spec = ScheduleSpec.model_validate(written)
    assert spec.describe() == words
    assert ScheduleSpec.model_validate(spec.to_data()) == spec
    validator = jsonschema.Draft202012Validator(ScheduleSpec.model_json_schema())
    assert validator.is_valid(written) and validator.is_valid(spec.to_data())


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        (" Every  90 Seconds ", {"every": "1m30s"}),
        ("every hour", {"every": "1h"}),
        ({"every": "1w"}, {"every": "7d"}),
        ({"every": timedelta(days=1)}, {"every": "24h"}),
        ("0  6 * * 1, 3", {"cron": "0 6 * * 1,3"}),
        (
            {"weekly": {"days": "Friday, MON to tue"}, "at": [time(18), "6:30", "06:30"], "misfire": "Run All"},
            {"weekly": {"days": ["mon", "tue", "fri"]}, "at": ["06:30", "18:00"], "misfire": "run_all"},
        ),
        (
            {"monthly": {"days": ["Last Friday", "15th", "second tuesday", "last day"], "months": 3}, "at": "6pm"},
            {"monthly": {"days": ["2nd tue", 15, "last", "last fri"], "months": ["mar"]}, "at": ["18:00"]},
        ),
        (
            {"daily": True, "repeat": "1.5h", "between": "8:00 – 18:00", "start": date(2027, 1, 5)},
            {"daily": {}, "repeat": "1h30m", "between": "08:00-18:00", "start": "2027-01-05"},
        ),
    ],
)
def test_a_schedule_as_people_type_it_equals_the_clean_one(typed, clean):
    assert ScheduleSpec.model_validate(typed).to_data() == clean


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"every": "1h", "timzone": "UTC"}, "unknown key 'timzone'. Did you mean 'timezone'?"),
        ({"daily": {"evry": 2}, "at": "6:00"}, "daily: unknown key 'evry'. Did you mean 'every'?"),
        ({}, "exactly one of"),
        ({"every": "1h", "cron": "@daily"}, "this one has every and cron"),
        ({"every": "0s"}, "every: '0s' is too short"),
        ({"daily": {}}, "daily needs a time of day"),
        ({"daily": 3, "at": "6:00"}, "daily: must be a mapping of keys to values, not 3"),
        ({"every": "1d", "at": "6:00"}, "'at' goes with daily, weekly or monthly"),
        ({"daily": {}, "at": "6:00", "repeat": "1h"}, "not both"),
        ({"daily": {}, "repeat": "1h", "between": "22:00-06:00", "calendar": "c", "if_closed": "next"}, "on two days"),
        ({"weekly": {"days": ["mon", "fryday"]}, "at": "6:00"}, "Did you mean 'friday'?"),
        ({"monthly": {"days": [32]}, "at": "6:00"}, "count from 1 to 31"),
        ({"monthly": {"weeks": ["first"]}, "at": "6:00"}, "both 'weeks' and 'weekdays'"),
        ({"monthly": {"days": ["4th open"]}, "at": "6:00"}, "counted by a calendar"),
        ({"every": "1h", "overlap": "que"}, "Did you mean 'queue'?"),
        ({"every": "1h", "start": "2027-02-01", "end": "2027-01-01"}, "is before 'start'"),
        ({"every": "1h", "calendar": {"holidays": "DE-XX"}}, "calendar.holidays: DE has no region 'XX'"),
        ({"event": {"type": "failed"}}, "event: the key 'tasks' is missing"),
    ],
)
def test_a_bad_schedule_is_a_value_error_with_one_plaserial(keys, message):
    with pytest.raises(ValueError) as refusal:
        Schedule(**keys)
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_a_fault_is_reported_once_at_its_key():
    with pytest.raises(ValidationError) as refusal:
        ScheduleSpec(monthly={"days": [1, "lst"]}, at="25:00", repeat="soon")
    assert [fault["loc"] for fault in refusal.value.errors()] == [("monthly", "days"), ("at",), ("repeat",)]


SCALARS = st.sampled_from([None, True, 0, 2, -1, 1.5, 10**30, "", "mon", "1h", "6:30", "last", "* * * * *", "*", b"x"])
NESTED = st.sampled_from(["every", "days", "weeks", "weekdays", "months", "type", "tasks", "closed", "open", 1])
VALUES = st.recursive(SCALARS, lambda v: st.lists(v, max_size=2) | st.dictionaries(NESTED, v, max_size=2), max_leaves=4)


@pytest.mark.slow
@settings(derandomize=True, max_examples=600, deadline=None)
@given(st.dictionaries(st.sampled_from(sorted(ScheduleKeys.__annotations__)), VALUES, max_size=3))
def test_any_keys_give_a_schedule_or_an_error_of_ours(keys):
    with suppress(DulyError):
        schedule = Schedule(**keys)
        assert schedule.describe()
        assert all(instant > AFTER for instant in schedule.upcoming(AFTER, 2))


@pytest.mark.parametrize(
    ("keys", "warning"),
    [
        ({"monthly": {"days": [31]}, "at": "6:00"}, "no 31st in February, April, June, September and November"),
        ({"monthly": {"days": [29]}, "at": "6:00"}, "except in leap years"),
        ({"monthly": {"weeks": "last", "weekdays": "mon"}, "at": "6:00"}, "write days: [last mon]"),
        ({"cron": "0 0 13 * 5"}, "either one"),
        ({"cron": "*/90 * * * *"}, "every 90m"),
        ({"every": "1m", "jitter": "5m"}, "cut to fit"),
    ],
)
def test_a_likely_surprise_is_warned_of(keys, warning):
    [found] = Schedule(**keys).warnings()
    assert warning in found


def test_a_schedule_that_holds_no_surprise_has_no_warning():
    assert Schedule(monthly={"days": [31], "short_months": "last"}, at="6:00").warnings() == []
    assert Schedule(monthly={"days": [31], "months": ["jan"]}, at="6:00").warnings() == []
    assert Schedule("*/15 9-17 * * 1-5").warnings() == []


def test_the_timing_key_follows_the_times_and_not_the_policies():
    def key(**keys):
        return ScheduleSpec(**{"every": "1d", "start": "2027-01-05 06:30"} | keys).timing_key()

    assert key() == key(paused=True, misfire="skip", overlap="allow", max_queued=3) == key(start="2027-01-05T6:30:00")
    others = [key(every="24h"), key(timezone="Asia/Tokyo"), key(start="2027-01-06"), key(end="2028-01-01")]
    assert len({key(), key(jitter="1m"), key(calendar="bank"), *others}) == 7


def test_events_have_their_own_defaults():
    timed, event = ScheduleSpec(every="1h"), ScheduleSpec(event={"type": "failed", "tasks": "a"})
    assert (timed.kind, timed.overlap_policy, timed.queue_limit) == ("every", "skip", 100)
    assert (event.kind, event.overlap_policy, event.queue_limit) == ("event", "queue", None)


def test_the_next_time_is_in_the_schedules_zone_and_a_naive_instant_is_refused():
    schedule = Schedule("30 6 * * *", timezone="Europe/Berlin")
    assert schedule.next_after(AFTER).isoformat() == "2027-01-01T06:30:00+01:00"
    with pytest.raises(ValueError, match="not an aware datetime"):
        schedule.next_after(datetime(2027, 1, 1))


def test_an_interval_counts_from_construction():
    before = datetime.now(UTC)
    assert before <= Schedule("every 1h").next_after(datetime(2000, 1, 1, tzinfo=UTC)) <= datetime.now(UTC)


def test_a_calendar_given_by_its_keys_applies_and_a_bare_name_says_what_it_lacks():
    inline = Schedule("0 6 * * *", timezone="UTC", calendar={"weekdays": "mon-fri", "holidays": "DE"})
    assert inline.next_after(AFTER) == datetime(2027, 1, 4, 6, tzinfo=UTC)
    with pytest.raises(ValueError, match="definition of the calendar 'bank'"):
        Schedule("0 6 * * *", calendar="bank").next_after(AFTER)


def test_a_schedule_takes_the_machines_zone_and_loads_no_heavy_package():
    program = """
import datetime, sys
from duly.app.schedule import Schedule
print(Schedule("@daily").next_after(datetime.datetime.now(datetime.UTC)).tzinfo)
print(*{"sqlalchemy", "fastapi", "holidays"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", program], env={"TZ": "Asia/Tokyo"}, capture_output=True, text=True)
    assert done.stdout.split() == ["Asia/Tokyo"], done.stderr
