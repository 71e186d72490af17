"""The threads in which a worker's jobs run."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

_IDLE_SECONDS = 60
_BATCH_THREADS = 2  # one thread works while the other waits for its child; more only fight over the GIL


class JobThreads:
    """A thread pool that grows on demand. The worker bounds its size by what it claims.

    Threads are added one by one, and only while jobs wait with none free, so a flood of short jobs is handled by a few.
    A ThreadPoolExecutor would start one for each, and make a Future too.
    """

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._free = 0
        self._batch: deque[Callable[[], None]] = deque()

    def run(self, jobs: Sequence[Callable[[], None]]) -> None:
        for job in jobs:
            self._jobs.put(job)
        with self._lock:
            self._keep_one_free()

    def run_batch(self, jobs: Sequence[Callable[[], None]]) -> None:
        """Run jobs in turn, which is fastest if they are short. Call `spread_batch` soon, in case they are not."""
        self._batch.extend(jobs)
        self.run([self._work_through_batch] * _BATCH_THREADS)

    def spread_batch(self) -> None:
        """Give each job of the batch that has not started yet a thread of its own."""
        if self._batch:
            self.run(list(self._take_from_batch()))

    def close(self) -> None:
        self._jobs.put(None)

    def _work_through_batch(self) -> None:
        for job in self._take_from_batch():
            job()

    def _take_from_batch(self) -> Iterator[Callable[[], None]]:
        with suppress(IndexError):
            while True:
                yield self._batch.popleft()

    def _keep_one_free(self) -> None:
        if not self._free and not self._jobs.empty():
            threading.Thread(target=self._work, name="duly-job", daemon=True).start()
            self._free += 1

    def _work(self) -> None:
        while True:
            try:
                job = self._jobs.get(timeout=_IDLE_SECONDS)
            except Empty:
                with self._lock:
                    if self._jobs.empty():
                        self._free -= 1
                        return
                continue
            if job is None:
                self._jobs.put(None)
                return
            with self._lock:
                self._free -= 1
                with suppress(RuntimeError):  # out of threads: the jobs that wait get this one when it is done
                    self._keep_one_free()
            job()
            with self._lock:
                self._free += 1
