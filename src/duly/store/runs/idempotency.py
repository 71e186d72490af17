"""Which run each idempotency key started, or how its request was answered."""

import sqlalchemy as sa

from duly.store.tables.auth import IdempotencyRecord
from duly.store.tables.auth import idempotency_keys as keys
from duly.store.transaction import Tx
from duly.timing.instants import Micros


def find(tx: Tx, digest: str) -> IdempotencyRecord | None:
    return tx.first(IdempotencyRecord, sa.select(keys).where(keys.c.digest == digest, keys.c.expires_at > tx.now))


def remember(tx: Tx, digest: str, request: str, run_id: int, expires_at: Micros) -> None:
    tx.upsert(keys, [IdempotencyRecord(digest, request, run_id, expires_at, None)._asdict()])
    # Skipping locked rows keeps two callers that clean up at once from waiting for each other.
    expired = sa.select(keys.c.digest).where(keys.c.expires_at <= tx.now).limit(100).with_for_update(skip_locked=True)
    tx.execute(keys.delete().where(keys.c.digest.in_(expired)))


def save_response(tx: Tx, digest: str, response: str) -> None:
    tx.execute(keys.update().where(keys.c.digest == digest).values(response=response))
