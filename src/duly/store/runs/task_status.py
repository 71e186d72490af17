"""Each task's last result and watermark."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from duly.store.tables.runs import positions, standings
from duly.store.transaction import Inserts, Row, Tx, Updates
from duly.timing.instants import Micros


class Latest(NamedTuple):
    """What one or more runs of a task add to its standing."""

    task: str
    last_run_id: int
    last_state: str
    last_run_at: Micros
    last_success_at: Micros | None
    last_result: str | None
    failures: int
    """Since `last_success_at` if that is given, and otherwise on top of the stored count."""


_ADD = Inserts(standings, ("task",), "ON CONFLICT DO NOTHING")
_NOTE = Updates(
    standings,
    Latest._fields[:1],
    Latest._fields[1:],
    {
        "last_success_at": "coalesce(:last_success_at, last_success_at)",
        "last_result": "CASE WHEN :last_success_at IS NULL THEN last_result ELSE :last_result END",
        "failures": "CASE WHEN :last_success_at IS NULL THEN failures ELSE 0 END + :failures",
    },
)
_SEED = Updates(standings, ("task",), ("watermark",), {"watermark": "coalesce(watermark, :watermark)"})


def add(tx: Tx, tasks: Sequence[str]) -> None:
    tx.insert_many(_ADD, [(task,) for task in tasks])


def get(tx: Tx, task: str, *, lock: bool = False) -> Row | None:
    query = sa.select(standings).where(standings.c.task == task)
    return tx.first(query.with_for_update() if lock else query)


def note(tx: Tx, rows: Collection[Latest]) -> None:
    tx.update_many(_NOTE, sorted(rows))  # one order for all, so that two workers cannot deadlock


def seed_watermarks(tx: Tx, rows: Sequence[tuple[str, Micros]]) -> None:
    tx.update_many(_SEED, rows)


def advance_watermark(tx: Tx, task: str, start: Micros, end: Micros, moves: int) -> bool:
    unmoved = sa.and_(standings.c.task == task, standings.c.watermark == start, standings.c.moves == moves)
    return tx.execute(sa.update(standings).where(unmoved).values(watermark=end)).rowcount > 0


def move_watermark(tx: Tx, task: str, to: Micros) -> None:
    tx.execute(sa.update(standings).where(standings.c.task == task).values(watermark=to, moves=standings.c.moves + 1))
    tx.execute(sa.update(positions).where(positions.c.task == task).values(at=to))


def positions_of(tx: Tx, task: str) -> dict[str, Micros]:
    return {row.name: row.at for row in tx.all(sa.select(positions).where(positions.c.task == task))}


def set_positions(tx: Tx, task: str, reached: Mapping[str, Micros]) -> None:
    tx.upsert(positions, [{"task": task, "name": name, "at": at} for name, at in reached.items()])


def forget(tx: Tx, tasks: Collection[str]) -> None:
    for table in (standings, positions):
        tx.execute(sa.delete(table).where(tx.among(table.c.task, tasks)))
