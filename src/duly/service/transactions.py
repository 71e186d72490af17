"""Running a command's transaction again after a deadlock, a wait for a lock, or a backlog that had to go first."""

import logging
import time
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from duly.service.context import LOCK_TIMEOUT, TopicService
from duly.store.admin import open_transactions
from duly.store.database import Store
from duly.store.dialects.base import Contention, LockTimeout
from duly.transitions.backlog import Batch, CatchUpNeeded

log = logging.getLogger(__name__)

S = TypeVar("S", bound=TopicService)
P = ParamSpec("P")
R = TypeVar("R")

GIVE_UP_AFTER = 30.0
"""Seconds for which a command tries to get its locks."""
_PAUSE = 0.05


def retried(method: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[S, P], R]:
    """Apply `retry` to a service's method. Its write transaction must be its only effect."""

    @wraps(method)
    def call(self: S, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return retry(self.ctx.store, lambda: method(self, *args, **kwargs))

    return call


def retry(store: Store, change: Callable[[], R]) -> R:
    """Call `change` until its transaction has committed, or has failed for a reason of its own."""
    deadline = None
    while True:
        try:
            return change()
        except CatchUpNeeded as needed:
            work_off(store, needed.batch)
        except Contention as error:
            deadline = deadline or time.monotonic() + GIVE_UP_AFTER
            if time.monotonic() >= deadline:
                raise _with_holders(store, error) from error
            log.debug("Trying again: %s", error)
            time.sleep(_PAUSE)


def work_off(store: Store, batch: Batch) -> None:
    """Commit batches until the backlog is gone."""

    def commit_one() -> bool:
        with store.write(lock_timeout=LOCK_TIMEOUT) as tx:
            return batch(tx)

    while retry(store, commit_one):
        pass


def _with_holders(store: Store, error: Contention) -> Contention:
    with store.read() as tx:
        holders = open_transactions.describe(tx, LOCK_TIMEOUT)
    return LockTimeout(f"{'; '.join(holders)}. Nothing was changed") if holders else error
