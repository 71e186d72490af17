"""Sessions, setup codes and login attempts. All expire, and each new row clears out the expired ones of its kind."""

from collections.abc import Collection

import sqlalchemy as sa

from duly.store.tables.auth import LoginTriesRecord, UserRecord, login_tries, sessions, setup_codes, users
from duly.store.transaction import Tx
from duly.timing.instants import Micros


def begin(tx: Tx, digest: str, owner: str, expires_at: Micros) -> None:
    tx.execute(sessions.delete().where(sessions.c.expires_at <= tx.now))
    tx.execute(sessions.insert().values(digest=digest, owner=owner.casefold(), expires_at=expires_at))


def user_of(tx: Tx, digest: str) -> UserRecord | None:
    owned = sa.select(users).join_from(sessions, users, sessions.c.owner == users.c.folded)
    return tx.first(UserRecord, owned.where(sessions.c.digest == digest, sessions.c.expires_at > tx.now))


def end(tx: Tx, digest: str) -> None:
    tx.execute(sessions.delete().where(sessions.c.digest == digest))


def end_all(tx: Tx, owner: str, *, but: str = "") -> None:
    tx.execute(sessions.delete().where(sessions.c.owner == owner.casefold(), sessions.c.digest != but))


def add_setup_code(tx: Tx, digest: str, expires_at: Micros) -> None:
    tx.execute(setup_codes.delete().where(setup_codes.c.expires_at <= tx.now))
    tx.execute(setup_codes.insert().values(digest=digest, expires_at=expires_at))


def is_setup_code(tx: Tx, digest: str) -> bool:
    live = sa.select(setup_codes).where(setup_codes.c.digest == digest, setup_codes.c.expires_at > tx.now)
    return tx.value(live) is not None


def drop_setup_codes(tx: Tx) -> None:
    tx.execute(setup_codes.delete())


def tries(tx: Tx, subjects: Collection[str]) -> list[LoginTriesRecord]:
    live = login_tries.c.expires_at > tx.now
    return tx.all(LoginTriesRecord, sa.select(login_tries).where(tx.among(login_tries.c.subject, subjects), live))


def count_try(tx: Tx, subjects: Collection[str], expires_at: Micros) -> None:
    """Count a login attempt. A count keeps the expiry of its first try."""
    tx.execute(login_tries.delete().where(login_tries.c.expires_at <= tx.now))
    insert = tx.dialect.insert(login_tries)
    more = insert.on_conflict_do_update(index_elements=["subject"], set_={"tries": login_tries.c.tries + 1})
    tx.execute(more, [{"subject": subject, "tries": 1, "expires_at": expires_at} for subject in subjects])


def take_back_try(tx: Tx, subject: str) -> None:
    counted = login_tries.update().where(login_tries.c.subject == subject, login_tries.c.tries > 0)
    tx.execute(counted.values(tries=login_tries.c.tries - 1))


def forget_tries(tx: Tx, subject: str) -> None:
    tx.execute(login_tries.delete().where(login_tries.c.subject == subject))
