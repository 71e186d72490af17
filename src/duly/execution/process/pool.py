"""The worker's side of one warm child.

Warm children between their calls.
"""

import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from duly.errors import BadValue
from duly.execution.actions.python.call import Failure
from duly.execution.process import protocol
from duly.execution.process.orphan_reaper import BOOT, OrphanReaper
from duly.execution.process.parent_handler import ChildRequestHandler
from duly.execution.process.process import JobProcess
from duly.model.runs.outcome import LARGEST_RESULT, Outcome

_LARGEST_LISTING = 64 * 1024 * 1024


class PoolKey(NamedTuple):
    """Children are shared only by calls that agree in all of this, since a module keeps what it saw on import."""

    interpreter: str = sys.executable
    folder: str | None = None
    setup: str | None = None
    env: tuple[tuple[str, str], ...] = ()
    runs_functions: bool = False
    is_registered: bool = False


class WarmChild:
    def __init__(
        self, breed: PoolKey, variables: dict[bytes, bytes], import_path: list[str], guard: OrphanReaper
    ) -> None:
        self.breed = breed
        self.is_usable = True
        self.generation = 0
        self.since = 0.0
        self._inbox = protocol.Inbox()
        self._ending: tuple[Any, ...] | None = None
        ours, theirs = socket.socketpair()
        with ours, theirs:
            for end in (ours, theirs):
                end.setblocking(True)  # the program may have set a default timeout
            argv = [breed.interpreter, BOOT, "main", str(theirs.fileno())]
            self.process = JobProcess(argv, variables, guard, guard.new_mark(), pass_fds=[theirs.fileno()])
            self._fd = ours.detach()
        self.process.listen_to(self._fd)
        self._send((import_path, _script(), breed.setup, breed.runs_functions))

    def call(
        self, kind: str, details: Any, answers: ChildRequestHandler, kill_after: float, *, raw: bool = False
    ) -> Outcome:
        """With `raw`, the result is the child's JSON text as it came: a listing, say, which is not stored."""
        scope = answers.scope
        request = (kind, details, scope.facts(), _LARGEST_LISTING if raw else LARGEST_RESULT)
        self._ending = None
        self._send(request)
        self.is_usable = False
        halt = self.process.follow(answers, kill_after, lambda data: self._receive(data, answers))
        last_words = answers.flush()
        if self._ending is None:
            if halt or not self.process.exit:
                return scope.halt_outcome()
            message = f"the process died: {self.process.exit.describe()}" + (f": {last_words}" if last_words else "")
            return scope.failed("crashed", message, self.process.exit.code)
        result, dropped, failure, totals, is_spent = self._ending
        self.is_usable = not (is_spent or halt or self.process.exit)
        if totals:
            answers.measure(totals)
        if failure:
            return answers.failed(Failure(*failure))
        if raw:
            return scope.failed("bad_result", f"the answer {dropped}") if dropped else Outcome(result=result)
        return answers.succeeded(result, dropped)

    def hang_up(self) -> None:
        """It then exits by itself, and its exit handlers run."""
        line = socket.socket(fileno=self._fd)
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)
        line.detach()

    def _send(self, message: tuple[Any, ...]) -> None:
        with suppress(ConnectionError):  # it has died, which `follow` will find
            protocol.send(self._fd, message)

    def _receive(self, data: bytes, answers: ChildRequestHandler) -> bool:
        self._inbox.feed(data)
        while self._ending is None and (message := self._inbox.take()):
            match message[0]:
                case "done":
                    self._ending = message[1:]
                case "print":
                    answers.printed(*message[1:])
                case "log":
                    answers.log(*message[1:])
                case "measure":
                    answers.measure(message[1])
                case "ask":
                    try:
                        self._send((answers.ask(message[1], *message[2]), None))
                    except BadValue as error:
                        self._send((None, str(error)))
        return self._ending is not None


def _script() -> tuple[str, str | None] | None:
    """The file of this program's `__main__`, and its package if it was started with `-m`."""
    main = sys.modules["__main__"]
    # Python deletes `__file__` once the script's last line has run, though threads may live on.
    path = getattr(main, "__file__", None) or getattr(getattr(main, "__loader__", None), "path", None)
    return (path, main.__package__) if path else None


IDLE_SECONDS = 300.0
MOST_IDLE = 32
_EXIT_SECONDS = 2.0
_START_SECONDS = 0.1  # about what a new child takes of one core
_STARTS_AT_ONCE = os.cpu_count() or 1


class Pool:
    def __init__(self, start: Callable[[PoolKey], WarmChild]) -> None:
        self._start = start
        self._lock = threading.Lock()
        self._returned = threading.Condition(self._lock)
        self._starting: list[tuple[float, PoolKey]] = []
        """When each of the newest children should be up."""
        self._idle: list[WarmChild] = []
        self._leaving: list[WarmChild] = []
        self._busy = 0
        self._generation = 0
        self._wake = threading.Event()
        self._reaper: threading.Thread | None = None

    def take(self, breed: PoolKey) -> WarmChild:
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

    def _take_idle(self, breed: PoolKey) -> WarmChild | None:
        for index in range(len(self._idle) - 1, -1, -1):
            if self._idle[index].breed == breed:
                child = self._idle.pop(index)
                # Otherwise it has died, or prints what belongs to an earlier run.
                if child.process.is_quiet():
                    return child
                self._retire(child)
        return None

    def _wait_for_a_start(self, breed: PoolKey) -> float:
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
