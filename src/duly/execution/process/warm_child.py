"""The worker's side of one warm child: a Python process that takes one call after another."""

import json
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Literal, NamedTuple

from duly.errors import BadValue
from duly.execution.actions.python.call import Failure, FunctionCall
from duly.execution.process import protocol
from duly.execution.process.open_files import OPEN_FILES
from duly.execution.process.orphan_reaper import BOOT, OrphanReaper
from duly.execution.process.parent_handler import ChildRequestHandler
from duly.execution.process.process import JobProcess
from duly.model.runs.outcome import LARGEST_RESULT, Outcome

RequestKind = Literal["python", "data", "items", "finish"]
"""Call a function, call a data action, list the items of `for_each`, or end the open transactions."""
_MAX_LISTING = 64 * 1024 * 1024


class PoolKey(NamedTuple):
    """What calls must have in common to share a child, since a module keeps what it saw on import."""

    interpreter: str = sys.executable
    folder: str | None = None
    setup: str | None = None
    env: tuple[tuple[str, str], ...] = ()
    runs_functions: bool = False
    is_registered: bool = False
    task: str | None = None
    """The only task that may use the child, if it runs a plugin's code."""


class Caller(NamedTuple):
    """The task that wants a child, and the function that it will call there."""

    task: str
    function: str


class ChildChanged(Exception):
    """The child has refused a call, since another task has changed it."""


class WarmChild:
    """Starts a child process, and exchanges messages with it over a socket."""

    def __init__(
        self,
        key: PoolKey,
        variables: dict[bytes, bytes],
        import_path: list[str],
        reaper: OrphanReaper,
        keep_waiting: Callable[[], bool],
    ) -> None:
        self.key = key
        self.is_usable = True
        self.generation = 0
        self.since = 0.0
        """When it became idle, or was retired."""
        self.task: str | None = None
        """The task whose function ran here last."""
        self.shared_function: str | None = None
        """The only function that has run here. Other tasks may call it too, unless the child was found changed."""
        self._incoming = protocol.MessageBuffer()
        self._reply: list[Any] | None = None
        with OPEN_FILES.starting(keep_waiting) as file_limit, ExitStack() as stack:
            ours, theirs = map(stack.enter_context, socket.socketpair())
            for end in (ours, theirs):
                end.setblocking(True)  # the program may have set a default timeout
            argv = [key.interpreter, BOOT, "main", str(theirs.fileno())]
            mark = reaper.new_mark()
            self.process = JobProcess(argv, variables, reaper, mark, file_limit, pass_fds=[theirs.fileno()])
            self._fd = ours.detach()
        self.process.listen_to(self._fd)
        self._send((import_path, _script(), key.setup, key.runs_functions))

    def suits(self, caller: Caller | None) -> bool:
        return caller is None or self.task in (None, caller.task) or self.shared_function == caller.function

    def call(self, kind: RequestKind, details: Any, handler: ChildRequestHandler, kill_after: float) -> Outcome:
        """Send one request, and serve the child until it is done. A list of items is not masked like a result."""
        scope = handler.scope
        request = (kind, details, scope.info(), _MAX_LISTING if kind == "items" else LARGEST_RESULT)
        self._reply = None
        self._send(request)
        self.is_usable = False
        halt = self.process.follow(handler, kill_after, lambda data: self._receive(data, handler))
        last_line = handler.flush()
        if self._reply is None:
            if halt or not self.process.exit:
                return scope.halt_outcome()
            message = f"the process died: {self.process.exit.describe()}" + (f": {last_line}" if last_line else "")
            return scope.failed("crashed", message, self.process.exit.code)
        if not self._reply:
            self.is_usable, self.shared_function = not (halt or self.process.exit), None
            raise ChildChanged
        if kind == "python":
            function = FunctionCall(*details).function
            self.shared_function = function if self.task is None or self.shared_function == function else None
            self.task = scope.attempt.job.task
        result, dropped, failure, totals, must_exit = self._reply
        self.is_usable = not (must_exit or halt or self.process.exit)
        if totals:
            handler.measure(totals)
        if failure:
            return handler.failed(Failure(*failure))
        if kind == "items" and dropped:
            return scope.failed("bad_result", f"the answer {dropped}")
        if kind == "items":
            return Outcome(result=json.loads(result))
        return handler.succeeded(result, dropped)

    def disconnect(self) -> None:
        """Close the connection. The child then exits by itself, and its exit handlers run."""
        connection = socket.socket(fileno=self._fd)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        connection.detach()

    def _send(self, message: tuple[Any, ...]) -> None:
        with suppress(ConnectionError):  # it has died, which `follow` will find
            protocol.send(self._fd, message)

    def _receive(self, data: bytes, handler: ChildRequestHandler) -> bool:
        self._incoming.feed(data)
        while self._reply is None and (message := self._incoming.take()):
            match message:
                case ("done", *reply):
                    self._reply = reply
                case ("changed",):
                    self._reply = []
                case ("print", source, text):
                    handler.on_output(source, text)
                case ("log", level, text):
                    handler.log(level, text)
                case ("measure", totals):
                    handler.measure(totals)
                case ("ask", method, arguments):
                    try:
                        self._send((handler.ask(method, *arguments), None))
                    except BadValue as error:
                        self._send((None, str(error)))
        return self._reply is not None


def _script() -> tuple[str, str | None] | None:
    """Return the file of this program's `__main__`, and its package if it was started with `-m`."""
    main = sys.modules["__main__"]
    # Python deletes `__file__` once the script's last line has run, though threads may live on.
    path = getattr(main, "__file__", None) or getattr(getattr(main, "__loader__", None), "path", None)
    return (path, main.__package__) if path else None
