"""A toy ledger in books/. Each command may be repeated without harm, as a retry or a reset does."""

import csv
import os
import shutil
import sqlite3
import sys
import zipfile
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

BOOKS = Path("books")
SCHEMA = """
    CREATE TABLE IF NOT EXISTS sales (day TEXT PRIMARY KEY, cents INTEGER, posted INTEGER DEFAULT 0);
    CREATE TABLE IF NOT EXISTS months (month TEXT PRIMARY KEY, cents INTEGER);
"""


def business_day() -> date:
    """The day that the run is for, which after midnight or an outage is not today."""
    return date.fromisoformat(os.environ["DULY_BUSINESS_DATE"])


def month_to_close() -> str:
    return f"{business_day().replace(day=1) - timedelta(days=1):%Y-%m}"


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
    month = month_to_close()
    total = "SELECT coalesce(sum(cents), 0), count(*) - total(posted) FROM sales WHERE day LIKE ?"
    cents, unposted = db.execute(total, (f"{month}-%",)).fetchone()
    if unposted:
        sys.exit(f"{month} has sales that are not posted. Run: duly run post")
    db.execute("INSERT OR REPLACE INTO months VALUES (?, ?)", (month, cents))


def statement(db: sqlite3.Connection) -> None:
    month = month_to_close()
    days = db.execute("SELECT day, cents FROM sales WHERE day LIKE ? ORDER BY day", (f"{month}-%",))
    with (BOOKS / f"statement-{month}.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("day", "cents"), *days])


def tax(db: sqlite3.Connection) -> None:
    month = month_to_close()
    (cents,) = db.execute("SELECT cents FROM months WHERE month = ?", (month,)).fetchone()
    (BOOKS / f"tax-{month}.txt").write_text(f"VAT for {month}: {cents * 19 / 119 / 100:.2f} EUR\n")


def pack(db: sqlite3.Connection) -> None:
    month = month_to_close()
    with zipfile.ZipFile(BOOKS / f"close-{month}.zip", "w") as archive:
        for name in (f"statement-{month}.csv", f"tax-{month}.txt"):
            archive.write(BOOKS / name, name)


def send(db: sqlite3.Connection) -> None:
    (BOOKS / "sent").mkdir(exist_ok=True)
    shutil.copy(BOOKS / f"close-{month_to_close()}.zip", BOOKS / "sent")


if __name__ == "__main__":
    commands = {command.__name__: command for command in (collect, post, backup, close, statement, tax, pack, send)}
    BOOKS.mkdir(exist_ok=True)
    with closing(sqlite3.connect(BOOKS / "ledger.db")) as connection, connection:
        connection.executescript(SCHEMA)
        commands[sys.argv[1]](connection)
