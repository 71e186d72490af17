"""Guards a request's change: it is made only from current versions, and only once for each idempotency key.

The checks run at the start of the request's first write transaction, so they need no code in any command.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from duly.errors import Refused
from duly.model.permissions import AccessRole
from duly.service.auth.credentials import digest
from duly.service.context import ServiceContext
from duly.service.runs.idempotency import KEY_SECONDS, KeyReused
from duly.service.transactions import retry
from duly.service.versions import Version, require_current
from duly.store.runs import idempotency
from duly.store.tables.auth import IdempotencyRecord
from duly.store.transaction import Tx
from duly.timing.instants import SECOND


class AlreadyDone(Refused):
    """An earlier request with this key has made the change."""

    def __init__(self) -> None:
        super().__init__("An earlier request has made this change already. Its answer is no longer available.")


class IdempotencyKey(NamedTuple):
    """A caller's key, and the request that it came with. Both are digests."""

    name: str
    request: str

    @classmethod
    def of(cls, caller: str, route: str, key: str, request: str) -> "IdempotencyKey":
        return cls(digest(json.dumps([caller, route, key])), request)

    def find(self, tx: Tx) -> IdempotencyRecord | None:
        """Return the record of the earlier request with this key, or raise KeyReused if that was another one."""
        earlier = idempotency.find(tx, self.name)
        if earlier and earlier.request != self.request:
            raise KeyReused("This Idempotency-Key was used for another request. Send a new key with each one.")
        return earlier

    def lock_and_find(self, tx: Tx) -> IdempotencyRecord | None:
        tx.lock(f"idempotency {self.name}")
        return self.find(tx)

    def remember(self, tx: Tx) -> None:
        idempotency.remember(tx, self.name, self.request, 0, tx.now + KEY_SECONDS * SECOND)


@dataclass(slots=True)
class Guard:
    """What one request depends on, and what has become of it."""

    versions: list[Version] = field(default_factory=list)
    key: IdempotencyKey | None = None
    is_committed: bool = False
    is_repeat: bool = False


@dataclass(frozen=True, slots=True)
class GuardedContext(ServiceContext):
    """The context of one guarded request."""

    guard: Guard = field(default_factory=Guard)

    @contextmanager
    def write(self, role: AccessRole, *, dry_run: bool = False, connection: object = None) -> Iterator[Tx]:
        guard = self.guard
        with ServiceContext.write(self, role, dry_run=dry_run, connection=connection) as tx:
            if not guard.is_committed:
                # The key goes first: the repeat of a change that was made would otherwise count as stale.
                if guard.key and not dry_run:
                    if guard.key.lock_and_find(tx):
                        guard.is_repeat = True
                        raise AlreadyDone
                    guard.key.remember(tx)
                require_current(self, tx, guard.versions, lock=not dry_run)
            yield tx
        guard.is_committed |= not dry_run

    def earlier_request(self) -> IdempotencyRecord | None:
        with self.store.read() as tx:
            return self.guard.key.find(tx) if self.guard.key else None

    def save_response(self, response: str) -> None:
        """Keep the answer for repeats of the request."""

        def save() -> None:
            with self.store.write() as tx:
                if self.guard.key:
                    idempotency.save_response(tx, self.guard.key.name, response)

        retry(self.store, save)
