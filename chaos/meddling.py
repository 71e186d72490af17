"""What an operator does meanwhile. It has a thread of its own, since it too must wait for a store under faults."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from random import Random

from chaos.workload import Workload
from duly.errors import Refused, StoreUnavailable
from duly.model.settings import Settings
from duly.service.facade import Service
from duly.store.database import Store
from duly.timing.instants import DAY, SECOND, from_micros, iso, to_micros

WEIGHTS = {"apply": 6, "pause": 6, "rewind": 4}


class Operator:
    def __init__(self, store: Store, workload: Workload) -> None:
        self.service = Service(store, Settings(database_url=store.url))
        self.done: Counter[str] = Counter()
        self._workload = workload
        self._thread = ThreadPoolExecutor(1)
        self._errands: list[Future[None]] = []
        self._paused: list[str] = []

    def meddle(self, how: str, dice: Random) -> None:
        def errand() -> None:
            insist(lambda: getattr(self, f"_{how}")(dice))
            self.done[how] += 1

        self._errands.append(self._thread.submit(errand))

    def finish(self) -> None:
        self._thread.shutdown()
        for errand in self._errands:
            errand.result()
        insist(lambda: self.service.resume(all=True))

    def _some_task(self, dice: Random) -> str:
        """The few tasks with locks, windows and events are picked as often as the many plain ones."""
        is_plain = dice.random() < 0.5
        return dice.choice([name for name in self._workload.intervals if name.startswith("tick") == is_plain])

    def _apply(self, dice: Random) -> None:
        names = {self._some_task(dice) for _ in range(4)}
        for task in map(self._workload.tasks.__getitem__, sorted(names)):
            task["params"]["edition"] = dice.randrange(10**6)
            if dice.random() < 0.5:  # new timing with the same occurrences: the schedule is planned anew
                task["schedule"]["end"] = iso(self._workload.start + dice.randint(10, 1000) * DAY)
        self.service.define(self._workload.definitions(*names))

    def _pause(self, dice: Random) -> None:
        if self._paused:
            self.service.resume(*self._paused)
        self._paused = [self._some_task(dice) for _ in range(2)]
        self.service.pause(*self._paused)

    def _rewind(self, dice: Random) -> None:
        task = dice.choice(self._workload.having("window"))
        now = to_micros(self.service.watermark(task).watermark)
        # Far enough back to lie before the store's time, wherever its clock has been stepped to.
        for seconds in 5, 30, 120:
            try:
                self.service.set_watermark(task, from_micros(now - dice.randint(SECOND, seconds * SECOND)))
            except Refused:
                continue
            return
        raise RuntimeError(f"Every rewind of {task} was refused.")


def insist(work: Callable[[], object], patience: float = 120) -> None:
    deadline = time.monotonic() + patience
    while True:
        try:
            work()
        except StoreUnavailable:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)
        else:
            return
