"""Easter Sunday 2027 is also the day on which Berlin's clocks skip from 02:00 to 03:00."""

import os
import shutil
import sys
import zipfile
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from duly.engine.maintenance.deadline_predictor import DeadlinePredictor
from duly.engine.maintenance.expectation_monitor import ExpectationMonitor

EXAMPLE = Path(__file__).parents[3] / "examples" / "month-end"
BERLIN = ZoneInfo("Europe/Berlin")


@pytest.fixture
def books(sqlite_world, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    folder = shutil.copytree(EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns("books", "*.db*"))
    sqlite_world.at("2027-03-25 18:00+01:00").apply(folder / "tasks.yaml")
    sqlite_world.start_timetable("night")
    return folder / "books"


def serve_until(world, text):
    ran = []
    while world.now < world.time(text):
        ran += world.after("30m").work(really=True)
    return ran


def local(instant):
    return f"{instant.astimezone(BERLIN):%m-%d %H:%M}"


def test_march_is_closed_despite_a_clock_change_two_holidays_and_an_outage(sqlite_world, books):
    world = sqlite_world
    serve_until(world, "2027-03-30 12:00+02:00")
    backups = [local(run.started_at) for run in reversed(world.runs("backup", state="succeeded"))]
    assert backups == ["03-26 02:30", "03-27 02:30", "03-28 03:00", "03-29 02:30", "03-30 02:30"]
    assert "Good Friday" in world.why("collect", at="2027-03-26").text
    assert "Easter Monday" in world.why("post", at="2027-03-29 23:00").text

    # Down from the morning of 1 April until after the close was due, on the fourth working day.
    serve_until(world, "2027-04-01 09:00+02:00")
    assert world.at("2027-04-07 09:00+02:00").work(really=True) == []
    assert [period.counts for period in reversed(world.timetable_periods("night", limit=6))] == [
        {"missed": 3},
        {"missed": 3},
        {"skipped": 2, "missed": 1},
        {"skipped": 2, "missed": 1},
        {"missed": 3},
        {"missed": 3},
    ]
    waiting = world.why("close")
    assert (waiting.cause, local(waiting.run.due_at)) == ("condition", "04-06 23:30")
    assert world.why("post").command == "duly timetable reset night post"

    for entry in ("collect", "post"):
        world.reset_timetable_entry("night", entry)
        assert world.work(really=True) == [entry]
    assert serve_until(world, "2027-04-07 10:00+02:00") == ["close", "statement", "tax", "publish"]
    with zipfile.ZipFile(books / "close-2027-03.zip") as archive:
        days = [line[:10] for line in archive.read("statement-2027-03.csv").decode().split()[1:]]
        assert days == ["2027-03-25", "2027-03-30", "2027-03-31"]
        assert archive.read("tax-2027-03.txt") == b"VAT for 2027-03: 1634.00 EUR\n"
    assert world.runs(state="failed") == []


def test_ascension_day_puts_the_close_of_april_off_by_a_day(sqlite_world, books):
    forecast = sqlite_world.forecast("45d", task="publish")
    assert [local(run.starts_at) for run in forecast.runs] == ["04-06 23:30", "05-07 23:30"]


def test_the_close_waits_for_a_backup_that_still_reads_the_ledger(sqlite_world, books):
    world = sqlite_world
    world.at("2027-04-06 21:30+02:00")
    serve_until(world, "2027-04-06 23:00+02:00")
    world.run("backup")
    backup = world.claim()
    assert world.after("30m").work() == []
    assert world.why("close").cause == "lock"
    assert world.finish(backup).work(really=True) == ["close", "statement", "tax", "publish"]


def close_across_midnight(world, day):
    """Work through the evening. The close takes two hours, and the rest of the chain follows at once."""
    world.at(f"{day} 21:30+02:00")
    serve_until(world, f"{day} 23:00+02:00")
    (close,) = world.after("30m").tick().claim()
    world.after("2h").perform(close)
    return world.work(really=True)


def test_a_close_goes_through_a_failure_a_predicted_miss_a_repair_and_a_rerun(sqlite_world, books):
    world = sqlite_world
    loops = DeadlinePredictor(world.store, world.settings), ExpectationMonitor(world.store, world.settings)
    seen = set()

    def new_alerts():
        for loop in loops:
            loop.step()
        new = [it for it in reversed(world.alerts()) if it.task in ("tax", "publish") and it.id not in seen]
        seen.update(it.id for it in new)
        return [(it.task, it.kind) for it in new]

    def sign_off():
        (item,) = [item for item in world.report().needs_attention if item.kind == "approval"]
        world.approve(item.run_id)
        assert world.work(really=True) == ["publish"]
        return str(world.show_run(item.run_id).business_date)

    assert close_across_midnight(world, "2027-04-06") == ["statement", "tax", "publish"]
    assert not (books / "sent").exists()
    assert (sign_off(), new_alerts()) == ("2027-04-06", [("publish", "approval")])
    world.at("2027-04-07 08:00:01+02:00").work(really=True)
    assert new_alerts() == []

    (books / "tax-2027-04.txt").mkdir()
    assert close_across_midnight(world, "2027-05-07") == ["statement", "tax"]
    assert new_alerts() == [("tax", "failure"), ("publish", "prediction")]
    (failure,) = [item for item in world.report().needs_attention if item.kind == "failed"]
    assert (failure.task, failure.affected) == ("tax", ["publish"])

    (books / "tax-2027-04.txt").rmdir()
    world.after("30m").retry(failure.run_id)
    assert world.work(really=True) == ["tax", "publish"]
    assert sign_off() == "2027-05-07"
    world.after("10m")
    assert new_alerts() == [("tax", "recovery"), ("publish", "approval"), ("publish", "recovery")]
    world.at("2027-05-08 08:00:01+02:00").work(really=True)
    assert new_alerts() == []

    (books / "sent" / "close-2027-03.zip").unlink()
    world.run("close", business_date="2027-04-06")
    assert world.work(really=True) == ["close", "statement", "tax", "publish"]
    assert sign_off() == "2027-04-06"
    assert sorted(path.name for path in (books / "sent").iterdir()) == ["close-2027-03.zip", "close-2027-04.zip"]
