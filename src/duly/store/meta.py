"""Single values that describe the whole installation."""

import secrets

import sqlalchemy as sa

from duly.store.sql import Param
from duly.store.tables.definitions import meta
from duly.store.transaction import Tx

GENERATION = sa.select(meta.c.value).where(meta.c.name == "generation").scalar_subquery()
"""For a statement that reads the generation along with its own rows."""


def read(tx: Tx, name: str) -> str | None:
    found = tx.prepared(lambda: sa.select(meta.c.value).where(meta.c.name == Param("name")), name=name)
    return found[0][0] if found else None


def write(tx: Tx, name: str, value: str) -> None:
    tx.upsert(meta, [{"name": name, "value": value}])


def delete(tx: Tx, name: str) -> None:
    tx.execute(sa.delete(meta).where(meta.c.name == name))


def with_prefix(tx: Tx, prefix: str) -> dict[str, str]:
    """Return the values whose names begin so, by the rest of their names."""
    found = tx.pairs(sa.select(meta).where(meta.c.name.startswith(prefix, autoescape=True)))
    return {name.removeprefix(prefix): value for name, value in found.items()}


def note_generation(tx: Tx, value: str | None) -> None:
    """Keep what a statement has read as GENERATION, for the next call of `generation`."""
    tx.memo["generation"] = value


def generation(tx: Tx) -> str | None:
    found: str | None = tx.memo.pop("generation") if "generation" in tx.memo else read(tx, "generation")
    return found


def new_generation(tx: Tx) -> None:
    """Make every node drop its cached definitions."""
    # Random, not counted: a count that was rolled back would come round again with other definitions behind it.
    write(tx, "generation", secrets.token_hex(8))
