import runpy
import sqlite3
from contextlib import closing
from datetime import timedelta

from duly.engine.maintenance.expectation_monitor import ExpectationMonitor
from tests.support.examples import copy_of


def test_the_copy_equals_its_source_after_an_outage_a_rewind_and_a_backfill(sqlite_world, tmp_path):
    world, folder = sqlite_world, copy_of("sensors", tmp_path)
    measure = runpy.run_path(folder / "plant.py")["measure"]

    def go_on(duration):
        now = world.after(duration).now.timestamp()
        measure(folder, now - 4 * 3600, now)
        world.work(really=True)
        return world.show("readings")

    def query(name, statement, *values):
        with closing(sqlite3.connect(folder / f"{name}.db")) as db, db:
            return db.execute(statement, values).fetchall()

    def is_copied(since):
        until = f"{world.now - timedelta(seconds=2):%F %T}"
        source = query("plant", "SELECT * FROM readings WHERE ts >= ? AND ts < ? ORDER BY 1, 2", since, until)
        return source and source == query(
            "warehouse", "SELECT datetime(ts), sensor, celsius FROM readings ORDER BY 1, 2"
        )

    world.apply(folder / "tasks.yaml")
    go_on("0s")
    reached = go_on("10s").data_through
    assert is_copied("2027-01-04 09:00:00")

    (folder / "offline").touch()
    for _ in range(31):
        task = go_on("10s")
    assert (task.state, task.data_through) == ("error", reached)
    ExpectationMonitor(world.store, world.settings).step()
    (folder / "offline").unlink()
    assert go_on("10s").state == "scheduled"
    assert is_copied("2027-01-04 09:00:00")
    assert [alert.kind for alert in world.alerts()] == ["recovery", "breach", "failure"]

    query("plant", "UPDATE measured SET celsius = celsius + 1 WHERE ts >= '2027-01-04 09:50:00'")
    assert not is_copied("2027-01-04 09:00:00")
    world.set_watermark("readings", "*-20m")
    reached = go_on("10s").data_through
    assert is_copied("2027-01-04 09:00:00")

    world.backfill("readings", "2027-01-04 07:00", "*-1h", chunk="1h")
    assert go_on("0s").data_through == reached
    assert is_copied("2027-01-04 07:00:00")
