"""The hashes of the keys in ping URLs."""

from collections.abc import Collection

import sqlalchemy as sa

from duly.store.tables.triggers import PingKey, ping_keys
from duly.store.transaction import Tx


def of_tasks(tx: Tx, names: Collection[str]) -> dict[str, PingKey]:
    return {row.task: row for row in tx.all(PingKey, sa.select(ping_keys).where(tx.among(ping_keys.c.task, names)))}


def task_of(tx: Tx, digest: str) -> str | None:
    task: str | None = tx.value(sa.select(ping_keys.c.task).where(ping_keys.c.digest == digest))
    return task


def save(tx: Tx, key: PingKey) -> None:
    tx.upsert(ping_keys, [key._asdict()])


def delete(tx: Tx, names: Collection[str]) -> None:
    tx.execute(sa.delete(ping_keys).where(tx.among(ping_keys.c.task, names)))
