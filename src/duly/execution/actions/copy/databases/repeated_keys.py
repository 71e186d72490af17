"""Finds the rows of an upsert that share a key. The latest by the time column or cursor wins, or else the last."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC
from decimal import Decimal
from typing import Any, NamedTuple

from duly.execution.actions.copy.timestamps import parse_time
from duly.timing.instants import to_micros

Row = tuple[Any, ...]


class Repeats(NamedTuple):
    """How many rows were replaced by another with their key, and one such key."""

    rows: int = 0
    example: Row = ()


class SeenKeys:
    """The keys of the rows so far. They are kept in a temporary database, so that memory stays flat."""

    def __init__(self, key: Sequence[int], ordering: int | None) -> None:
        """The arguments are places in a row."""
        self.repeats, self._key, self._ordering = Repeats(), key, ordering
        self._seen = sqlite3.connect("")
        self._seen.execute("CREATE TABLE seen (key PRIMARY KEY, rank) WITHOUT ROWID")

    def close(self) -> None:
        self._seen.close()

    def latest(self, rows: Sequence[Row]) -> dict[Row, Row]:
        """Return the rows that no other has beaten so far, by key."""
        latest = {}
        for row in rows:
            key = tuple(row[place] for place in self._key)
            name = repr([part.as_integer_ratio() if _is_decimal(part) else part for part in key])
            rank = None if self._ordering is None else _rank(row[self._ordering])
            if not self._seen.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", (name, rank)).rowcount:
                self.repeats = Repeats(self.repeats.rows + 1, self.repeats.example or key)
                update = "UPDATE seen SET rank = :rank WHERE key = :key AND coalesce(rank <= :rank, 1)"
                if not self._seen.execute(update, {"key": name, "rank": rank}).rowcount:
                    continue
            latest[key] = row
        return latest


def _is_decimal(value: object) -> bool:
    return isinstance(value, Decimal) and value.is_finite()


def _rank(value: Any) -> int | float | None:
    """Return a number that sorts like a time or a number does, or None for anything else."""
    if isinstance(value, int | float | Decimal):
        return value if isinstance(value, int) and abs(value) < 2**63 else float(value)
    with suppress(OverflowError):
        if at := parse_time(value):
            return to_micros(at if at.tzinfo else at.replace(tzinfo=UTC))
    return None
