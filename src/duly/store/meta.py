"""Single values that describe the whole installation."""

import secrets

from duly.store.tables.definitions import marks
from duly.store.transaction import Tx


def read(tx: Tx, name: str) -> str | None:
    found = tx.query("SELECT value FROM duly_marks WHERE name = :name", name=name)
    return found[0][0] if found else None


def write(tx: Tx, name: str, value: str) -> None:
    tx.upsert(marks, [{"name": name, "value": value}])


def new_generation(tx: Tx) -> None:
    # Random, not counted: a count that was rolled back would come round again with other definitions behind it.
    write(tx, "generation", secrets.token_hex(8))
