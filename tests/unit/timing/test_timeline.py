import random
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pytest

from duly.model.schedules.calendar import CalendarSpec
from duly.model.schedules.spec import ScheduleSpec
from duly.timing.instants import DAY, HOUR, MINUTE, SECOND, from_micros, to_micros
from duly.timing.timeline import Backlog
from duly.timing.zones import at_local, zone

WORKDAYS = CalendarSpec(weekdays="mon-fri", holidays="DE-BY", closed=["2027-12-24"])


def at(text):
    return to_micros(datetime.fromisoformat(text + "Z"))


def timeline(saved="2027-01-01 00:00", days=None, seed="", **keys):
    spec = ScheduleSpec(**keys, calendar="days" if days else None)
    return spec.timeline(saved_at=from_micros(at(saved)), calendar=days, seed=seed)


def slots(line, after, until):
    found = []
    while (slot := line.next_slot(found[-1].at if found else after)) and slot.at <= until:
        found.append(slot)
    return found


def first_times(line, count):
    found = []
    while len(found) < count and (slot := line.next_open(found[-1] if found else 0)):
        found.append(slot.at)
    return [from_micros(instant).strftime("%Y-%m-%d %H:%M") for instant in found]


def test_an_interval_with_no_start_runs_on_being_saved():
    assert first_times(timeline(every="90m"), 2) == ["2027-01-01 00:00", "2027-01-01 01:30"]


def test_once_has_one_slot_and_events_have_none():
    assert first_times(timeline(once=True), 2) == ["2027-01-01 00:00"]
    assert first_times(timeline(once=True, start="*+1h"), 2) == ["2027-01-01 01:00"]
    assert first_times(timeline(at_startup=True), 2) == []
    assert first_times(timeline(event={"type": "failed", "tasks": "a"}), 2) == []


def test_days_keep_the_local_time_and_hours_keep_elapsed_time():
    keys = {"start": "2027-03-27 12:00", "timezone": "Europe/Berlin"}
    assert first_times(timeline(every="1d", **keys), 2)[1] == "2027-03-28 10:00"
    assert first_times(timeline(every="24h", **keys), 2)[1] == "2027-03-28 11:00"


def test_a_start_in_a_gap_keeps_its_written_time_on_later_days():
    line = timeline(daily={}, start="2027-03-28 02:30", timezone="Europe/Berlin")
    assert first_times(line, 2) == ["2027-03-28 01:00", "2027-03-29 00:30"]


def test_a_weekly_interval_stays_on_its_grid_whenever_it_is_asked():
    line = timeline(every="7d")
    assert {line.next_slot(at(f"2027-01-0{day} 09:00")).at for day in range(1, 8)} == {at("2027-01-08 00:00")}


def test_a_fortnight_is_counted_across_week_53():
    line = timeline(weekly={"every": 2, "days": "mon"}, start="2026-12-14")
    assert [text[:10] for text in first_times(line, 4)] == ["2026-12-14", "2026-12-28", "2027-01-11", "2027-01-25"]


@pytest.mark.parametrize(
    ("monthly", "days"),
    [
        ({"days": "4th open"}, ["2027-01-08", "2027-02-04"]),
        ({"days": "last open", "months": "mar,dec"}, ["2027-03-31", "2027-12-31"]),
        ({"days": "3rd last open", "months": "mar"}, ["2027-03-25"]),
        ({"days": "last weekday"}, ["2027-01-29", "2027-02-26"]),
        ({"days": ["2nd tue", "last fri"]}, ["2027-01-12", "2027-01-29"]),
        ({"days": [30, 31], "months": "feb-apr", "short_months": "last"}, ["2027-03-30", "2027-03-31", "2027-04-30"]),
    ],
)
def test_days_of_the_month_are_counted_by_the_calendar(monthly, days):
    found = first_times(timeline(days=WORKDAYS, monthly=monthly, at="06:00"), len(days))
    assert found == [f"{day} 06:00" for day in days]


def test_a_closed_day_gives_a_closed_slot():
    line = timeline(days=WORKDAYS, cron="0 6 * * *")
    assert line.next_slot(0) == (at("2027-01-01 06:00"),) * 3 + (True,)
    assert line.next_open(0).at == at("2027-01-04 06:00")


def test_a_moved_slot_remembers_its_nominal_time():
    slot = timeline(days=WORKDAYS, monthly={"days": "last"}, at="18:00", if_closed="previous").next_slot(0)
    assert (slot.at, slot.nominal) == (at("2027-01-29 18:00"), at("2027-01-31 18:00"))


def test_a_single_run_on_a_closed_day_can_move_back():
    line = timeline(days=WORKDAYS, once=True, start="2027-01-31 18:00", if_closed="previous")
    assert first_times(line, 2) == ["2027-01-29 18:00"]


def test_saving_between_an_occurrence_and_its_move_does_not_lose_it():
    line = timeline("2027-01-03 12:00", WORKDAYS, monthly={"days": 1}, at="06:00", if_closed="next")
    assert first_times(line, 1) == ["2027-01-04 06:00"]


def test_a_span_across_midnight_belongs_to_the_day_on_which_it_begins():
    keys = {"weekly": "fri", "repeat": "90m", "between": "22:00-02:30"}
    night = ["2027-01-01 22:00", "2027-01-01 23:30", "2027-01-02 01:00", "2027-01-02 02:30"]
    assert first_times(timeline(**keys), 5) == [*night, "2027-01-08 22:00"]
    assert first_times(timeline("2027-01-02 00:30", **keys), 2) == night[2:]
    assert ScheduleSpec(**keys).describe() == "Every Fri, every 1h30m from 22:00 to 02:30 the next day"
    assert ScheduleSpec(**keys).warnings() == []


def test_a_rule_that_only_meets_closed_days_has_no_open_slot():
    assert timeline(days=WORKDAYS, cron="* * * ? * SAT").next_open(0) is None
    assert timeline(days=WORKDAYS, cron="0 0 25 12 *").next_open(0) is None


def test_a_night_of_outage_is_one_run_and_a_count():
    backlog = timeline(cron="* * * * *").backlog(at("2027-01-01 20:00"), at("2027-01-02 08:00:30"), keep=1)
    assert [slot.at for slot in backlog.latest] == [at("2027-01-02 08:00")]
    assert (backlog.earlier, backlog.earlier_first) == (719, at("2027-01-01 20:01"))


@pytest.mark.parametrize("rule", [{"every": "1s"}, {"cron": "* * * * * ?"}, {"daily": {}, "repeat": "1s"}])
@pytest.mark.parametrize("if_closed", ["skip", "next", "previous"])
def test_years_of_seconds_are_counted_without_being_walked(rule, if_closed):
    weekdays = CalendarSpec(weekdays="mon-fri")
    line = timeline("2027-01-04 00:00", weekdays, if_closed=if_closed, timezone="UTC", **rule)
    backlog = line.backlog(0, line.start + 200 * 7 * DAY - 1, keep=1000)
    assert len(backlog.latest) + backlog.earlier == 200 * 5 * 86_400
    assert backlog.closed == (200 * 2 * 86_400 if if_closed == "skip" else 0)


def test_jitter_only_delays_is_stable_and_keeps_the_order():
    def dues(seed):
        line = timeline(cron="0,1,30 * * * *", jitter="10m", seed=seed, end="2027-01-01 03:00")
        return slots(line, 0, at("2027-01-02 00:00"))

    for seed in "abcde":
        assert dues(seed) == dues(seed)
        assert all(a.at < a.due < min(b.at, a.at + 10 * MINUTE) for a, b in pairwise(dues(seed)))
        assert dues(seed)[-1].due == at("2027-01-01 03:00")
    assert len({dues(seed)[0].due for seed in "abcde"}) == 5


CHANGES = [
    ("Europe/Berlin", "2027-03-28"),
    ("Europe/Berlin", "2027-10-31"),
    ("Australia/Lord_Howe", "2024-04-07"),
    ("Australia/Lord_Howe", "2024-10-06"),
    ("America/Santiago", "2024-04-07"),
    ("America/Santiago", "2024-09-08"),
    ("America/Havana", "2024-11-03"),
    ("America/Nuuk", "2025-03-30"),
    ("America/St_Johns", "2010-11-07"),
    ("Pacific/Apia", "2011-12-30"),
]
RULES = [
    {"every": "47m"},
    {"every": "3h"},
    {"every": "1d"},
    {"once": True},
    {"cron": "*/20 * * * *"},
    {"cron": "0,15,30 0-3,23 * * *"},
    {"cron": "30 2 * * 0,3"},
    {"daily": {}},
    {"daily": {"every": 2}, "repeat": "50m"},
    {"daily": {}, "repeat": "30m"},
    {"weekly": {"days": "fri-mon"}, "repeat": "25m", "between": "00:10-04:00"},
    {"daily": {}, "at": "00:00, 02:15, 02:45, 23:30"},
]


def random_case(rng, changes=CHANGES):
    place, day = rng.choice(changes)
    change = at(f"{day} 00:00")
    keys = {"timezone": place, **rng.choice(RULES)}
    keys["start"] = from_micros(change + rng.randrange(-4 * 24 * 6, 24 * 6) * 10 * MINUTE).isoformat()
    if rng.random() < 0.4:
        keys["end"] = from_micros(change + DAY + rng.randrange(4 * 24 * 60) * MINUTE).isoformat()
    days = CalendarSpec(weekdays=rng.sample(["mon", "tue", "wed", "thu", "fri", "sat", "sun"], rng.randint(1, 6)))
    return keys, days, change


@pytest.mark.slow
def test_a_backlog_agrees_with_stepping_slot_by_slot():
    rng = random.Random(2)
    for _ in range(600):
        keys, days, change = random_case(rng)
        if rng.random() < 0.8:
            keys |= {"days": days, "if_closed": rng.choice(["skip", "next", "previous"])}
        if "between" in keys and keys.get("if_closed", "skip") == "skip" and rng.random() < 0.7:
            keys["between"] = "22:40-03:10"
        line = timeline(**keys, jitter=rng.choice([None, "5h"]), seed="task")
        after, until = change - rng.randrange(5 * DAY), change + rng.randrange(6 * 24 * 60) * MINUTE
        keep = rng.choice([0, 1, 3, 40, 1000])

        due = [slot for slot in slots(line, after, until) if slot.due <= until]
        opened, closed = [s for s in due if not s.closed], [s.at for s in due if s.closed]
        earlier = [slot.at for slot in opened[: max(0, len(opened) - keep)]]
        expected = Backlog(
            opened[len(earlier) :],
            *(len(earlier), min(earlier, default=None), max(earlier, default=None)),
            *(len(closed), min(closed, default=None), max(closed, default=None)),
            last=due[-1].at if due else None,
        )
        assert line.backlog(after, until, keep) == expected, (keys, after, until, keep)


@pytest.mark.slow
def test_moves_agree_with_moving_each_occurrence_by_itself():
    rng = random.Random(3)
    for _ in range(300):
        keys, days, change = random_case(rng, CHANGES[:7])
        way, place = rng.choice(["next", "previous"]), zone(keys["timezone"])
        plain, expected, skipped = timeline(**keys), set(), []
        for slot in slots(plain, 0, change + 12 * DAY):
            local = from_micros(slot.at).astimezone(place)
            day = local.date()
            while not days.is_open(day):
                day += timedelta(1 if way == "next" else -1)
            landing = slot.at if day == local.date() else to_micros(at_local(day, local.time(), place))
            if (landing < plain.start and "once" not in keys) or landing > (plain.end or landing):
                skipped.append(slot.at)
            else:
                expected.add(landing)
        until = min(change + 4 * DAY, plain.end or change + 4 * DAY)
        found = [(slot.at, slot.closed) for slot in slots(timeline(days=days, if_closed=way, **keys), 0, until)]
        both = sorted([*((at, False) for at in expected), *((at, True) for at in skipped)])
        assert found == [each for each in both if each[0] <= until], (keys, days, way)


@pytest.mark.parametrize(("place", "day"), CHANGES)
def test_times_of_day_agree_with_watching_the_clock(place, day):
    begin = at(f"{day} 00:00") - 36 * HOUR
    instants = range(begin, begin + 3 * DAY, MINUTE)
    readings = [from_micros(instant).astimezone(zone(place)).replace(tzinfo=None, fold=0) for instant in instants]

    def found(**keys):
        line = timeline("2000-01-01 00:00", daily={}, timezone=place, **keys)
        return [slot.at for slot in slots(line, begin, instants[-1])]

    shown = [i for i, clock in zip(instants, readings, strict=True) if (clock.hour * 60 + clock.minute) % 35 == 0]
    assert found(repeat="35m") == [instant for instant in shown if instant > begin]

    night = {divmod(minute % 1440, 60) for minute in range(22 * 60, 28 * 60 + 1, 35)}
    shown = [i for i, clock in zip(instants, readings, strict=True) if (clock.hour, clock.minute) in night]
    assert found(repeat="35m", between="22:00-04:00") == [instant for instant in shown if instant > begin]

    fixed, reached, furthest = ["00:00", "00:30", "01:45", "02:15", "02:30", "23:30"], [], readings[0]
    for instant, clock in zip(instants, readings, strict=True):
        passed = (furthest + timedelta(minutes=n + 1) for n in range((clock - furthest) // timedelta(minutes=1)))
        if any(reading.strftime("%H:%M") in fixed for reading in passed):
            reached.append(instant)
        furthest = max(furthest, clock)
    assert found(at=fixed) == reached


def test_a_calendar_says_why_a_day_is_closed():
    reasons = [WORKDAYS.why_closed(date(2027, 12, day)) for day in (18, 23, 24, 25)]
    assert reasons == ["Saturday", None, "closed date", "Christmas Day"]
    assert CalendarSpec(holidays="de_by", open="2027-01-06").is_open(date(2027, 1, 6))
    assert CalendarSpec(holidays=["de", "no"]).why_closed(date(2027, 5, 17))


def test_a_calendar_of_listed_dates_ends_with_them():
    line = timeline(days=CalendarSpec(weekdays=[], open=["2090-06-01"]), cron="0 6 * * *")
    assert first_times(line, 2) == ["2090-06-01 06:00"]


def test_asking_far_outside_the_calendar_gives_no_error():
    line = timeline(cron="0 6 * * *", timezone="Asia/Tokyo")
    assert line.next_slot(to_micros(datetime.max.replace(tzinfo=UTC))) is None
    assert line.next_slot(to_micros(datetime.min.replace(tzinfo=UTC))).at == line.start + 21 * 3600 * SECOND
