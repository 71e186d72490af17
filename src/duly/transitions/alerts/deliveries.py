"""Recording whether leased alerts were delivered."""

from collections.abc import Sequence

from duly.store.alerts import outbox
from duly.store.tables.alerts import AlertRecord
from duly.store.transaction import Tx
from duly.timing.instants import HOUR, MINUTE, SECOND, Micros

LEASE = 2 * MINUTE
MAX_TRIES = 30
_FIRST_DELAY = 15 * SECOND
_LONGEST_DELAY = HOUR


def delivered(tx: Tx, now: Micros, rows: Sequence[AlertRecord]) -> None:
    outbox.update(tx, [row.id for row in rows], state="delivered", delivered_at=now, next_try_at=None, error=None)


def failed(tx: Tx, now: Micros, rows: Sequence[AlertRecord], leased_until: Micros, error: str, *, final: bool) -> None:
    """Schedule the next try with a backoff, or give up. `rows` are as they were leased."""
    for tries in {row.tries for row in rows}:
        ids = [row.id for row in rows if row.tries == tries]
        if final or tries + 1 >= MAX_TRIES:
            outbox.update(tx, ids, leased_until=leased_until, error=error, state="failed", next_try_at=None)
        else:
            delay = min(_FIRST_DELAY * 2**tries, _LONGEST_DELAY)
            outbox.update(tx, ids, leased_until=leased_until, error=error, next_try_at=now + delay)
