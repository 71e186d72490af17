"""A toy ledger in books/. Each command may be repeated without harm, as a retry or a reset does."""

import csv
import os
import sqlite3
import sys
import zipfile
from contextlib import closing
from datetime import date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

BOOKS = Path("books")
SCHEMA = """
    CREATE TABLE IF NOT EXISTS sales (day TEXT PRIMARY KEY, cents INTEGER, posted INTEGER DEFAULT 0);
    CREATE TABLE IF NOT EXISTS months (month TEXT PRIMARY KEY, cents INTEGER);
"""


def business_day() -> date:
    """The day that the run is for, which after an outage is not today."""
    return datetime.fromisoformat(os.environ["DULY_NOMINAL_AT"]).astimezone(ZoneInfo("Europe/Berlin")).date()


def collect(db: sqlite3.Connection) -> None:
    day = business_day()
    made_up_sales = 11_900 * day.day
    db.execute("INSERT OR IGNORE INTO sales (day, cents) VALUES (?, ?)", (day.isoformat(), made_up_sales))


def post(db: sqlite3.Connection) -> None:
    print(db.execute("UPDATE sales SET posted = 1 WHERE NOT posted").rowcount, "days posted")


def backup(db: sqlite3.Connection) -> None:
    with closing(sqlite3.connect(BOOKS / f"backup-{business_day()}.db")) as copy:
        db.backup(copy)


def close(db: sqlite3.Connection) -> None:
    month = f"{date.fromordinal(business_day().replace(day=1).toordinal() - 1):%Y-%m}"
    total = "SELECT coalesce(sum(cents), 0), count(*) - total(posted) FROM sales WHERE day LIKE ?"
    cents, unposted = db.execute(total, (f"{month}-%",)).fetchone()
    if unposted:
        sys.exit(f"{month} has sales that are not posted. Run: duly run post")
    db.execute("INSERT OR REPLACE INTO months VALUES (?, ?)", (month, cents))


def last_closed(db: sqlite3.Connection) -> tuple[str, int]:
    month, cents = db.execute("SELECT month, cents FROM months ORDER BY month DESC").fetchone()
    return month, cents


def statement(db: sqlite3.Connection) -> None:
    month, _ = last_closed(db)
    days = db.execute("SELECT day, cents FROM sales WHERE day LIKE ? ORDER BY day", (f"{month}-%",))
    with (BOOKS / f"statement-{month}.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("day", "cents"), *days])


def tax(db: sqlite3.Connection) -> None:
    month, cents = last_closed(db)
    (BOOKS / f"tax-{month}.txt").write_text(f"VAT for {month}: {cents * 19 / 119 / 100:.2f} EUR\n")


def publish(db: sqlite3.Connection) -> None:
    month, _ = last_closed(db)
    with zipfile.ZipFile(BOOKS / f"close-{month}.zip", "w") as archive:
        for name in (f"statement-{month}.csv", f"tax-{month}.txt"):
            archive.write(BOOKS / name, name)


if __name__ == "__main__":
    commands = {command.__name__: command for command in (collect, post, backup, close, statement, tax, publish)}
    BOOKS.mkdir(exist_ok=True)
    with closing(sqlite3.connect(BOOKS / "ledger.db")) as connection, connection:
        connection.executescript(SCHEMA)
        commands[sys.argv[1]](connection)
