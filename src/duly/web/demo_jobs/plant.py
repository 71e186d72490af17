"""The demo's Python jobs."""

import math
import random
import sqlite3
from contextlib import closing
from datetime import timedelta

import duly


def read_sensors(ctx: duly.Context) -> None:
    """Generates the readings of this run's window."""
    assert ctx.window
    start, seconds = ctx.window.start, (ctx.window.end - ctx.window.start).total_seconds()
    rate = 40 + 25 * math.sin(start.timestamp() / 45)
    with ctx.reading():
        instants = [start + timedelta(seconds=random.uniform(0, seconds)) for _ in range(round(seconds * rate))]
        rows = [(at.isoformat(), f"boiler-{random.randint(1, 4)}", random.gauss(60, 6)) for at in instants]
    with ctx.writing(), closing(sqlite3.connect(ctx.folder / "plant.db", timeout=30)) as plant, plant:
        plant.execute("create table if not exists readings (at timestamp, sensor text, value real)")
        plant.execute("create index if not exists readings_at on readings (at)")
        plant.executemany("insert into readings values (?, ?, ?)", rows)
    ctx.count(read=len(rows), written=len(rows))
    ctx.log.info("Stored %d readings.", len(rows))


def check_limits(ctx: duly.Context, highest: float) -> None:
    """Fails if one of the latest readings is too high."""
    with ctx.reading(), closing(sqlite3.connect(ctx.folder / "warehouse.db", timeout=30)) as warehouse:
        latest = warehouse.execute("select sensor, value from readings order by rowid desc limit 400").fetchall()
    too_hot = [(sensor, value) for sensor, value in latest if value > highest]
    for sensor, value in too_hot:
        ctx.log.error("%s reads %.1f °C, above the limit of %s.", sensor, value, highest)
    ctx.count(read=len(latest), errors=len(too_hot))
    if too_hot:
        raise ValueError(f"{len(too_hot)} of the readings are too high")
