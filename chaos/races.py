"""Several operators who apply, pause, resume, cancel and purge the same tasks at once.

Meanwhile the nodes replace those tasks' runs, and pause them by a reaction.
"""

import copy
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from random import Random

from chaos.workload import PURGED, Workload
from duly.errors import NotFound, Refused, StoreUnavailable
from duly.service.facade import Service
from duly.timing.instants import DAY, iso

_OPERATORS = 4
_PAUSE = 0.05


class Race:
    def __init__(self, service: Service, workload: Workload) -> None:
        self.done: Counter[str] = Counter()
        self._service = service
        self._workload = workload

    def run(self, seconds: float, rng: Random) -> None:
        until = time.monotonic() + seconds
        seeds = [rng.random() for _ in range(_OPERATORS)]
        with ThreadPoolExecutor(_OPERATORS) as threads:
            for done in threads.map(lambda seed: self._operate(until, Random(seed)), seeds):
                self.done += done

    def _operate(self, until: float, rng: Random) -> Counter[str]:
        weights = {self._apply: 3, self._pause: 1, self._resume: 4, self._cancel: 2, self._purge: 1}
        done: Counter[str] = Counter()
        while time.monotonic() < until:
            (command,) = rng.choices(list(weights), list(weights.values()))
            with suppress(StoreUnavailable):
                command(rng)
                done[command.__name__.lstrip("_")] += 1
            time.sleep(rng.uniform(0, _PAUSE))
        return done

    def _some_tasks(self, rng: Random, most: int) -> list[str]:
        return rng.sample(self._workload.contested, rng.randint(1, most))

    def _apply(self, rng: Random) -> None:
        definitions = copy.deepcopy(self._workload.definitions(*self._some_tasks(rng, 6)))
        for task in definitions["tasks"].values():
            task["params"]["edition"] = rng.randrange(10**6)
            if rng.random() < 0.5:
                task["schedule"]["end"] = iso(self._workload.start + rng.randint(10, 1000) * DAY)
        self._service.define(definitions)

    def _pause(self, rng: Random) -> None:
        self._service.pause(*self._some_tasks(rng, 3))

    def _resume(self, rng: Random) -> None:
        self._service.resume(*self._some_tasks(rng, 6))

    def _cancel(self, rng: Random) -> None:
        for run in self._service.runs(rng.choice(self._workload.contested), state="pending", limit=2):
            with suppress(Refused, NotFound):  # it has ended meanwhile
                self._service.cancel(run.id)

    def _purge(self, rng: Random) -> None:
        self._service.purge(rng.choice(PURGED), keep=rng.randint(0, 2))
