"""Rolls samples up into trend buckets, and drops the buckets that no range shows any more."""

from duly.store.database import Store
from duly.store.history import trends
from duly.store.transaction import Tx
from duly.timing.instants import SECOND
from duly.transitions import rollup

_BATCH = 500
_SMALL_BATCH = 100  # while the rollup keeps up, so that no run waits long for the write lock
_INTERVAL = 10.0
_BATCH_PAUSE = 0.01  # lets other writers in between two batches
_MAX_DELAY = 30 * SECOND
_BURST = 100  # attempts within a second


class TrendAggregator:
    """Rolls up one batch of samples at each step, and slows down during a burst of runs."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def step(self) -> float:
        with self._store.read() as tx:
            oldest = trends.sample_instant(tx)
            if oldest is not None and abs(tx.now - oldest) < _MAX_DELAY and _in_a_burst(tx):
                return 1.0  # readers add the samples themselves, so nothing is hidden by waiting
            expired = rollup.expired_widths(tx, tx.now)
        rolled_up, batch = 0, _SMALL_BATCH if oldest and tx.now - oldest < _MAX_DELAY else _BATCH
        if oldest is not None:
            with self._store.write() as tx:
                rolled_up = rollup.roll_up(tx, tx.now, batch)
        for width in expired:
            with self._store.write() as tx:
                rollup.expire(tx, tx.now, width, 2 * _BATCH)
        return _BATCH_PAUSE if rolled_up == batch or expired else _INTERVAL


def _in_a_burst(tx: Tx) -> bool:
    at = trends.sample_instant(tx, newest=True, skipping=_BURST)
    return at is not None and tx.now - at < SECOND
