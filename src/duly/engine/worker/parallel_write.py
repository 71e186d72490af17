"""Writes a batch of results on a second connection, while the worker's loop claims the next batch."""

import logging
import threading

from duly.engine.worker.result_buffer import ResultBuffer
from duly.store.database import Store
from duly.transitions.runs.claimed import Claim

log = logging.getLogger(__name__)


class ParallelWrite:
    """Starts to write the buffer's updates in a thread. Nobody else may write them until `wait` has returned."""

    def __init__(self, store: Store, results: ResultBuffer, lock_timeout: float) -> None:
        self._store, self._results = store, results
        self._ended: list[Claim] = []
        self._thread = threading.Thread(target=self._write, args=(lock_timeout,), name="duly-results", daemon=True)
        self._thread.start()

    def wait(self) -> list[Claim]:
        """Return the claims whose end is committed. After an error there is none, and the buffer keeps its updates."""
        self._thread.join()
        return self._ended

    def _write(self, lock_timeout: float) -> None:
        try:
            with self._store.write(lock_timeout=lock_timeout) as tx:
                ended = self._results.write(tx, tx.now)
        except Exception:  # the loop's next transaction writes them again, and handles the error if it recurs
            log.debug("Results could not be written in parallel", exc_info=True)
        else:
            self._results.written()
            self._ended = ended
