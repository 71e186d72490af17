"""The files that have had their run."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from duly.store.sql import Param
from duly.store.tables.runs import runs
from duly.store.tables.triggers import SeenFile, seen_files, triggers
from duly.store.transaction import Tx
from duly.timing.instants import Micros


def page(tx: Tx, trigger_id: int, after: str, limit: int) -> list[SeenFile]:
    """Return a trigger's files whose names follow `after`, in order."""

    def build() -> sa.Executable:
        query = sa.select(seen_files).where(seen_files.c.trigger_id == Param("id"), seen_files.c.name > Param("after"))
        return query.order_by(seen_files.c.name).limit(Param("most"))

    return list(map(SeenFile._make, tx.prepared(build, id=trigger_id, after=after, most=limit)))


def named(tx: Tx, trigger_id: int, names: Collection[str]) -> dict[str, SeenFile]:
    query = sa.select(seen_files).where(_among(tx, trigger_id, names))
    return {row.name: row for row in tx.all(SeenFile, query)}


def of_task(tx: Tx, task: str, name: str) -> SeenFile | None:
    query = sa.select(seen_files).join_from(triggers, seen_files, seen_files.c.trigger_id == triggers.c.id)
    return tx.first(SeenFile, query.where(triggers.c.task == task, seen_files.c.name == name))


def save(tx: Tx, rows: Sequence[SeenFile]) -> None:
    tx.upsert(seen_files, [row._asdict() for row in rows])


def mark_seen(tx: Tx, trigger_id: int, names: Collection[str], place: str) -> None:
    tx.execute(sa.update(seen_files).where(_among(tx, trigger_id, names)).values(place=place, missing_since=None))


def mark_missing(tx: Tx, now: Micros, trigger_id: int, names: Collection[str]) -> None:
    tx.execute(sa.update(seen_files).where(_among(tx, trigger_id, names)).values(missing_since=now))


def delete_ended(tx: Tx, trigger_id: int, names: Collection[str], ended_by: Micros) -> None:
    """Delete those of the files whose runs had ended by then."""
    still_open = sa.exists().where(runs.c.id == seen_files.c.run_id)
    still_open = still_open.where(runs.c.ended_at.is_(None) | (runs.c.ended_at > ended_by))
    tx.execute(sa.delete(seen_files).where(_among(tx, trigger_id, names), ~still_open))


def delete_if_of_run(tx: Tx, row: SeenFile, run_id: int) -> None:
    tx.execute(sa.delete(seen_files).where(_among(tx, row.trigger_id, [row.name]), seen_files.c.run_id == run_id))


def delete_some(tx: Tx, trigger_id: int, limit: int) -> int:
    names = [row.name for row in page(tx, trigger_id, "", limit)]
    tx.execute(sa.delete(seen_files).where(_among(tx, trigger_id, names)))
    return len(names)


def _among(tx: Tx, trigger_id: int, names: Collection[str]) -> sa.ColumnElement[bool]:
    return (seen_files.c.trigger_id == trigger_id) & tx.among(seen_files.c.name, names)
