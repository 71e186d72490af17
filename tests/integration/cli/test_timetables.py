from datetime import UTC, datetime, timedelta

import pytest

from tests.support.command_line import row


def in_hours(hours):
    return f"{datetime.now(UTC) + timedelta(hours=hours):%H:%M}"


@pytest.fixture
def night(duly):
    entries = [{"task": "early", "at": in_hours(-1)}, {"task": "late", "at": in_hours(1)}]
    timetable = {"period": "1d", "turnaround": in_hours(-2), "entries": entries}
    duly.save({"timetables": {"night": timetable}}, early={"command": "true"}, late={"command": "true"})
    return duly


def states(duly):
    return {entry["name"]: entry["state"] for entry in duly.json("timetable", "show", "night")["entries"]}


def test_starting_misses_what_has_passed_and_reset_runs_it(night):
    assert row(night("timetable").stdout, "night")[1] == "stopped"
    started = night("timetable", "start", "night")
    assert "missed" in row(started.stdout, "early")
    assert "`duly timetable reset night early`" in started.stderr
    night("timetable", "reset", "night", "early")
    assert states(night) == {"early": "queued", "late": "waiting"}
    assert night.json("timetable", "run", "night", "late")["state"] == "queued"


def test_an_entry_is_changed_for_this_period_or_kept(night):
    night("timetable", "start", "night")
    changed = night.json("timetable", "set", "night", "late", "--at", later := in_hours(3), "--param", "zip=007")
    assert (changed["at"], changed["params"], changed["skip"]) == (later, {"zip": "007"}, False)
    assert "zip" not in night("export").stdout
    night("timetable", "set", "night", "late", "--skip", "--keep")
    assert "skip: true" in night("export").stdout


def test_suspend_resume_and_stop(night):
    night("timetable", "start", "night")
    assert (
        "steps too, bad input" in night("timetable", "suspend", "night", "--recursive", "--reason", "bad input").stdout
    )
    assert night.json("timetable", "resume", "night")["state"] == "active"
    night("timetable", "stop", "night")
    assert row(night("timetable", "periods", "night").stdout, 1)[1] == "stopped"
