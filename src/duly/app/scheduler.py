"""`duly.Scheduler`, the object that a program embeds."""

import atexit
import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack, overload

from duly.app.import_guard import end_script_here, must_stay_off, refuse_on_import
from duly.app.registry import Registry, TaskKeys, with_plain_schedules
from duly.app.settings import load_settings, open_store
from duly.app.signals import stop_requests
from duly.app.wait_for_run import RunWaiter
from duly.errors import DulyError, Refused, StoreUnavailable
from duly.service.compat import CompatibleService
from duly.service.context import When
from duly.service.definitions.apply import DefinitionService
from duly.service.definitions.diff import Applied
from duly.service.facade import Service, context_of
from duly.service.runs.commands import StartedRun
from duly.service.runs.queries import RunDetail, RunView

if TYPE_CHECKING:
    from duly.app.node import Node

log = logging.getLogger(__name__)
Function = TypeVar("Function", bound=Callable[..., Any])
_TRY_EVERY = 1.0


class _ProcessState:
    """A Scheduler's state in one process. A fork gets neither its threads nor its locks."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.stopped: threading.Event | None = None
        """Set from start() to stop()."""
        self.node: Node | None = None
        self.draining: list[Node] = []
        self.why_no_node = "it has not been started"


class Scheduler(CompatibleService):
    """Declares tasks, runs a node inside this process, and offers what the command line does.

    `url` is the store; by default the command line's. Keywords are settings, such as `concurrency=4` or
    `roles=["worker"]`. Any number of processes may do the same on one store: each occurrence gets one run.
    """

    def __init__(self, url: str | None = None, **settings: Any) -> None:
        loaded = load_settings(**{"database_url": url, **settings})
        self._store = open_store(loaded)
        super().__init__(self._store, loaded)
        self._registry = Registry()
        self._functions = self._registry.functions
        self._saved: set[str] = set()
        self._made_in = os.getpid()
        self._by_process: dict[int, _ProcessState] = {}

    @overload
    def task(self, function: Function, /, *, name: str | None = None, **keys: Unpack[TaskKeys]) -> Function: ...

    @overload
    def task(self, /, *, name: str | None = None, **keys: Unpack[TaskKeys]) -> Callable[[Function], Function]: ...

    def task(
        self, function: Function | None = None, /, *, name: str | None = None, **keys: Unpack[TaskKeys]
    ) -> Function | Callable[[Function], Function]:
        """Declare a function as a task, with the keys of a task file. It is saved when the scheduler starts."""

        def declare(function: Function) -> Function:
            if self.is_running:
                raise Refused("The scheduler has started already. Declare tasks before start(), or use define().")
            self._registry.add(function, name, keys)
            return function

        return declare if function is None else declare(function)

    @property
    def declared(self) -> Mapping[str, Callable[..., Any]]:
        """The declared functions, by the name of their task."""
        return MappingProxyType(self._functions)

    def apply_declared(self, *, overwrite: bool = False, into: Service | None = None) -> Applied:
        """Save the declared tasks, as starting does. It prunes nothing, and warns of the ones that are gone."""
        applied = DefinitionService(context_of(into or self)).apply_program(
            self._registry.bundle(), overwrite=overwrite
        )
        if into is None:
            self._saved.update(self._functions)
        return applied

    def define(
        self,
        definitions: Mapping[str, Any],
        *,
        dry_run: bool = False,
        draft: bool = False,
        overwrite: bool = False,
        reason: str | None = None,
    ) -> Applied:
        """Apply what a task file would hold, given as Python values. A task's schedule may be a Schedule."""
        plain = with_plain_schedules(definitions)
        return super().define(plain, dry_run=dry_run, draft=draft, overwrite=overwrite, reason=reason)

    def run(
        self,
        task: str,
        *,
        params: Mapping[str, Any] | None = None,
        due: When | None = None,
        force: bool = False,
        draft: bool = False,
    ) -> StartedRun:
        """Queue a run, having saved the declared tasks if this is one of them and they are not saved yet.

        `due` is the due time that the job sees. `force` passes over conditions, locks and overlap.
        """
        refuse_on_import("run()")
        if task in self._functions and task not in self._saved and not must_stay_off() and self.actor.can("editor"):
            self._save_declared()
        return super().run(task, params=params, due=due, force=force, draft=draft)

    def follow(self, run_id: int) -> Generator[RunView, None, None]:
        """Yield the run about twenty times a second until it has ended, and then each further chunk of its window.

        Where no live worker can take it, this process does, along with the task's earlier runs that it waits for.
        Close the iterator if you leave it early: that waits for a job which runs here.
        """
        return RunWaiter(self._context, self._functions).follow(run_id)

    def wait(self, run_id: int, *, timeout: float | None = None) -> RunDetail:
        """Return the run once it has ended, with its `result`. Where no live worker can take it, this process does.

        After a TimeoutError the run goes on.
        """
        return self.show_run(deque(RunWaiter(self._context, self._functions).follow(run_id, timeout), maxlen=1)[0].id)

    @property
    def is_running(self) -> bool:
        """Whether it has been started in this process, and not stopped since."""
        return self._state.stopped is not None

    def start(self) -> Self:
        """Save the declared tasks and run in background threads. Under a web server, call it after the fork.

        An unreachable database does not stop the program: the scheduler keeps trying, and `health()` says so.
        """
        end_script_here()
        state = self._state
        with state.lock:
            if self.is_running or must_stay_off():
                return self
            stopped = threading.Event()
            try:
                self._save_declared()
            except StoreUnavailable as error:
                self._note_error(error)
                threading.Thread(target=self._keep_trying, args=(stopped,), name="duly-start", daemon=True).start()
            else:
                self._start_node()
            state.stopped = stopped
            atexit.unregister(self.stop)
            atexit.register(self.stop)
        return self

    def stop(self, timeout: float | None = None) -> bool:
        """Start nothing more, and wait for running jobs. False if they outlast `timeout`; they go on.

        It is called at the program's exit. A stopped scheduler may be started again.
        """
        deadline = None if timeout is None else time.monotonic() + timeout
        state = self._state
        with state.lock:
            if state.stopped:
                state.stopped.set()
            if state.node:
                state.node.begin_stop()
                state.draining.append(state.node)
            state.stopped, state.node, state.why_no_node = None, None, "it has been stopped"
            draining = list(state.draining)
        # Not under the lock: a job in a thread may need it in order to end.
        for node in draining:
            if node.worker and not node.worker.drained.wait(deadline and max(0, deadline - time.monotonic())):
                return False
            with state.lock:
                if node in state.draining:
                    state.draining.remove(node)
                    node.stop()
        with state.lock:
            if not self.is_running:
                atexit.unregister(self.stop)
                if draining or os.getpid() == self._made_in:  # a fork may still hold its parent's connections
                    self._store.close()
        return True

    def serve(self) -> None:
        """Run until SIGTERM or Ctrl-C, then wait for running jobs. A second signal ends the wait."""
        refuse_on_import("serve()")
        if must_stay_off():
            return
        with stop_requests() as requests:
            self.start()
            while self.is_running and not requests.wait(0.25):
                pass
            if not self.stop(0.5):
                log.warning("Stopping once the running jobs have ended. Signal again to stop without them.")
            while not self.stop(0.1):
                if requests.wait(0):
                    atexit.unregister(self.stop)
                    return

    def health(self) -> dict[str, str]:
        """Return what is wrong with this process's node, by part. Empty when all is well."""
        node = self._state.node
        return node.health() if node else {"node": self._state.why_no_node}

    def __enter__(self) -> Self:
        refuse_on_import("`with scheduler`")
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    async def __aenter__(self) -> Self:
        import asyncio

        refuse_on_import("`async with scheduler`")
        return await asyncio.to_thread(self.start)

    async def __aexit__(self, *_: object) -> None:
        import asyncio

        await asyncio.to_thread(self.stop)

    @property
    def _state(self) -> _ProcessState:
        return self._by_process.setdefault(os.getpid(), _ProcessState())

    def _save_declared(self) -> None:
        for warning in self.apply_declared().warnings:
            log.warning("%s", warning)

    def _start_node(self) -> None:
        from duly.app.node import Node

        roles = [role for role in self.settings.roles if role != "web"]
        node = Node(self._store, self.settings, roles, functions=dict(self._functions), import_path=sys.path)
        node.start()
        self._state.node = node

    def _keep_trying(self, stopped: threading.Event) -> None:
        while not stopped.wait(_TRY_EVERY):
            try:
                self._save_declared()
            except DulyError as error:
                if not stopped.is_set():
                    self._note_error(error)
            else:
                with self._state.lock:
                    if not stopped.is_set():
                        self._start_node()
                return

    def _note_error(self, error: DulyError) -> None:
        if self._state.why_no_node != str(error):
            log.error("%s Trying again every second.", error)
        self._state.why_no_node = str(error)
