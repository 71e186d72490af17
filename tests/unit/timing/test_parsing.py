from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from duly.errors import BadValue
from duly.model.validation import fields
from duly.timing.cron import parse_cron
from duly.timing.days import parse_month_day
from duly.timing.durations import format_duration, parse_duration
from duly.timing.instants import from_micros, iso, to_micros
from duly.timing.relative_times import floor_to, is_relative, parse_date, parse_moment, parse_time_of_day
from duly.timing.zones import at_local, zone

BERLIN = zone("Europe/Berlin")
NOW = datetime(2027, 3, 28, 10, 0, tzinfo=UTC)  # 12:00 in Berlin, on the day that its clocks go forward


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    "typed", ["90m", "1h30m", "1h 30m", " 1.5H ", "1 hour, 30 minutes", "1 hour and 30 min", 5400, 5400.0, "5400"]
)
def test_every_spelling_of_a_duration_gives_the_same_length(typed):
    assert format_duration(parse_duration(typed)) == "1h30m"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "not a duration"),
        ("1h30", "not a duration"),
        ("1,5h", "not a duration"),
        (True, "not a duration"),
        (float("nan"), "not a duration"),
        (float("inf"), "0 to 100 years"),
        pytest.param(10**5000, "0 to 100 years", id="huge"),
        (-0.5, "0 to 100 years"),
        ("-5s", "negative"),
        ("2mo", "no fixed length"),
        ("5 minuts", "Did you mean 'minutes'"),
        ("1s" * 100, "too long"),
    ],
)
def test_a_bad_duration_names_its_cause(typed, cause):
    with pytest.raises(BadValue, match=cause):
        parse_duration(typed)


@settings(derandomize=True)
@given(st.timedeltas(timedelta(0), timedelta(days=36_500)))
def test_a_formatted_duration_parses_back(length):
    assert parse_duration(format_duration(length)) == length


@settings(derandomize=True)
@given(st.datetimes(timezones=st.just(UTC)))
def test_instants_survive_as_microseconds(instant):
    assert from_micros(to_micros(instant)) == instant == datetime.fromisoformat(iso(to_micros(instant)))


@pytest.mark.parametrize(
    ("typed", "instant"),
    [
        ("2027-01-05 6:30", "2027-01-05 05:30"),
        ("2027/1/5  6:30 PM", "2027-01-05 17:30"),
        ("2027-01-05T06:30:00.25-05:00", "2027-01-05 11:30:00.250"),
        ("20270105T063000Z", "2027-01-05 06:30"),
        ("2027-01-05", "2027-01-04 23:00"),
        ("2027-03-28 02:30", "2027-03-28 01:00"),
        ("2027-10-31 02:30", "2027-10-31 00:30"),
        ("18:00", "2027-03-28 16:00"),
        ("tomorrow 6:30", "2027-03-29 04:30"),
        ("Now", "2027-03-28 10:00"),
        ("*", "2027-03-28 10:00"),
        ("*+90m", "2027-03-28 11:30"),
        ("*-1d", "2027-03-27 11:00"),
        ("* - 24h", "2027-03-27 10:00"),
        ("*-2mo", "2027-01-28 11:00"),
        ("*+3d-1mo", "2027-02-28 11:00"),
        ("*-1y", "2026-03-28 11:00"),
    ],
)
def test_a_time_is_read_in_its_zone(typed, instant):
    assert parse_moment(typed, now=NOW, zone=BERLIN) == utc(instant)
    assert is_relative(typed) == (not typed.startswith("2027"))


def test_a_bare_date_as_an_end_holds_the_whole_day():
    assert parse_moment("2027-01-05", now=NOW, zone=BERLIN, end_of_day=True) == utc("2027-01-05 22:59:59.999999")


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("01/02/2027", "ambiguous.*2027-02-01 or 2027-01-02"),
        ("04.12.2027 18:00", "year first: 2027-12-04 or 2027-04-12"),
        ("2027-02-30", "1 to 28"),
        ("2027-01-05 25:00", "00:00 .midnight. to 23:59:59"),
        ("*-2", "not a distance"),
        ("*-99999y", "out of range"),
        ("soon", "not a date or time"),
    ],
)
def test_a_bad_time_names_its_cause(typed, cause):
    with pytest.raises(BadValue, match=cause):
        parse_moment(typed, now=NOW, zone=BERLIN)


def test_zones_are_found_in_any_case_and_suggested_when_misspelt():
    assert zone(" america/new york").key == "America/New_York"
    for typed in ("Europe/Berln", "berlin"):
        with pytest.raises(BadValue, match="Did you mean 'Europe/Berlin'"):
            zone(typed)


def test_a_day_that_a_zone_left_out_falls_to_the_next():
    assert at_local(date(2011, 12, 30), time(12), zone("Pacific/Apia")) == utc("2011-12-30 10:00")


@pytest.mark.parametrize(
    ("instant", "unit", "place", "whole"),
    [
        ("2027-01-05 10:47", "15m", "UTC", "2027-01-05 10:45"),
        ("2027-01-05 10:10", "1h", "Asia/Kolkata", "2027-01-05 09:30"),
        ("2027-03-28 10:00", "1d", "Europe/Berlin", "2027-03-27 23:00"),
        ("2027-03-28 01:30", "2h", "Europe/Berlin", "2027-03-28 01:00"),
        ("2027-10-31 00:40", "1h", "Europe/Berlin", "2027-10-31 00:00"),
        ("2027-10-31 01:40", "1h", "Europe/Berlin", "2027-10-31 01:00"),
        ("2027-01-07 10:00", "1w", "UTC", "2027-01-04 00:00"),
    ],
)
def test_flooring_gives_whole_local_units(instant, unit, place, whole):
    assert floor_to(utc(instant), parse_duration(unit), zone(place)) == utc(whole)


@pytest.mark.parametrize(
    ("kind", "typed", "written"),
    [
        (fields.Duration, "90 S", "1m30s"),
        (fields.TimeOfDay, "6:30", "06:30"),
        (fields.TimeOfDay, time(18, 0, 15), "18:00:15"),
        (fields.ZoneName, BERLIN, "Europe/Berlin"),
        (fields.Moment, date(2027, 1, 5), "2027-01-05"),
        (fields.Moment, NOW, "2027-03-28T10:00:00+00:00"),
        (fields.Size, "512 mb", 512_000_000),
    ],
)
def test_a_field_is_written_back_in_one_spelling(kind, typed, written):
    adapter = TypeAdapter(kind)
    assert adapter.dump_python(adapter.validate_python(typed), mode="json") == written


@pytest.mark.parametrize("typed", ["1,5GB", "lots", -1, True, "5 parsecs"])
def test_a_size_that_is_only_partly_understood_is_refused(typed):
    with pytest.raises(ValueError, match="is not a size"):
        TypeAdapter(fields.Size).validate_python(typed)


PIECES = [*"*?/-,#:.+@LWTzyhd017²٣ß\0", "31", "99", "2027", "9999", "mon", "jan", "last", "open", "mo", "pm", "now"]
WORDS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(WORDS, max_size=7).map(" ".join) | st.text())
def test_no_parser_raises_anything_but_bad_value(text):
    def moment(text):
        return parse_moment(text, now=NOW, zone=BERLIN)

    for parse in (parse_duration, parse_time_of_day, parse_date, parse_month_day, parse_cron, moment):
        for whole in (text, f"*-{text}", f"2027-01-05 {text}", f"0 0 {text} * *", f"0 0 0 ? * {text}"):
            with suppress(BadValue):
                assert parse(whole) is not None
