"""The worker's side of one warm child."""

import socket
import sys
from contextlib import suppress
from typing import Any, NamedTuple

from duly.actions import wire
from duly.actions.answers import Answers
from duly.actions.functions import Failure
from duly.actions.guard import BOOT, Guard
from duly.actions.process import JobProcess
from duly.errors import BadValue
from duly.model.outcome import LARGEST_RESULT, Outcome

_LARGEST_LISTING = 64 * 1024 * 1024


class Breed(NamedTuple):
    """Children are shared only by calls that agree in all of this, since a module keeps what it saw on import."""

    interpreter: str = sys.executable
    folder: str | None = None
    setup: str | None = None
    env: tuple[tuple[str, str], ...] = ()
    runs_functions: bool = False
    is_registered: bool = False


class WarmChild:
    def __init__(self, breed: Breed, variables: dict[bytes, bytes], import_path: list[str], guard: Guard) -> None:
        self.breed = breed
        self.is_usable = True
        self.generation = 0
        self.since = 0.0
        self._inbox = wire.Inbox()
        self._ending: tuple[Any, ...] | None = None
        ours, theirs = socket.socketpair()
        with ours, theirs:
            for end in (ours, theirs):
                end.setblocking(True)  # the program may have set a default timeout
            argv = [breed.interpreter, BOOT, "warm", str(theirs.fileno())]
            self.process = JobProcess(argv, variables, guard, guard.new_mark(), pass_fds=[theirs.fileno()])
            self._fd = ours.detach()
        self.process.listen_to(self._fd)
        self._send((import_path, _script(), breed.setup, breed.runs_functions))

    def call(self, kind: str, details: Any, answers: Answers, kill_after: float, *, raw: bool = False) -> Outcome:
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
            wire.send(self._fd, message)

    def _receive(self, data: bytes, answers: Answers) -> bool:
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
