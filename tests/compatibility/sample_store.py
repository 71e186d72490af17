"""A small store with every kind of record.

`python -m tests.compatibility.sample_store` dumps it for each database, under the number of the current format.
The dumps of a released format are never written again.
"""

import re
import sqlite3
import subprocess
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from unittest import mock

import sqlalchemy as sa

from duly.engine.maintenance.expectation_monitor import ExpectationMonitor
from duly.engine.maintenance.pruner import Pruner
from duly.engine.maintenance.trend_rollup import TrendAggregator
from duly.errors import DulyError
from duly.model.runs.options import FileOrigin
from duly.model.runs.outcome import Measures, Part
from duly.service.auth.authenticate import Authenticator
from duly.service.runs.idempotency import start_once
from duly.store import migrate
from duly.store.definitions import shared_definitions, tasks
from duly.store.runs import progress
from duly.store.tables import whole_schema
from duly.timing.instants import to_micros
from duly.transitions.triggers import file
from tests.support.postgres import Postgres
from tests.support.world import World

STORES = Path(__file__).with_name("stores")
PASSWORD = "only for this sample"
SHARED = {
    "calendars": {"workdays": {"weekdays": "mon-fri", "holidays": "DE-BY", "closed": ["2027-12-24"]}},
    "connections": {"plant": "sqlite:///plant.db", "warehouse": "${env:WAREHOUSE_URL}"},
    "channels": {"default": {"mail": "mailto://localhost?to=ops@example.com"}},
    "locks": {"db": {"capacity": 2}},
    "projects": {"finance": {"serial": True}},
    "timetables": {"night": {"period": "1d", "turnaround": "06:00", "entries": [{"task": "package", "at": "22:00"}]}},
}
COPY = {"from": "plant", "to": "warehouse", "source": "readings", "time_column": "ts"}
TASKS = {
    "tick": {"command": "true", "schedule": "every 1m", "retries": {"count": 1, "delay": "1s"}, "locks": ["db"]},
    "readings": {"copy": COPY, "window": {"start": "*-1d"}, "schedule": "0 * * * *", "expect": {"max_runtime": "1m"}},
    "report": {
        "python": "reports:build",
        "project": "finance",
        "schedule": {"monthly": ["4th open"], "at": "18:00", "calendar": "workdays"},
    },
    "package": {"steps": [{"name": "first", "command": "true"}, {"task": "report"}]},
    "both": {
        "command": "true",
        "schedule": {"event": {"type": "succeeded", "tasks": ["readings", "report"], "all": True}},
    },
    "boot": {"command": "true", "schedule": "@reboot"},
    "declared": {"python": "app:declared", "registered": True},
}


def fill(world):
    world.add_worker(registered=["declared"])
    world.save(SHARED, **{name: {**keys, "folder": "/srv/jobs"} for name, keys in TASKS.items()})
    world.start_timetable("night")
    first = {claim.run.task: claim for claim in world.tick().claim()}
    world.after("2m")
    ExpectationMonitor(world.store, world.settings).step()
    measures, positions = Measures(rows_read=5, rows_written=5), {"line 1": to_micros(world.time("10:00"))}
    world.finish(first["readings"], measures=measures, positions=positions, result={"rows": 5})
    world.finish([first["tick"], first["boot"]], "failed").after("1m")
    TrendAggregator(world.store).step()
    pruner = Pruner(world.store, world.settings)
    while pruner.step() < 1:
        pass
    world.work()
    world.save(draft=True, tick={**TASKS["tick"], "command": "echo next", "folder": "/srv/jobs"})
    world.pause("report", reason="audit")
    world.pause("tick", start="2027-02-01 22:00", duration="2h", reason="upgrade")
    run, _ = start_once(world, "a key", "package", params={"n": 1}, due=None, force=False, draft=False)
    (running,) = world.claim()
    world.backfill("readings", "*-3d", "*-2d")
    world.hold_lock("db", reason="upgrade")
    world.save(rebuild={"locks": [{"name": "index", "mode": "exclusive"}], "folder": "/srv/jobs"})
    world.run("rebuild")
    world.hold_lock("index")
    world.free_lock("index")
    with world.store.write() as tx:
        progress.save_parts(tx, run.id, [Part("first", "", "succeeded", running.run.attempt)])
        progress.save_note(tx, run.id, "a note", 1)
        shared_definitions.save_applied_digest(tx, "file:/srv/jobs/tasks.yaml", "0" * 64)
    _fill_triggers(world)
    authenticator = Authenticator(world)
    world.create_user("viewer", PASSWORD, role="viewer")
    world.create_token("monitor")
    authenticator.sign_in("viewer", PASSWORD, "127.0.0.1")
    with suppress(DulyError):
        authenticator.sign_in("viewer", "wrong", "127.0.0.1")


def _fill_triggers(world):
    watched = {"command": "true", "schedule": {"file": "in/*.csv"}, "folder": "/srv/jobs", "timezone": "UTC"}
    far = {"external": True, "schedule": "@daily", "folder": "/srv/jobs", "timezone": "UTC"}
    world.define({"tasks": {"partner": watched, "far": far}})
    world.ping_url("far")
    cause = {"type": "file", "task": None, "run_id": None, "path": "/srv/jobs/in/a.csv"}
    arrival = file.Arrival(FileOrigin("in/*.csv", "a.csv", "2 0 0", "0" * 64), "a key", "a place", cause, None)
    with world.store.write() as tx:
        trigger = file.take_over(tx, "partner", world.worker.id, None)
        file.start_runs(tx, tx.now, tasks.get(tx, "partner"), trigger.id, [arrival])


def row_counts(store):
    with store.read() as tx:
        return {
            table.name: tx.value(sa.select(sa.func.count()).select_from(table))
            for table in whole_schema().sorted_tables
        }


def _write(url):
    with mock.patch("duly.engine.heartbeat._boot", lambda: ("a boot", 60.0)), closing(World(url)) as world:
        fill(world)
        empty = [name for name, rows in row_counts(world.store).items() if not rows]
        assert empty == ["duly_setup_codes"], f"no row in {empty}"  # those exist only while there is no user


def main():
    number = migrate.REVISIONS[-1]
    with tempfile.TemporaryDirectory() as folder:
        _write(f"sqlite:///{folder}/sample.db")
        with closing(sqlite3.connect(f"{folder}/sample.db")) as database:
            (STORES / f"{number}.sqlite.sql").write_text("\n".join(database.iterdump()) + "\n")
    with Postgres() as server:
        _write(server.url())
        dump = subprocess.check_output(
            [server.programs / "pg_dump", "--inserts", "--no-owner", server.url()], text=True
        )
        (STORES / f"{number}.postgresql.sql").write_text(re.sub(r"(?m)^(--.*|\\.*|SET .*|)\n", "", dump))


if __name__ == "__main__":
    main()
