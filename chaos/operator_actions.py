"""Applies, pauses, rewinds and races during the faults, in a thread of their own as they may wait for the store."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from random import Random

from chaos.races import Race
from chaos.workload import Workload
from duly.errors import Refused, StoreUnavailable
from duly.model.settings import Settings
from duly.service.facade import Service
from duly.store.database import Store
from duly.timing.instants import DAY, SECOND, from_micros, iso, to_micros

WEIGHTS = {"apply": 6, "pause": 6, "timed_pause": 4, "rewind": 4, "race": 3}


class Operator:
    def __init__(self, store: Store, workload: Workload) -> None:
        self.service = Service(store, Settings(database_url=store.url))
        self.done: Counter[str] = Counter()
        self.race = Race(self.service, workload)
        self._workload = workload
        self._thread = ThreadPoolExecutor(1)
        self._futures: list[Future[None]] = []
        self._paused: list[str] = []

    def submit(self, action: str, rng: Random) -> None:
        def perform() -> None:
            retry(lambda: getattr(self, f"_{action}")(rng))
            self.done[action] += 1

        self._futures.append(self._thread.submit(perform))

    def finish(self) -> None:
        self._thread.shutdown()
        for future in self._futures:
            future.result()
        retry(lambda: self.service.cancel_pauses(all=True))
        retry(lambda: self.service.resume(all=True))

    def _pick_task(self, rng: Random) -> str:
        """Pick a task. The few with locks, windows and events are picked as often as the many plain ones."""
        is_plain = rng.random() < 0.5
        return rng.choice([name for name in self._workload.intervals if name.startswith("tick") == is_plain])

    def _apply(self, rng: Random) -> None:
        names = {self._pick_task(rng) for _ in range(4)}
        for task in map(self._workload.tasks.__getitem__, sorted(names)):
            task["params"]["edition"] = rng.randrange(10**6)
            if rng.random() < 0.5:  # new timing with the same occurrences: the schedule is planned again
                task["schedule"]["end"] = iso(self._workload.start + rng.randint(10, 1000) * DAY)
        self.service.define(self._workload.definitions(*names))

    def _pause(self, rng: Random) -> None:
        if self._paused:
            self.service.resume(*self._paused)
        self._paused = [self._pick_task(rng) for _ in range(2)]
        self.service.pause(*self._paused)

    def _timed_pause(self, rng: Random) -> None:
        """Plan a pause that is short enough to fall wholly within a fault."""
        names = {self._pick_task(rng) for _ in range(3)}
        self.service.pause(*names, start=f"*+{rng.randint(0, 2000)}ms", duration=f"{rng.randint(500, 4000)}ms")

    def _race(self, rng: Random) -> None:
        self.race.run(1.5, rng)

    def _rewind(self, rng: Random) -> None:
        task = rng.choice(self._workload.tasks_with("window"))
        now = to_micros(self.service.watermark(task).watermark)
        # Far enough back to lie before the store's time, wherever its clock has been stepped to.
        for seconds in 5, 30, 120:
            try:
                self.service.set_watermark(task, from_micros(now - rng.randint(SECOND, seconds * SECOND)))
            except Refused:
                continue
            return
        raise RuntimeError(f"Every rewind of {task} was refused.")


def retry(work: Callable[[], object], timeout: float = 120) -> None:
    """Call `work` until the store is reachable."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            work()
        except StoreUnavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)
        else:
            return
