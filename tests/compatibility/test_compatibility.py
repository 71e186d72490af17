import json
import re
import sqlite3
from collections import Counter
from contextlib import closing

import psycopg
import pytest

from duly.service.auth.authenticate import Authenticator
from duly.store import migrate
from duly.store.database import Store
from tests.compatibility import public_names
from tests.compatibility.sample_store import PASSWORD, STORES, TASKS, row_counts
from tests.support.world import World

RENAMED = {
    "duly_standings": "duly_task_status",
    "duly_troubles": "duly_alert_state",
    "duly_holds": "duly_lock_holders",
    "duly_marks": "duly_meta",
    "duly_tallies": "duly_run_counts",
}


def test_no_public_name_goes_away_and_each_new_one_is_recorded():
    current, recorded = public_names.current(), public_names.recorded()
    assert sorted(recorded - current) == [], "programs are written against these"
    assert sorted(current - recorded) == [], "run: python -m tests.compatibility.public_names"


def load(url, number):
    if url.startswith("sqlite"):
        dump = (STORES / f"{number}.sqlite.sql").read_text()
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database:
            database.executescript(dump)
    else:
        dump = (STORES / f"{number}.postgresql.sql").read_text()
        with psycopg.connect(url) as database:
            database.execute(dump)
    return Counter(re.findall(r'(?m)^INSERT INTO (?:public\.)?"?(duly_\w+)', dump))


@pytest.mark.parametrize("number", migrate.REVISIONS)
def test_a_store_of_each_format_opens_whole_and_its_work_goes_on(database_url, number):
    dumped = load(database_url, number)
    del dumped[migrate.VERSION_TABLE]
    dumped = {RENAMED.get(name, name): rows for name, rows in dumped.items()}
    with closing(Store(database_url)) as store:
        assert {name: rows for name, rows in row_counts(store).items() if name in dumped} == dumped
    with closing(World(database_url)) as world:
        world.at("10:03")
        assert {name: world.show(name).state for name in TASKS} == {
            "tick": "scheduled",
            "readings": "scheduled",
            "report": "paused",
            "package": "running",
            "both": "scheduled",
            "boot": "error",
            "declared": "unscheduled",
        }
        assert all(world.show_run(run.id).task == run.task for run in world.runs())
        assert (world.show("readings").data_through, world.show("readings").last_result) == (
            world.time("10:00"),
            {"rows": 5},
        )
        assert sum(point.read or 0 for point in world.trends("readings", "1h").points) == 5
        assert {alert.task for alert in world.alerts()} >= {"boot", "readings"}
        assert [entry.task for entry in world.show_timetable("night").entries] == ["package"]
        assert world.logs("tick") and "4th open" in world.export()
        assert Authenticator(world).sign_in("viewer", PASSWORD, "127.0.0.1")
        world.deploy("tick")
        world.free_lock("db")
        assert {"tick", "readings"} <= set(world.at("10:04").work())
        assert world.show("readings").backfills == []


def test_the_runs_of_an_earlier_format_get_their_business_dates(database_url):
    load(database_url, "0003")
    day = 86_400_000_000
    caused = {"cause": {"type": "succeeded", "task": "readings", "run_id": 1}}
    in_period = {"timetable": {"name": "night", "entry": "package", "period": 1}}
    is_sqlite = database_url.startswith("sqlite")
    database = sqlite3.connect(database_url.removeprefix("sqlite:///")) if is_sqlite else psycopg.connect(database_url)
    with closing(database):
        database.execute(f"UPDATE duly_runs SET nominal_at = nominal_at - 2 * {day}")
        database.execute(f"UPDATE duly_runs SET options = '{json.dumps(caused)}' WHERE id = 4")
        database.execute(f"UPDATE duly_runs SET options = '{json.dumps(in_period)}' WHERE id = 8")
        database.commit()
    with closing(World(database_url)) as world:
        days = {run.id: run.business_date.day for run in world.runs()}
    by_window, by_cause, by_period = {1: 3}, {4: 3}, {8: 4}
    assert days == dict.fromkeys(days, 2) | by_window | by_cause | by_period
