"""The pool of warm children."""

import os
import threading
import time
from collections.abc import Callable

from duly.execution.process.warm_child import PoolKey, WarmChild

IDLE_SECONDS = 300.0
MAX_IDLE = 32
_EXIT_SECONDS = 2.0
_START_SECONDS = 0.1  # about what a new child takes of one core
_STARTS_AT_ONCE = os.cpu_count() or 1


class Pool:
    """Lends out idle children, starts more on demand, and retires those that are stale or long idle."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._returned = threading.Condition(self._lock)
        self._starting: list[tuple[float, PoolKey]] = []
        """When each of the newest children should be up."""
        self._idle: list[WarmChild] = []
        self._retired: list[WarmChild] = []
        self._busy = 0
        self._generation = 0
        self._wake = threading.Event()
        self._cleanup_thread: threading.Thread | None = None

    def take(self, key: PoolKey, start: Callable[[], WarmChild]) -> WarmChild:
        """Lend an idle child with that key, or else one from `start`."""
        with self._lock:
            self._busy += 1
            while not (child := self._take_idle(key)) and (pause := self._delay_before_start(key)):
                self._returned.wait(pause)
            if child:
                return child
            generation = self._generation
        try:
            child = start()
        except BaseException:
            with self._lock:
                self._busy -= 1
            raise
        child.generation = generation
        return child

    def add_spare(self, key: PoolKey, start: Callable[[], WarmChild]) -> None:
        """Start an idle child that has served no task, unless one like it is idle already."""
        with self._lock:
            if any(child.key.for_any_task() == key for child in self._idle):
                return
        self.give_back(self.take(key, start))

    def take_spare(self, key: PoolKey) -> WarmChild | None:
        """For `start`: turn a spare into a child with that key."""
        with self._lock:
            if child := self._take_idle(key.for_any_task()) if key.runs_functions else None:
                child.key = key
            return child

    def _take_idle(self, key: PoolKey) -> WarmChild | None:
        for child in [child for child in reversed(self._idle) if child.key == key]:
            self._idle.remove(child)
            # Otherwise it has died, or prints what belongs to an earlier run.
            if child.process.is_quiet():
                return child
            self._retire(child)
        return None

    def _delay_before_start(self, key: PoolKey) -> float:
        """Return the seconds to wait before starting a child. More starts at once would only share the cores."""
        now = time.monotonic()
        self._starting = [each for each in self._starting if each[0] > now]
        alike = [up_at for up_at, other in self._starting if other == key]
        if len(alike) >= _STARTS_AT_ONCE:
            return alike[0] - now
        self._starting.append((now + _START_SECONDS, key))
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
            if self._cleanup_thread is None:
                self._cleanup_thread = threading.Thread(target=self._clean_up, name="duly-pool", daemon=True)
                self._cleanup_thread.start()
            if len(self._idle) > MAX_IDLE + self._busy:
                self._retire(self._idle.pop(0))

    def reload(self) -> None:
        with self._lock:
            self._generation += 1
        self.retire_idle()

    def retire_idle(self) -> None:
        with self._lock:
            while self._idle:
                self._retire(self._idle.pop())

    def close(self) -> None:
        self.reload()
        if thread := self._cleanup_thread:
            thread.join(2 * _EXIT_SECONDS)

    def _retire(self, child: WarmChild) -> None:
        child.disconnect()
        child.since = time.monotonic()
        self._retired.append(child)
        self._wake.set()

    def _clean_up(self) -> None:
        while True:
            with self._lock:
                now = time.monotonic()
                while self._idle and now - self._idle[0].since >= IDLE_SECONDS:
                    self._retire(self._idle.pop(0))
                if not self._idle and not self._retired:
                    self._cleanup_thread = None
                    return
                gone = [each for each in self._retired if each.process.has_exited() or now - each.since > _EXIT_SECONDS]
                self._retired = [each for each in self._retired if each not in gone]
                pause = 0.01 if self._retired or gone else self._idle[0].since + IDLE_SECONDS - now
                self._wake.clear()
            for child in gone:
                child.process.close()
            self._wake.wait(pause)
