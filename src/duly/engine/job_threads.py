import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

_IDLE_SECONDS = 60


class JobThreads:
    """A thread for each job under way. The worker bounds their number by what it claims.

    Threads are added one by one, and only while jobs wait with none free, so a flood of short jobs is worked off
    by a few. A ThreadPoolExecutor would start one for each, and make a Future too.
    """

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._free = 0

    def run(self, jobs: Sequence[Callable[[], None]]) -> None:
        for job in jobs:
            self._jobs.put(job)
        with self._lock:
            self._keep_one_free()

    def close(self) -> None:
        self._jobs.put(None)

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
