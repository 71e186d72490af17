"""Users and tokens."""

from typing import Any

import sqlalchemy as sa

from duly.store.sql import NOW, Param
from duly.store.tables.auth import TokenRecord, UserRecord, tokens, users
from duly.store.transaction import Tx


def all_users(tx: Tx) -> list[UserRecord]:
    return tx.all(UserRecord, sa.select(users).order_by(users.c.folded))


def any_user(tx: Tx) -> bool:
    return tx.value(sa.select(users.c.folded).limit(1)) is not None


def user(tx: Tx, name: str) -> UserRecord | None:
    return tx.first(UserRecord, sa.select(users).where(users.c.folded == name.casefold()))


def add_user(tx: Tx, name: str, **values: Any) -> None:
    tx.execute(users.insert().values(folded=name.casefold(), name=name, created_at=tx.now, **values))


def change_user(tx: Tx, name: str, **values: Any) -> None:
    tx.execute(users.update().where(users.c.folded == name.casefold()).values(values))


def remove_user(tx: Tx, name: str) -> None:
    tx.execute(users.delete().where(users.c.folded == name.casefold()))


def all_tokens(tx: Tx) -> list[TokenRecord]:
    return tx.all(TokenRecord, sa.select(tokens).order_by(tokens.c.name))


def token(tx: Tx, name: str) -> TokenRecord | None:
    return tx.first(TokenRecord, sa.select(tokens).where(tokens.c.name == name))


def live_token(tx: Tx, digest: str) -> TokenRecord | None:
    def build() -> sa.Executable:
        live = tokens.c.expires_at.is_(None) | (tokens.c.expires_at > NOW)
        return sa.select(tokens).where(tokens.c.digest == Param("digest"), live)

    return next(map(TokenRecord._make, tx.prepared(build, digest=digest, now=tx.now)), None)


def add_token(tx: Tx, **values: Any) -> None:
    tx.execute(tokens.insert().values(created_at=tx.now, **values))


def remove_token(tx: Tx, name: str) -> None:
    tx.execute(tokens.delete().where(tokens.c.name == name))
