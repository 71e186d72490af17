"""Warm children between their calls."""

import os
import threading
import time
from collections.abc import Callable

from duly.actions.warm import Breed, WarmChild

IDLE_SECONDS = 300.0
MOST_IDLE = 32
_EXIT_SECONDS = 2.0
_START_SECONDS = 0.1  # about what a new child takes of one core
_STARTS_AT_ONCE = os.cpu_count() or 1


class Pool:
    def __init__(self, start: Callable[[Breed], WarmChild]) -> None:
        self._start = start
        self._lock = threading.Lock()
        self._returned = threading.Condition(self._lock)
        self._starting: list[tuple[float, Breed]] = []
        """When each of the newest children should be up."""
        self._idle: list[WarmChild] = []
        self._leaving: list[WarmChild] = []
        self._busy = 0
        self._generation = 0
        self._wake = threading.Event()
        self._reaper: threading.Thread | None = None

    def take(self, breed: Breed) -> WarmChild:
        with self._lock:
            self._busy += 1
            while not (child := self._take_idle(breed)) and (pause := self._wait_for_a_start(breed)):
                self._returned.wait(pause)
            if child:
                return child
            generation = self._generation
        try:
            child = self._start(breed)
        except BaseException:
            with self._lock:
                self._busy -= 1
            raise
        child.generation = generation
        return child

    def _take_idle(self, breed: Breed) -> WarmChild | None:
        for index in range(len(self._idle) - 1, -1, -1):
            if self._idle[index].breed == breed:
                child = self._idle.pop(index)
                # Otherwise it has died, or prints what belongs to an earlier run.
                if child.process.is_quiet():
                    return child
                self._retire(child)
        return None

    def _wait_for_a_start(self, breed: Breed) -> float:
        """0 grants one. More at once would only share the cores, and the first to be up may serve all who wait."""
        now = time.monotonic()
        self._starting = [each for each in self._starting if each[0] > now]
        alike = [up_at for up_at, other in self._starting if other == breed]
        if len(alike) >= _STARTS_AT_ONCE:
            return alike[0] - now
        self._starting.append((now + _START_SECONDS, breed))
        return 0

    def give_back(self, child: WarmChild) -> None:
        with self._lock:
            self._busy -= 1
            if child.is_usable and child.generation == self._generation:
                child.since = time.monotonic()
                self._idle.append(child)
                self._returned.notify_all()
            else:
                self._retire(child)
            if self._reaper is None:
                self._reaper = threading.Thread(target=self._reap, name="duly-pool", daemon=True)
                self._reaper.start()
            if len(self._idle) > MOST_IDLE + self._busy:
                self._retire(self._idle.pop(0))

    def reload(self) -> None:
        with self._lock:
            self._generation += 1
            while self._idle:
                self._retire(self._idle.pop())

    def close(self) -> None:
        self.reload()
        if reaper := self._reaper:
            reaper.join(2 * _EXIT_SECONDS)

    def _retire(self, child: WarmChild) -> None:
        child.hang_up()
        child.since = time.monotonic()
        self._leaving.append(child)
        self._wake.set()

    def _reap(self) -> None:
        while True:
            with self._lock:
                now = time.monotonic()
                while self._idle and now - self._idle[0].since >= IDLE_SECONDS:
                    self._retire(self._idle.pop(0))
                if not self._idle and not self._leaving:
                    self._reaper = None
                    return
                gone = [each for each in self._leaving if each.process.has_exited() or now - each.since > _EXIT_SECONDS]
                self._leaving = [each for each in self._leaving if each not in gone]
                pause = 0.01 if self._leaving or gone else self._idle[0].since + IDLE_SECONDS - now
                self._wake.clear()
            for child in gone:
                child.process.close()
            self._wake.wait(pause)
