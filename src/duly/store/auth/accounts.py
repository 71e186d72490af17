"""Users and tokens."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from duly.store.tables.access import tokens, users
from duly.store.transaction import Row, Tx


def all_users(tx: Tx) -> Sequence[Row]:
    return tx.all(sa.select(users).order_by(users.c.folded))


def any_user(tx: Tx) -> bool:
    return tx.first(sa.select(users.c.folded).limit(1)) is not None


def user(tx: Tx, name: str) -> Row | None:
    return tx.first(sa.select(users).where(users.c.folded == name.casefold()))


def add_user(tx: Tx, name: str, **values: Any) -> None:
    tx.execute(users.insert().values(folded=name.casefold(), name=name, created_at=tx.now, **values))


def change_user(tx: Tx, name: str, **values: Any) -> None:
    tx.execute(users.update().where(users.c.folded == name.casefold()).values(values))


def remove_user(tx: Tx, name: str) -> None:
    tx.execute(users.delete().where(users.c.folded == name.casefold()))


def all_tokens(tx: Tx) -> Sequence[Row]:
    return tx.all(sa.select(tokens).order_by(tokens.c.name))


def token(tx: Tx, name: str) -> Row | None:
    return tx.first(sa.select(tokens).where(tokens.c.name == name))


def live_token(tx: Tx, digest: str) -> Row | None:
    live = tokens.c.expires_at.is_(None) | (tokens.c.expires_at > tx.now)
    return tx.first(sa.select(tokens).where(tokens.c.digest == digest, live))


def add_token(tx: Tx, **values: Any) -> None:
    tx.execute(tokens.insert().values(created_at=tx.now, **values))


def remove_token(tx: Tx, name: str) -> None:
    tx.execute(tokens.delete().where(tokens.c.name == name))
