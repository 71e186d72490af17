import random
from datetime import UTC, datetime, time, timedelta
from itertools import islice

import pytest
from cronsim import CronSim

from duly.app.schedule import Schedule
from duly.errors import BadValue
from duly.timing.describe import cron_warnings
from duly.timing.presets import Preset, from_cron, to_cron
from duly.timing.zones import zone


def times(expression, after, count, place="UTC"):
    found = Schedule(cron=expression, timezone=place).upcoming(datetime.fromisoformat(after + "Z"), count)
    return [instant.astimezone(UTC).strftime("%Y-%m-%d %H:%M") for instant in found]


def random_field(rng, low, high):
    a, b = sorted(rng.sample(range(low, high + 1), 2))
    step = rng.randint(2, 7)
    return rng.choice(["*", "*", f"*/{step}", f"{a}", f"{a},{b}", f"{a}-{b}", f"{a}-{b}/{step}", f"{a}/{step}"])


# No zone here changes at midnight: there cronsim takes the 01:00 after the gap for hour 0.
CHANGES = {
    "Europe/Berlin": ["2027-03-28", "2027-10-31"],
    "America/New_York": ["2027-03-14", "2027-11-07"],
    "Europe/London": ["2027-03-28", "2027-10-31"],
    "Australia/Adelaide": ["2027-04-04", "2027-10-03"],
    "Asia/Kathmandu": ["2028-02-29"],
}


@pytest.mark.slow
def test_random_expressions_agree_with_cronsim_across_clock_changes():
    rng = random.Random(1)
    for _ in range(1500):
        place = rng.choice(list(CHANGES))
        after = datetime.fromisoformat(rng.choice(CHANGES[place])).replace(tzinfo=zone(place)) - timedelta(hours=2)
        days = [random_field(rng, 1, 28), random_field(rng, 1, 12), random_field(rng, 0, 7)]
        hour = random_field(rng, 0, rng.choice([3, 23]))
        expression = " ".join([random_field(rng, 0, 59), hour, *(days if rng.random() < 0.5 else "***")])
        expected = [instant.astimezone(UTC) for instant in islice(CronSim(expression, after), 30)]
        found = Schedule(cron=expression, timezone=place).upcoming(after, len(expected))
        assert [instant.astimezone(UTC) for instant in found] == expected, (expression, place, after)


@pytest.mark.parametrize(
    ("expression", "place", "after", "expected"),
    [
        ("0 2 * * *", "Europe/Berlin", "2023-10-28 12:00", ["2023-10-29 00:00", "2023-10-30 01:00"]),
        ("0 2 * * *", "Europe/Berlin", "2023-10-29 00:59", ["2023-10-30 01:00"]),
        ("30 2 * * *", "Europe/Berlin", "2023-10-29 01:10", ["2023-10-30 01:30"]),
        ("30 2 * * *", "America/New_York", "2021-03-13 12:00", ["2021-03-14 07:00", "2021-03-15 06:30"]),
        ("30 * * * *", "Europe/Helsinki", "2017-10-29 01:45", ["2017-10-29 02:30"]),
        ("0 0/30 2 * * ?", "Europe/Berlin", "2023-10-29 00:10", ["2023-10-29 00:30", "2023-10-29 01:00"]),
        ("0 */30 2 29 10 ? 2023", "Europe/Berlin", "2023-10-29 00:45", ["2023-10-29 01:00", "2023-10-29 01:30"]),
        ("* */2 10 * *", "America/Havana", "2024-03-10 03:00", ["2024-03-10 06:00"]),
        ("0 12 * * *", "Pacific/Apia", "2011-12-30 00:00", ["2011-12-30 10:00", "2011-12-30 22:00"]),
        ("0 22-1 * * *", "UTC", "2027-01-01 23:30", ["2027-01-02 00:00", "2027-01-02 01:00", "2027-01-02 22:00"]),
        ("0 0 * * FRI-MON", "UTC", "2027-01-02 12:00", ["2027-01-03 00:00", "2027-01-04 00:00", "2027-01-08 00:00"]),
        ("5/15 * * * *", "UTC", "2027-01-01 00:40", ["2027-01-01 00:50", "2027-01-01 01:05"]),
        ("0 0 0 * * *", "UTC", "2027-01-01 12:00", ["2027-01-02 00:00", "2027-01-03 00:00"]),
        ("0 0 0 1,L * ?", "UTC", "2027-02-02 00:00", ["2027-02-28 00:00", "2027-03-01 00:00"]),
        ("0 0 0 ? * 2#1,6L", "UTC", "2027-01-01 00:00", ["2027-01-04 00:00", "2027-01-29 00:00"]),
        ("0 0 0 1W * ?", "UTC", "2027-04-02 00:00", ["2027-05-03 00:00"]),
        ("0 0 0 31W * ?", "UTC", "2027-01-01 00:00", ["2027-01-29 00:00", "2027-03-31 00:00"]),
        ("0 0 29 2 *", "UTC", "2096-03-01 00:00", ["2104-02-29 00:00"]),
        ("0 0 0 ? 2 1#5", "UTC", "2088-03-01 00:00", ["2128-02-29 00:00"]),
    ],
)
def test_an_expression_fires_at_these_instants(expression, place, after, expected):
    assert times(expression, after, len(expected), place) == expected


def test_a_rule_that_never_fires_parses_and_has_no_next_time():
    assert times("0 0 31 2 *", "2027-01-01 00:00", 1) == []


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("61 * * * *", "'61' is not a valid minute. Use 0 to 59"),
        ("0 0 0 ? * 0", "in Quartz 1 is Sunday"),
        ("0 0 L * *", "belong to Quartz"),
        ("0 0 0 1 * MON", "not both"),
        ("0 0/90 * * * ?", "from 1 to 59"),
        ("@dialy", "Did you mean '@daily'"),
        ("* * * *", "needs 5 fields.*has 4"),
        ("1," * 600 + "1 * * * *", "too long"),
    ],
)
def test_a_bad_expression_names_its_cause(expression, cause):
    with pytest.raises(ValueError, match=cause):
        Schedule(cron=expression)


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("0 30 6 ? * MON,WED,FRI", "Every Mon, Wed, Fri at 06:30"),
        ("30 6 * * 1,3,5", "Every Mon, Wed, Fri at 06:30"),
        ("* * * * *", "Every minute"),
        ("*/10 * * * * ?", "Every 10 seconds"),
        ("@hourly", "Every hour"),
        ("15 * * * *", "Every hour at :15"),
        ("0 */6 * * *", "Every 6 hours"),
        ("@daily", "Every day at 00:00"),
        ("0 6,18 * * *", "Every day at 06:00 and 18:00"),
        ("*/15 9-17 * * 1-5", "Every 15 minutes from 09:00 to 17:45 on Mon to Fri"),
        ("*/5 9-11,14 * * *", "Every 5 minutes, during 09:00-11:59 and 14:00-14:59"),
        ("5,20 * * * *", "Every hour at minutes 5 and 20"),
        ("0 0 1,15 * *", "Every month on the 1st and 15th at 00:00"),
        ("@yearly", "Every Jan on the 1st at 00:00"),
        ("0 0 13 * 5", "Every month on the 13th and on every Fri at 00:00"),
        ("0 0 18 LW * ?", "Every month on the last weekday at 18:00"),
        ("0 0 18 L-2 * ?", "Every month on the 3rd last day at 18:00"),
        ("0 0 9 15W * ?", "Every month on the weekday nearest the 15th at 09:00"),
        ("0 0 9 ? 3,10 3#2 2027", "Every Mar and Oct on the 2nd Tue at 09:00, in 2027"),
    ],
)
def test_an_expression_reads_back_in_plain_words(expression, words):
    assert Schedule(expression).describe() == words


@pytest.mark.parametrize(
    ("preset", "quartz", "debian"),
    [
        (Preset("minutes", every=1), "0 * * * * ?", "* * * * *"),
        (Preset("minutes", every=15), "0 0/15 * * * ?", "0,15,30,45 * * * *"),
        (Preset("hourly", minute=0), "0 0 * * * ?", "@hourly"),
        (Preset("daily", at=time(2, 30)), "0 30 2 * * ?", "30 2 * * *"),
        (Preset("weekly", at=time(6, 30), weekdays=("mon", "wed", "fri")), "0 30 6 ? * MON,WED,FRI", "30 6 * * 1-5/2"),
        (Preset("monthly", day=15), "0 0 0 15 * ?", "0 0 15 * *"),
        (Preset("monthly", day="last"), "0 0 0 L * ?", None),
        (Preset("monthly", day="last weekday"), "0 0 0 LW * ?", None),
    ],
)
def test_a_preset_becomes_quartz_text_and_opens_again(preset, quartz, debian):
    assert to_cron(preset) == quartz
    assert from_cron(quartz) == from_cron(debian or quartz) == preset


@pytest.mark.parametrize("expression", ["0 0 1 * 1", "0 0-23 * * *", "0 6 * 3 *", "0 0 0 L-1 * ?", "0 0 0 ? * 6L"])
def test_an_expression_that_no_preset_equals_opens_as_advanced(expression):
    assert from_cron(expression) == Preset("advanced", expression=expression)
    assert to_cron(from_cron(expression)) == expression


@pytest.mark.parametrize("preset", [Preset("minutes", every=60), Preset("weekly"), Preset("monthly", day="1 * ? 2030")])
def test_a_preset_out_of_range_is_refused(preset):
    with pytest.raises(BadValue):
        to_cron(preset)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("0 0 9 * * 1-5", "means Sun to Thu. Write SUN-THU if you mean that, or MON-FRI if"),
        ("0 0 9 ? * 7 2030", "Seven fields count weekdays from Sunday = 1, so 7 means Sat."),
        ("0 0 9 ? * MON, 3", "Write MON,TUE if"),
        ("0 0 9 ? * 6#3", "Write FRI#3 if you mean that, or SAT#3 if"),
        ("0 0 9 ? * 6L", "Write FRIL if"),
        ("0 0 9 ? * 2/2", "Write MON/2 if"),
    ],
)
def test_a_weekday_number_in_six_fields_gets_a_warning(text, said):
    assert said in cron_warnings(text)[0]


@pytest.mark.parametrize("weekday", ["*", "?", "MON-FRI", "FRI#3", "FRIL", "*/2", "1-7"])
def test_a_weekday_field_with_one_reading_gets_no_warning(weekday):
    assert cron_warnings(f"0 0 9 * * {weekday}") == cron_warnings("0 9 * * 1-5") == ()
