"""`duly.Scheduler`, the object that a program embeds."""

import atexit
import logging
import math
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, timedelta
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack, overload
from weakref import WeakSet

from duly.app.import_guard import end_script_here, must_stay_off, refuse_on_import
from duly.app.registry import Registry, TaskKeys, with_plain_schedules
from duly.app.settings import SettingKeys, load_program_settings, open_store
from duly.app.signals import stop_requests
from duly.app.wait_for_run import RunWaiter
from duly.errors import DulyError, Refused, StoreUnavailable
from duly.execution.program import Program
from duly.model.permissions import Actor
from duly.model.settings import Settings
from duly.service.compat import CompatibleService
from duly.service.context import When
from duly.service.definitions.apply import DefinitionService
from duly.service.definitions.diff import Applied
from duly.service.facade import Service, context_of
from duly.service.runs.queries import RunDetail, RunView
from duly.service.runs.start import QueuedRun, RunKeys, StartedRun
from duly.store.database import Store
from duly.text import abridged

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from duly.app.node import Node

log = logging.getLogger(__name__)
Function = TypeVar("Function", bound=Callable[..., Any])
_TRY_EVERY = 1.0
_ON_THE_LOOP = 1.0
"""How long a `stop` on the program's loop waits: the jobs on that loop stand still meanwhile."""


class _ProcessState:
    """A Scheduler's state in one process. A fork gets neither its threads nor its locks."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.stopped: threading.Event | None = None
        """Set from start() to stop()."""
        self.node: Node | None = None
        self.draining: list[Node] = []
        self.loop: AbstractEventLoop | None = None
        """Set while an `async with` block lasts."""
        self.run_what_is_due: Callable[[], object] | None = None
        """Set while a simulation lasts. It stands in for the node."""
        self.why_no_node = "it has not been started"


class Scheduler(CompatibleService):
    """Declares tasks, runs a node inside this process, and offers what the command line does.

    `url` is the store; by default the command line's. Keywords are settings, such as `concurrency=4` or
    `roles=["worker"]`. Any number of processes may do the same on one store: each occurrence gets one run.
    """

    def __init__(self, url: str | None = None, **settings: Unpack[SettingKeys]) -> None:
        loaded = load_program_settings(**{"database_url": url, **settings})
        super().__init__(open_store(loaded), loaded)
        self._copies = WeakSet([self])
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

    def middleware(self, function: Function, /) -> Function:
        """Wrap each call of a declared function, in the job's own process. The first one declared is the outermost.

        It takes `(ctx, call)` and returns `call()`; an async one returns `await call()`.
        """
        if self.is_running:
            raise Refused("The scheduler has started already. Declare middleware before start().")
        self._registry.add_middleware(function)
        return function

    def acting_as(self, actor: Actor) -> Self:
        """Return a copy on the same store, with this caller's permissions and name in the audit trail."""
        self._copies.add(other := super().acting_as(actor))
        return other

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
        task: str | Callable[..., Any],
        *,
        params: Mapping[str, Any] | None = None,
        due: When | timedelta | None = None,
        force: bool = False,
        draft: bool = False,
        business_date: date | str | None = None,
        key: str | None = None,
        replace: bool = False,
        connection: object = None,
    ) -> StartedRun:
        """Queue a run of a task or of a declared function. `due` is the due time that the job sees, or a delay.

        While a run with that `key` is pending, this returns it and makes no other; `replace` moves a queued one.
        With `connection`, the run commits or rolls back with the application's own transaction.
        `force` bypasses conditions, locks and overlap. A declared task that is not saved yet is saved first.
        """
        refuse_on_import("run()")
        return super().run(
            self._saved_name(task, connection),
            params=params,
            due=due,
            force=force,
            draft=draft,
            business_date=business_date,
            key=key,
            replace=replace,
            connection=connection,
        )

    def run_many(
        self,
        task: str | Callable[..., Any],
        runs: Iterable[RunKeys | Mapping[str, Any]],
        *,
        replace: bool = False,
        connection: object = None,
    ) -> list[QueuedRun]:
        """Queue up to 100,000 runs of a task, all or none. Each is a mapping of `run`'s `params`, `due` and `key`."""
        refuse_on_import("run_many()")
        return super().run_many(self._saved_name(task, connection), runs, replace=replace, connection=connection)

    def follow(self, run_id: int) -> Generator[RunView, None, None]:
        """Yield the run about twenty times a second until it has ended, and then each further chunk of its window.

        Where no live worker can take it, this process does, along with the task's earlier runs that it waits for.
        Close the iterator if you leave it early: that waits for a job which runs here.
        """
        return self._follow(run_id)

    def wait(self, run_id: int, *, timeout: float | None = None) -> RunDetail:
        """Return the run once it has ended, with its `result`. Where no live worker can take it, this process does.

        After a TimeoutError the run continues.
        """
        return self.show_run(deque(self._follow(run_id, timeout), maxlen=1)[0].id)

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
            if state.run_what_is_due:
                state.stopped = stopped
                return self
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
        """Start nothing more, and wait for running jobs. False if they outlast `timeout`; they continue.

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
        if self._would_block_jobs():
            deadline = min(deadline or math.inf, time.monotonic() + _ON_THE_LOOP)
        # Not under the lock: a job in a thread may need it in order to end.
        for node in draining:
            if not node.drain(deadline and max(0, deadline - time.monotonic())):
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
        if self._state.run_what_is_due and self.is_running:
            return {}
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
        if self._state.loop and self._state.loop.is_closed():  # it ended without leaving its block
            await self.__aexit__()
        if self.is_running and self._state.loop is None and self._loop_tasks():
            raise Refused("The scheduler was started without a loop. Drop start(): `async with` starts it.")
        self._state.loop = asyncio.get_running_loop()
        try:
            return await asyncio.to_thread(self.start)
        except Exception:
            self._state.loop = None
            raise

    async def __aexit__(self, *_: object) -> None:
        import asyncio

        try:
            await asyncio.to_thread(self.stop)
        finally:
            self._state.loop = None

    @property
    def _store(self) -> Store:
        return self._context.store

    @property
    def _state(self) -> _ProcessState:
        return self._by_process.setdefault(os.getpid(), _ProcessState())

    def _follow(self, run_id: int, timeout: float | None = None) -> Generator[RunView, None, None]:
        if self._would_block_jobs() and (run := self.show_run(run_id)).task in self._loop_tasks() and not run.ended_at:
            raise Refused(
                f"Waiting for run {run_id} would block the event loop that it needs. "
                "Write: await asyncio.to_thread(scheduler.wait, run_id)"
            )
        if run_what_is_due := self._state.run_what_is_due:
            run_what_is_due()
            if not (run := self.show_run(run_id)).ended_at:
                raise TimeoutError(
                    f"Run {run_id} is still {run.state}, and time moves only by advance(). {run.waiting}"
                )
        return RunWaiter(self._context, program_of(self)).follow(run_id, timeout)

    def _loop_tasks(self) -> list[str]:
        return program_of(self).loop_tasks

    def _would_block_jobs(self) -> bool:
        """Return whether the caller is on the loop that jobs run on."""
        if self._state.loop is None:
            return False
        import asyncio

        try:
            return asyncio.get_running_loop() is self._state.loop and bool(self._loop_tasks())
        except RuntimeError:
            return False

    def _saved_name(self, task: str | Callable[..., Any], connection: object) -> str:
        """Return a task's name, having saved the declared tasks if it is one of them."""
        name = self._registry.name_of(task)
        if name in self._functions and name not in self._saved and not must_stay_off() and self.actor.can("editor"):
            definitions, bundle = DefinitionService(self._context), self._registry.bundle()
            if connection is None or self._store.dialect.path is None:
                for warning in definitions.apply_program_forward(bundle).warnings:
                    log.warning("%s", warning)
            elif definitions.apply_program_within(connection, bundle):
                return name  # the application may yet roll that back
            self._saved.update(self._functions)
        return name

    def _save_declared(self) -> None:
        for warning in self.apply_declared().warnings:
            log.warning("%s", warning)

    def _start_node(self) -> None:
        from duly.app.node import Node

        roles = [role for role in self.settings.roles if role != "web"]
        program = program_of(self)
        if "worker" in roles:
            warn_of_loop_tasks(program)
        node = Node(self._store, self.settings, roles, program=program, import_path=sys.path)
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


def program_of(scheduler: Scheduler) -> Program:
    """Return what a worker needs of a scheduler, for Duly's own use."""
    loop = scheduler._state.loop
    return scheduler._registry.program(None if loop is None or loop.is_closed() else loop)


def use_store(scheduler: Scheduler, store: Store, settings: Settings) -> None:
    """Point a program's scheduler, and its copies for other actors, at another store."""
    for each in scheduler._copies:
        each._context = replace(each._context, store=store, settings=settings)
    scheduler._saved.clear()


@contextmanager
def simulating(
    scheduler: Scheduler, store: Store, settings: Settings, run_what_is_due: Callable[[], object]
) -> Iterator[None]:
    """Lend a scheduler to a simulation, in which starting it starts no node."""
    state, own = scheduler._state, (scheduler._store, scheduler.settings)
    if state.run_what_is_due:
        raise Refused("This scheduler is in a simulation already.")
    if scheduler.is_running:
        raise Refused("This scheduler is running on its own store. Enter simulate() before the program starts it.")
    use_store(scheduler, store, settings)
    state.run_what_is_due = run_what_is_due
    try:
        yield
    finally:
        state.run_what_is_due = state.stopped = None
        use_store(scheduler, *own)


def warn_of_loop_tasks(program: Program) -> None:
    if program.loop is None and program.loop_tasks:
        log.warning(
            "These tasks have isolation='loop', so they run only in a program that is inside "
            "`async with scheduler`, and not here: %s.",
            abridged(program.loop_tasks, 20),
        )
