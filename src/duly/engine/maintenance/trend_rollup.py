"""Keeping the trends: folding samples into buckets, and dropping the buckets that no range shows any more."""

from duly.store.database import Store
from duly.store.history import trends
from duly.store.transaction import Tx
from duly.timing.instants import SECOND
from duly.transitions import rollup

_BATCH = 500
_SMALL_BATCH = 100  # while folding keeps up, so that no run waits long for the write lock
_REST = 10.0
_BREATH = 0.01  # lets other writers in between two batches
_LONGEST_DELAY = 30 * SECOND
_BURST = 100  # attempts within a second


class TrendAggregator:
    def __init__(self, store: Store) -> None:
        self._store = store

    def step(self) -> float:
        with self._store.read() as tx:
            oldest = trends.sample_instant(tx)
            if oldest is not None and abs(tx.now - oldest) < _LONGEST_DELAY and _in_a_burst(tx):
                return 1.0  # readers add the samples themselves, so nothing is hidden by waiting
            expired = rollup.expired_widths(tx, tx.now)
        folded, batch = 0, _SMALL_BATCH if oldest and tx.now - oldest < _LONGEST_DELAY else _BATCH
        if oldest is not None:
            with self._store.write() as tx:
                folded = rollup.fold(tx, tx.now, batch)
        for width in expired:
            with self._store.write() as tx:
                rollup.expire(tx, tx.now, width, 2 * _BATCH)
        return _BREATH if folded == batch or expired else _REST


def _in_a_burst(tx: Tx) -> bool:
    at = trends.sample_instant(tx, newest=True, skipping=_BURST)
    return at is not None and tx.now - at < SECOND
