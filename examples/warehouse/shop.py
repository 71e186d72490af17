"""Makes shop.db, with made-up orders from a week before a day until a month after it."""

import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

SCHEMA = """
    CREATE TABLE IF NOT EXISTS products (id INTEGER PRIMARY KEY, name TEXT, cents INTEGER);
    CREATE TABLE IF NOT EXISTS orders (placed_at TIMESTAMP PRIMARY KEY, product_id INTEGER, quantity INTEGER);
    INSERT OR IGNORE INTO products VALUES (1, 'tea', 450), (2, 'coffee', 900);
"""


def fill(path: Path, today: date) -> None:
    days = [today + timedelta(offset) for offset in range(-7, 31)]
    orders = [(f"{day} {hour}:00:00", 1 + hour % 2, day.day) for day in days for hour in (10, 15, 23)]
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(SCHEMA)
        db.executemany("INSERT OR IGNORE INTO orders VALUES (?, ?, ?)", orders)


if __name__ == "__main__":
    fill(Path(__file__).with_name("shop.db"), date.today())
