"""Wednesday, 6 January is a holiday in Bavaria."""

import csv
import runpy
import sqlite3
from contextlib import closing

from tests.support.examples import copy_of


def revenue(folder, day):
    with (folder / "reports" / f"revenue-{day}.csv").open(newline="") as file:
        return {(row["day"], row["product"]): int(row["cents"]) for row in csv.DictReader(file)}


def execute(path, statement):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement)


def test_the_nights_lose_no_order_to_a_holiday_or_a_failed_check(sqlite_world, tmp_path):
    world, folder = sqlite_world, copy_of("warehouse", tmp_path)
    world.at("2027-01-05 13:00+01:00").apply(folder / "tasks.yaml")
    runpy.run_path(folder / "shop.py")["fill"](folder / "shop.db", world.now.date())
    world.start_timetable("night")

    (load,) = world.at("2027-01-05 22:00+01:00").tick().claim()
    assert world.why("compact").cause == "serial"
    world.perform(load)
    assert world.after("1m").work(really=True) == ["report", "compact"]
    assert revenue(folder, "2027-01-05")["2027-01-05", "coffee"] == 5 * 900

    assert world.at("2027-01-06 22:00+01:00").work() == ["compact"]

    execute(folder / "shop.db", "INSERT INTO orders VALUES ('2027-01-07 09:00:00', 3, 1)")
    assert world.at("2027-01-07 22:00+01:00").work(really=True) == ["load", "compact"]
    assert "does not list: [3]" in world.runs("load")[0].message
    assert world.why("report").cause == "condition"
    execute(folder / "warehouse.db", "INSERT INTO products VALUES (3, 'cocoa', 700)")
    assert world.after("10m").work(really=True) + world.after("1m").work(really=True) == ["load", "report"]
    figures = revenue(folder, "2027-01-07")
    assert [figures[f"2027-01-0{day}", "coffee"] for day in (5, 6, 7)] == [2 * 5 * 900, 2 * 6 * 900, 7 * 900]
    assert figures["2027-01-07", "cocoa"] == 700
