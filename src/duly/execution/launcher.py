"""Runs one action of any kind, and owns the processes that this takes."""

import os
import sys
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from duly.errors import BadValue
from duly.execution import tracing
from duly.execution.actions.command.run import run_command
from duly.execution.actions.python.call import FunctionCall, reference_of
from duly.execution.actions.python.failure_log import has_sentry
from duly.execution.actions.python.in_thread import ThreadRunner
from duly.execution.actions.ssh.run import run_ssh
from duly.execution.process.environment import InheritedEnvironment
from duly.execution.process.open_files import soft_limit
from duly.execution.process.orphan_reaper import BOOT, OrphanReaper
from duly.execution.process.parent_handler import ChildRequestHandler
from duly.execution.process.pool import Pool
from duly.execution.process.posix import Account
from duly.execution.process.sharing import Sharing
from duly.execution.process.spares import spare_for
from duly.execution.process.templates import ChildRequest, Templates
from duly.execution.process.warm_child import LoadFailed, PoolKey, RequestKind, WarmChild
from duly.execution.program import NO_PROGRAM, DeclaredTask, Program
from duly.execution.project_access import ProjectAccess, may
from duly.execution.scope import Scope
from duly.model.actions.spec import DATA_ACTIONS, ActionSpec
from duly.model.actions.ssh import SshSpec
from duly.model.node_store import NodeStore, of_thread
from duly.model.runs.outcome import WARNING, Outcome
from duly.model.tasks.task import Task

Operation = Literal["run", "preview", "undo", "commit"]


class Launcher:
    """Runs actions in a thread, a new process or a warm child. Safe in any thread; it starts nothing until needed."""

    def __init__(
        self,
        *,
        program: Program = NO_PROGRAM,
        import_path: Sequence[str] = (),
        output_limit: int = 1024 * 1024,
        kill_after: float = 10.0,
        store_url: str | None = None,
        node_store: NodeStore | None = None,
        in_process: bool = False,
    ) -> None:
        self._program = program
        self._middleware = tuple(map(reference_of, program.middleware))
        self._in_process = in_process
        """Whether to call every function in the current thread, as a simulation does."""
        self.output_limit = output_limit
        self._import_path = [str(Path(entry).absolute()) for entry in import_path]
        self._kill_after = kill_after
        self._inherited = InheritedEnvironment(store_url, node_store)
        self._node_store = node_store
        self._threads = ThreadRunner(program, self._import_path)
        self._orphan_reaper = OrphanReaper()
        self._pool = Pool()
        self._sharing = Sharing()
        self._templates = Templates(self._orphan_reaper, kill_after)

    def reload(self) -> None:
        """Replace the idle warm children now, and the busy ones when they finish."""
        self._sharing.reload()
        self._templates.reload()
        self._pool.reload()

    def close(self) -> None:
        """End the warm children, and kill whatever still runs."""
        self._pool.close()
        self._threads.close()
        self._orphan_reaper.close()

    def prepare(self, task: Task, names: Collection[str]) -> None:
        """Get ready for runs of the tasks that have this definition. Their project must have no limits."""
        is_other_programs = task.registered and self._program.tasks.keys().isdisjoint(names)
        if is_other_programs or (spare := spare_for(task)) is None:
            return
        if task.python:
            middleware = self._middleware if task.registered else ()
            self._sharing.expect(spare.key, (task.python, *middleware), names)
        with suppress(OSError, ValueError):  # a run would report it
            self._pool.add_spare(spare.key, lambda: self._spawn(spare.key, None, lambda: False, spare.modules))

    def run(self, spec: ActionSpec, scope: Scope, child: WarmChild | None = None) -> Outcome:
        if spec.command:
            return self.run_command(spec.command, scope)
        if spec.ssh:
            return self._run_ssh(spec.ssh, scope)
        if spec.python:
            return self._run_function(spec, spec.python, scope)
        return self.run_data("run", spec, scope, child)

    def run_command(self, command: str | tuple[str, ...], scope: Scope) -> Outcome:
        try:
            keep_waiting = self._while_files_are_short(scope)
            return run_command(command, scope, self._orphan_reaper, self._inherited, self._kill_after, keep_waiting)
        except (OSError, ValueError) as error:
            return _could_not_start(error, scope)

    def run_data(self, operation: Operation, spec: ActionSpec, scope: Scope, child: WarmChild | None = None) -> Outcome:
        """Call one operation of a data action in a warm child: the pinned `child`, or any from the pool."""
        if spec.files and not scope.attempt.counts_files:
            scope = replace(scope, reports_rows=False)

        def details() -> Any:
            action = spec.data_action
            assert action is not None
            kind = next(key for key, cls in DATA_ACTIONS.items() if isinstance(action, cls))
            options = action.to_data()
            for key, value in options.items():
                if key not in action.sql_keys:
                    options[key] = scope.resolve_url(value) if isinstance(value, str) else scope.resolve_all(value)
            return operation, kind, options

        return self._in_child("data", details, scope, child, is_plugin=spec.plugin is not None)

    def query_items(self, connection: str, query: str, scope: Scope, child: WarmChild | None = None) -> Outcome:
        """Run the query of `for_each`. The result is the list of rows."""
        return self._in_child("items", lambda: (scope.resolve_url(connection), query), scope, child)

    def pin(self, scope: Scope) -> WarmChild:
        """Reserve one child for data actions that share a transaction. It must be given back by `unpin`."""
        return self._take_child(scope)

    def commit(self, scope: Scope, child: WarmChild) -> Outcome:
        return self._in_child("finish", lambda: True, scope, child)

    def unpin(self, child: WarmChild, scope: Scope) -> None:
        """Roll back what is not committed and release the child. Its locks are free when this returns."""
        try:
            child.is_usable = self._in_child("finish", lambda: False, scope, child).state == "succeeded"
            if not child.is_usable:
                child.process.kill()
        finally:
            self._pool.give_back(child)

    def _run_ssh(self, spec: SshSpec, scope: Scope) -> Outcome:
        try:
            keep_waiting = self._while_files_are_short(scope)
            return run_ssh(spec, scope, self._orphan_reaper, self._inherited, self._kill_after, keep_waiting)
        except (OSError, ValueError) as error:
            return _could_not_start(error, scope)

    def _run_function(self, spec: ActionSpec, reference: str, scope: Scope) -> Outcome:
        """A declared task runs as this process has declared it, whichever version of the program queued the run."""
        isolation: str = spec.isolation
        is_declared = scope.task.registered and reference == scope.task.python
        if declared := self._program.tasks.get(scope.task_name) if is_declared else None:
            reference, isolation = declared.reference, declared.isolation
            if (declared.setup, declared.interpreter) != (scope.task.setup, scope.task.interpreter):
                scope = replace(scope, setup=declared.setup, interpreter=declared.interpreter)
        dropped = declared.dropped(scope.params, scope.task.signature) if declared else None
        if not dropped:
            return self._call(reference, isolation, scope, declared)
        names = " and ".join(map(repr, dropped))
        warning = f"The run was queued for another version of the function. This one does not take {names}"
        scope.log("warning", warning)
        outcome = self._call(reference, isolation, scope, declared)
        if outcome.state == "succeeded" and outcome.reason is None:
            outcome.reason, outcome.message = WARNING, scope.attempt.one_line(warning)
        return outcome

    def _call(self, reference: str, isolation: str, scope: Scope, declared: DeclaredTask | None) -> Outcome:
        if scope.access.run_as or (isolation == "process" and not self._in_process):
            return self._call_in_child(reference, scope, self._middleware if declared else ())
        token = of_thread.set(self._node_store)
        try:
            return self._threads.run(reference, scope, declared)
        except ValueError as error:
            return _could_not_start(error, scope)
        finally:
            of_thread.reset(token)

    def _call_in_child(self, reference: str, scope: Scope, middleware: tuple[str, ...]) -> Outcome:
        job = scope.attempt.job
        fine = tuple(code for code, meaning in scope.exit_codes.items() if meaning != "failed")
        with tracing.within(job.span):
            call = FunctionCall(reference, middleware, tracing.traceparent(), tuple(job.span_facts), has_sentry(), fine)
        handler = ChildRequestHandler(scope)
        try:
            child = self._take_function_child(call, handler)
            try:
                call = call._replace(is_shared=child.key.shared_for is not None)
                outcome = child.call("python", tuple(call), handler, self._kill_after)
                if call.is_shared and child.was_changed:
                    self._sharing.stop(child.key)
            finally:
                self._pool.give_back(child)
        except LoadFailed as failure:
            outcome = failure.outcome
        except (OSError, ValueError) as error:
            outcome = _could_not_start(error, scope)
        return handler.function_ended(outcome)

    def _in_child(
        self,
        kind: RequestKind,
        details: Callable[[], Any],
        scope: Scope,
        child: WarmChild | None = None,
        *,
        is_plugin: bool = False,
    ) -> Outcome:
        """Send a request to a warm child. `details` is called here, since resolving its secrets may fail."""
        try:
            if child and not child.is_usable:
                return scope.failed("crashed", "the process that held the transaction has ended")
            used = child or self._take_child(scope, is_plugin=is_plugin)
            try:
                return used.call(kind, details(), ChildRequestHandler(scope), self._kill_after)
            finally:
                if not child:
                    self._pool.give_back(used)
        except (OSError, ValueError) as error:
            return _could_not_start(error, scope)

    def _take_child(self, scope: Scope, *, is_plugin: bool = False) -> WarmChild:
        """Take a child for a data action. Those that run only Duly's own code serve any task."""
        task = scope.attempt.job.task if is_plugin else None
        key = PoolKey(sys.executable, env=_env(scope), task=task, limits=scope.access.limits)
        return self._pool.take(key, lambda: self._spawn_child(key, scope))

    def _take_function_child(self, call: FunctionCall, handler: ChildRequestHandler) -> WarmChild:
        scope = handler.scope
        interpreter = _interpreter(scope.resolve(scope.interpreter), scope) if scope.interpreter else sys.executable
        own = PoolKey.for_functions(
            scope.task, interpreter, scope.setup, _env(scope), scope.attempt.job.task, scope.access.limits
        )
        key = self._sharing.key_for(own, call)
        spawn = partial(self._spawn_child, key, scope)
        if scope.access.run_as:  # a template says which process it has forked, and so which one the worker may kill
            return self._pool.take(key, spawn)
        request = ChildRequest(key, call, handler, spawn, self._while_files_are_short(scope))
        return self._pool.take(key, lambda: self._templates.start_child(request))

    def _while_files_are_short(self, scope: Scope) -> Callable[[], bool]:
        """Return what a start calls while it waits for descriptors. It answers whether to wait on."""

        def keep_waiting() -> bool:
            self._pool.retire_idle()
            if not scope.attempt.has_waited_for_files:
                scope.attempt.has_waited_for_files = True
                why = f"the worker is near its limit of {soft_limit():,} open files"
                scope.log("notice", f"Waiting for other jobs to end: {why}. Raise it (ulimit -n, or LimitNOFILE)")
            return not scope.halted()

        return keep_waiting

    def _spawn_child(self, key: PoolKey, scope: Scope) -> WarmChild:
        if account := scope.access.account:
            _check_python(key.interpreter, scope.access)
        return self._pool.take_spare(key) or self._spawn(key, account, self._while_files_are_short(scope))

    def _spawn(
        self, key: PoolKey, account: Account | None, keep_waiting: Callable[[], bool], preload: tuple[str, ...] = ()
    ) -> WarmChild:
        if account:
            variables = self._inherited.for_account(account, dict(key.env))
        else:
            # A program that embeds Duly may keep its own data at the store's URL, and its functions need that variable.
            variables = self._inherited.plus(dict(key.env), keep_store_url=key.is_registered)
        path = [key.folder] if key.folder else []
        if key.interpreter == sys.executable:
            path += self._import_path
        return WarmChild.spawn(key, variables, path, self._orphan_reaper, keep_waiting, account, preload)


def _check_python(interpreter: str, access: ProjectAccess) -> None:
    """Explain what would otherwise be a bare "Permission denied", as for a Python that is installed under /root."""
    for path, mode in ((BOOT, os.R_OK), *([(interpreter, os.X_OK)] if interpreter == sys.executable else [])):
        if not access.call(may, path, mode):
            raise BadValue(
                f"{access.run_as} may not use {os.path.realpath(path)}, which functions and data actions need. "
                "Install Python and Duly where every account can read them, such as under /opt"
            )


def _env(scope: Scope) -> tuple[tuple[str, str], ...]:
    return tuple((name, scope.resolve(value)) for name, value in scope.env.items()) if scope.env else ()


def _interpreter(written: str, scope: Scope) -> str:
    path = Path(scope.path(written))
    if path.is_dir():
        return str(path / "bin" / "python")
    return str(path) if "/" in written else written


def _could_not_start(error: Exception, scope: Scope) -> Outcome:
    if scope.halted():
        return scope.halt_outcome()
    if isinstance(error, OSError) and error.strerror:
        message = f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else error.strerror
    else:
        message = str(error)
    return scope.failed("could_not_start", message)
