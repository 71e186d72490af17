"""The worker's side of one warm child: a Python process that takes one call after another."""

import json
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Literal, NamedTuple, Self

from duly.errors import BadValue
from duly.execution.actions.python.call import Failure, FunctionCall
from duly.execution.process import posix, protocol
from duly.execution.process.open_files import OPEN_FILES
from duly.execution.process.orphan_reaper import BOOT, OrphanReaper
from duly.execution.process.parent_handler import ChildRequestHandler
from duly.execution.process.process import JobProcess
from duly.execution.process.untrusted import check_message
from duly.model.runs.outcome import LARGEST_RESULT, Outcome
from duly.model.tasks.projects import ProjectLimits
from duly.model.tasks.task import Task

RequestKind = Literal["load", "python", "data", "items", "finish"]
"""Import a function, call one, call a data action, list the items of `for_each`, or end the open transactions."""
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
    """The only task that may use the child, if it runs code that is not Duly's: a function or a plugin."""
    limits: ProjectLimits | None = None
    """A project with limits shares no child with another."""
    shared_for: tuple[str, ...] | None = None
    """Instead of a `task`: the function and middleware whose tasks share the child."""

    @classmethod
    def for_functions(
        cls,
        task: Task,
        interpreter: str,
        setup: str | None,
        env: tuple[tuple[str, str], ...],
        name: str | None = None,
        limits: ProjectLimits | None = None,
    ) -> Self:
        """Return the key of a process that can run the task's functions. Without a `name`, it has run none yet."""
        return cls(
            interpreter,
            task.folder,
            setup,
            env,
            runs_functions=True,
            is_registered=task.registered,
            task=name,
            limits=limits,
        )

    def for_any_task(self) -> "PoolKey":
        """Return the key of a process that has run no task yet."""
        return self._replace(task=None, shared_for=None)


class LoadFailed(Exception):
    """The import for a run has failed, or the run was stopped during it."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class _Reply(NamedTuple):
    result: Any
    dropped: str | None
    failure: tuple[Any, ...] | None
    totals: dict[str, Any] | None
    must_exit: bool


class _Garbled(Exception):
    """A child of another account has sent what no child of ours sends."""


class WarmChild:
    """Starts a child process, and exchanges messages with it over a socket."""

    def __init__(
        self, key: PoolKey, start: Callable[[int, int | None], JobProcess], keep_waiting: Callable[[], bool]
    ) -> None:
        """`start` gets the child's end of the socket, and its limit on open files."""
        self.key = key
        self.is_usable = True
        self.was_changed = False
        """A call has left something in it that the next must not find."""
        self.generation = 0
        self.since = 0.0
        """When it became idle, or was retired."""
        self._is_untrusted = bool(key.limits and key.limits.run_as)
        self._incoming = protocol.MessageBuffer(self._is_untrusted)
        self._reply: _Reply | None = None
        with OPEN_FILES.starting(keep_waiting) as file_limit, ExitStack() as stack:
            ours, theirs = map(stack.enter_context, socket.socketpair())
            for end in (ours, theirs):
                end.setblocking(True)  # the program may have set a default timeout
            self.process = start(theirs.fileno(), file_limit)
            self.fd = ours.detach()
        self.process.listen_to(self.fd)

    @classmethod
    def spawn(
        cls,
        key: PoolKey,
        variables: dict[bytes, bytes],
        import_path: list[str],
        reaper: OrphanReaper,
        keep_waiting: Callable[[], bool],
        account: posix.Account | None = None,
        preload: tuple[str, ...] = (),
    ) -> Self:
        """Start a new interpreter, which first imports the modules in `preload`."""

        def start(fd: int, file_limit: int | None) -> JobProcess:
            argv = [key.interpreter, BOOT, "main", str(fd), *(["json"] if account else [])]
            return JobProcess(argv, variables, reaper, reaper.new_mark(), file_limit, account=account, pass_fds=[fd])

        child = cls(key, start, keep_waiting)
        child._send((import_path, _script(), key.setup, key.runs_functions, preload))
        return child

    def load(self, call: FunctionCall | None, handler: ChildRequestHandler, kill_after: float) -> str | None:
        """Import a function, or nothing. Returns why the process cannot be forked; with None it is now a template."""
        reply = self._exchange("load", call and tuple(call), handler, kill_after)
        if isinstance(reply, Outcome):
            raise LoadFailed(reply)
        if reply.failure:
            raise LoadFailed(handler.failed(Failure(*reply.failure)))
        if handler.scope.halted():
            raise LoadFailed(handler.scope.halt_outcome())
        return str(json.loads(reply.result)) if reply.result else None

    def call(self, kind: RequestKind, details: Any, handler: ChildRequestHandler, kill_after: float) -> Outcome:
        """Send one request, and serve the child until it is done. A list of items is not masked like a result."""
        reply = self._exchange(kind, details, handler, kill_after)
        if isinstance(reply, Outcome):
            return reply
        result, dropped, failure, totals, _ = reply
        if totals:
            handler.measure(totals)
        if failure:
            return handler.failed(Failure(*failure))
        if kind == "items" and dropped:
            return handler.scope.failed("bad_result", f"the answer {dropped}")
        if kind == "items":
            return Outcome(result=json.loads(result))
        return handler.succeeded(result, dropped)

    def disconnect(self) -> None:
        """Close the connection. The child then exits by itself, and its exit handlers run."""
        connection = socket.socket(fileno=self.fd)
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
        connection.detach()

    def _exchange(
        self, kind: RequestKind, details: Any, handler: ChildRequestHandler, kill_after: float
    ) -> _Reply | Outcome:
        """Return the child's reply to a request, or the outcome if it was stopped or died first."""
        scope = handler.scope
        self._send((kind, details, scope.info(), _MAX_LISTING if kind == "items" else LARGEST_RESULT))
        self.is_usable = False
        try:
            halt = self.process.follow(handler, kill_after, lambda data: self._receive(data, handler))
        except _Garbled:
            self.process.kill()
            return scope.failed("crashed", "the process sent its worker a message that is not valid, and was ended")
        last_line = handler.flush()
        reply, self._reply = self._reply, None
        if reply is None:
            if halt or not self.process.exit:
                return scope.halt_outcome()
            message = f"the process died: {self.process.exit.describe()}" + (f": {last_line}" if last_line else "")
            return scope.failed("crashed", message, self.process.exit.code)
        self.was_changed = reply.must_exit
        self.is_usable = not (reply.must_exit or halt or self.process.exit)
        return reply

    def _send(self, message: tuple[Any, ...]) -> None:
        with suppress(ConnectionError):  # it has died, which `follow` will find
            protocol.send(self.fd, message)

    def _receive(self, data: bytes, handler: ChildRequestHandler) -> bool:
        self._incoming.feed(data)
        while self._reply is None and (message := self._next_message()):
            match message:
                case ("done", *reply):
                    self._reply = _Reply(*reply)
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

    def _next_message(self) -> tuple[Any, ...] | None:
        if not self._is_untrusted:
            return self._incoming.take()
        try:
            return (message := self._incoming.take()) and check_message(message)
        except (ValueError, TypeError, RecursionError):
            raise _Garbled from None


def _script() -> tuple[str, str | None] | None:
    """Return the file of this program's `__main__`, and its package if it was started with `-m`."""
    main = sys.modules["__main__"]
    # Python deletes `__file__` once the script's last line has run, though threads may live on.
    path = getattr(main, "__file__", None) or getattr(getattr(main, "__loader__", None), "path", None)
    return (path, main.__package__) if path else None
