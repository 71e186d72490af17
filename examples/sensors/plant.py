"""A stand-in for a plant's historian: two sensors, each with a made-up reading every five seconds, in plant.db."""

import math
import sqlite3
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

SENSORS = {"boiler": 80.0, "return": 55.0}
STEP = 5
HISTORY = 24 * 3600
SCHEMA = "CREATE TABLE IF NOT EXISTS measured (ts TIMESTAMP, sensor TEXT, celsius REAL, PRIMARY KEY (ts, sensor))"
ONLINE = "CREATE VIEW IF NOT EXISTS readings AS SELECT * FROM measured"
OFFLINE = "DROP VIEW IF EXISTS readings"


def measure(folder: Path, start: float, end: float) -> None:
    """Add the readings of that span of seconds since 1970, unless they are there."""
    rows = [
        (f"{datetime.fromtimestamp(second, UTC):%Y-%m-%d %H:%M:%S}", sensor, round(usual + math.sin(second / 600), 2))
        for second in range(math.ceil(start / STEP) * STEP, int(end) + 1, STEP)
        for sensor, usual in SENSORS.items()
    ]
    with closing(sqlite3.connect(folder / "plant.db")) as db, db:
        db.execute(SCHEMA)
        db.executemany("INSERT OR IGNORE INTO measured VALUES (?, ?, ?)", rows)
        db.execute(OFFLINE if (folder / "offline").exists() else ONLINE)


if __name__ == "__main__":
    reached = time.time() - HISTORY
    with suppress(KeyboardInterrupt):
        while True:
            now = time.time()
            measure(Path(__file__).parent, reached, now)
            reached = now
            time.sleep(1)
