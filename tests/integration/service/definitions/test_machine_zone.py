"""The zone that a task gets when it names none. The C library, through `date`, says what is right."""

import os
import subprocess
from datetime import UTC, datetime
from importlib.resources import files
from zoneinfo import ZoneInfo

import pytest

from duly.errors import InvalidDefinition
from duly.timing import local_zone
from duly.timing.local_zone import UnknownLocalZone, machine_zone

NAMELESS = "CET-1CEST,M3.5.0,M10.5.0/3"
NOON = {"command": "true", "schedule": "0 12 * * *"}


def zone_file(name):
    return files("tzdata").joinpath("zoneinfo", name).read_bytes()


@pytest.fixture
def localtime(tmp_path, monkeypatch):
    monkeypatch.delenv("TZ", raising=False)
    monkeypatch.setattr(local_zone, "LOCALTIME", tmp_path / "localtime")
    return tmp_path / "localtime"


@pytest.mark.parametrize(
    "value", ["JST-9", "UTC+3", "<-03>3", "MSK-03:00", "UTC0", "", ":Asia/Kolkata", "EST5EDT", "Japan", "GMT+2"]
)
def test_tz_means_what_it_does_to_the_c_library(monkeypatch, value):
    monkeypatch.setenv("TZ", value)
    offset = subprocess.check_output(["date", "+%z"], env=os.environ, text=True).strip()
    assert f"{datetime.now(ZoneInfo(machine_zone())):%z}" == offset


@pytest.mark.parametrize("value", [NAMELESS, "IST-5:30", "Europe/Berln", "/no/such/file", "XXX-20"])
def test_a_tz_that_names_no_zone_is_not_taken_for_utc(monkeypatch, value):
    monkeypatch.setenv("TZ", value)
    with pytest.raises(UnknownLocalZone, match="Give a `timezone`"):
        machine_zone()


@pytest.mark.parametrize("name", ["Asia/Tokyo", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Europe/London"])
@pytest.mark.parametrize("etc_timezone", [None, "Etc/UTC", "America/Lima"])
def test_a_copied_localtime_is_recognised_whatever_other_files_say(localtime, monkeypatch, name, etc_timezone):
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: etc_timezone)
    localtime.write_bytes(zone_file(name))
    assert machine_zone() == name


def test_a_file_mounted_over_the_target_of_the_link_to_utc_is_recognised(localtime, monkeypatch):
    monkeypatch.setattr("tzlocal.get_localzone_name", lambda: "Etc/UTC")
    localtime.with_name("UTC").write_bytes(zone_file("Asia/Tokyo"))
    localtime.symlink_to("UTC")
    assert machine_zone() == "Asia/Tokyo"


@pytest.mark.parametrize(
    "content", [b"", b"Europe/Berlin\n", zone_file("Europe/Berlin")[:60]], ids=["empty", "text", "cut"]
)
def test_a_damaged_localtime_is_named(localtime, content):
    localtime.write_bytes(content)
    with pytest.raises(UnknownLocalZone, match="localtime cannot be read"):
        machine_zone()


def test_a_schedule_is_saved_in_the_zone_of_a_posix_tz(sqlite_world, monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    sqlite_world.define({"tasks": {"job": NOON}})
    assert sqlite_world.next_run("job") == datetime(2027, 1, 5, 3, tzinfo=UTC)


def test_an_unknown_zone_is_asked_for_where_it_matters(sqlite_world, monkeypatch):
    sqlite_world.define({"tasks": {"old": NOON}})
    monkeypatch.setenv("TZ", NAMELESS)
    by_hand = {"command": "true"}
    sqlite_world.define({"tasks": {"old": {**NOON, "priority": 1}, "job": by_hand, "own": {**NOON, "timezone": "CET"}}})
    for definitions in (
        {"tasks": {"new": NOON}},
        {"tasks": {"job": NOON}},
        {"timetables": {"night": {"period": "1d", "entries": [{"task": "job", "at": "02:00"}]}}},
    ):
        with pytest.raises(InvalidDefinition, match="time zone is unknown, since TZ='CET-1CEST"):
            sqlite_world.define(definitions)


def test_a_typed_time_needs_the_zone_only_if_it_is_a_local_one(sqlite_world, monkeypatch):
    monkeypatch.setenv("TZ", NAMELESS)
    assert sqlite_world.runs(since="*-2h", until="2027-01-05 06:30+01:00") == []
    with pytest.raises(UnknownLocalZone):
        sqlite_world.runs(since="2027-01-05 06:30")
