"""A warm child's main loop: it serves one call after another until its worker disconnects."""

import atexit
import importlib.util
import logging
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from importlib.machinery import SourceFileLoader
from typing import TYPE_CHECKING, Any

from duly.execution import tracing
from duly.execution.actions.python import call, failure_log
from duly.execution.actions.python.call import Callee, Failure, FunctionCall
from duly.execution.actions.python.logs import LogHandler
from duly.execution.actions.python.middleware import call_through
from duly.execution.actions.python.sentry_scope import sentry_scope
from duly.execution.child import teardown
from duly.execution.child.channel import CallClient, Channel, Stopped, printing_to
from duly.execution.child.modules import is_library, own_modules
from duly.execution.child.settings import process_settings
from duly.execution.context import Context, RunInfo

if TYPE_CHECKING:
    from duly.execution.child.state import InterpreterState

_SCRIPT = "__duly_main__"


class Child:
    """Serves a worker's requests, and keeps the functions that it has imported."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._worker = CallClient(channel)
        self._callees: dict[str, Callee] = {}
        self._middleware: dict[str, Callable[..., Any]] = {}
        self._streams = printing_to(channel, 1), printing_to(channel, 2)
        self._handler = LogHandler(lambda level, text: self._worker.log(level, text))
        self._handler.addFilter(self._is_wanted)
        self._package = ""
        self._must_exit = False
        self.may_exit_quickly = False
        self._process_settings: tuple[Any, ...] = ()
        self._state: InterpreterState | None = None
        path, self._script, self._setup, runs_functions, preload = channel.receive()
        sys.path[:0] = path
        sys.argv[:] = [self._script[0] if self._script else "duly"]
        logging.root.setLevel(logging.DEBUG if runs_functions else logging.WARNING)
        if runs_functions:
            atexit.register(self._finalize)
        for name in preload:
            with suppress(ImportError):  # the run that needs it reports that
                importlib.import_module(name)

    def serve(self) -> None:
        while not self._channel.stopped:
            kind, details, info, limit = self._channel.receive()
            self._worker = worker = CallClient(self._channel)
            sys.stdout, sys.stderr = self._streams
            result, dropped, failure = self._serve_one(kind, details, info, limit)
            if self._channel.fd is None:  # a fork of the job has returned to here
                os._exit(0)
            for stream in self._streams:
                try:
                    stream.flush()
                except ValueError:  # the job closed it
                    self._must_exit = True
            if not self._channel.stopped:
                with self._channel:
                    worker.close()
                    plain = failure and tuple(failure)  # marshal takes no named tuple
                    self._channel.send("done", result, dropped, plain, worker.totals, self._must_exit)
                if kind == "load" and not (result or failure):
                    self._serve_as_template()

    def _finalize(self) -> None:
        """Let go of the jobs' modules. Of the exit handlers, this runs after all that the jobs have registered."""
        if not self.may_exit_quickly or teardown.has_finalizers():
            self._callees, self._middleware, self._state = {}, {}, None
            teardown.finalize_modules(own_modules(self._package))

    def _serve_as_template(self) -> None:
        """Fork children for the worker. This returns in each of them."""
        from duly.execution.child.template import serve_forks

        fd, self._channel.fd = self._channel.fd, None  # what a fork's hooks print must not come between the answers
        assert fd is not None
        has_finalizers = teardown.has_finalizers()  # a fork would have to touch every page to find that out
        self.may_exit_quickly = serve_forks(fd, list(own_modules(self._package).values())) and not has_finalizers
        self._channel.fd = fd
        self._process_settings = process_settings()

    def _serve_one(
        self, kind: str, details: Any, info: RunInfo, limit: int
    ) -> tuple[str | None, str | None, Failure | None]:
        """Run one request. Returns the result as JSON, why the result was dropped, and the failure."""
        try:
            os.chdir(info["folder"])
        except OSError as error:
            return None, None, Failure("could_not_start", f"the folder {info['folder']}: {error.strerror}")
        until_reported = ExitStack()
        try:
            if kind == "python":
                value = self._call(FunctionCall(*details), info, until_reported)
            elif kind == "load":
                value = self._load_for_forks(details and FunctionCall(*details))
            else:
                from duly.execution.actions import dispatch

                logging.root.addHandler(self._handler)
                value = dispatch.handle(kind, details, Context(info, self._worker))
        except Stopped:
            raise
        except BaseException as error:
            failure = call.failure_of(error)
            if failure and details and kind in ("load", "python"):
                failure = self._with_exception(failure, error, FunctionCall(*details), info)
            return None, None, failure
        finally:
            until_reported.close()
        if value is None or isinstance(value, Failure):
            return None, None, value
        try:
            return call.encode_result(value, limit), None, None
        except ValueError as error:
            return None, str(error), None

    def _with_exception(self, failure: Failure, error: BaseException, request: FunctionCall, info: RunInfo) -> Failure:
        """The worker logs the exception. Sentry is notified here only if the worker's process lacks it."""
        if failure.reason == call.SKIP or failure.exit_code in request.fine_codes:
            return failure
        if failure_log.has_sentry() and not request.worker_has_sentry:
            failure_log.log_failure(info["task"], info["run_id"], info["attempt"], failure.message, error)
        return failure._replace(exception=failure_log.describe(error))

    def _call(self, request: FunctionCall, info: RunInfo, until_reported: ExitStack) -> Any:
        reference = request.function
        self._package = _package_of(reference)
        callee = self._callees.get(reference)
        if callee is None or not self._middleware.keys() >= set(request.middleware):
            callee = self._load(reference, request.middleware)
        if self._handler not in logging.root.handlers:  # configuring `logging` removes it
            logging.root.addHandler(self._handler)
        if request.is_shared and self._state is None:
            from duly.execution.child.state import InterpreterState

            self._state = InterpreterState(reference.partition(":")[0])
        keywords = callee.keywords(info["params"], info["item"])
        until_reported.enter_context(sentry_scope(self._worker.ask))
        ctx = Context(info, self._worker)
        if callee.wants_context:
            keywords["ctx"] = ctx
        try:
            with tracing.in_child(request.traceparent, tracing.SpanFacts(*request.span_facts)):
                middleware = [self._middleware[name] for name in request.middleware]
                return call_through(middleware, ctx, partial(callee.function, **keywords), call.run_awaitable)
        finally:
            self._must_exit = process_settings() != self._process_settings
            if self._state and not self._must_exit:
                self._must_exit = True  # also if the check itself fails on what the call has left
                with suppress(Exception):
                    self._must_exit = not self._state.hand_over()

    def _load_for_forks(self, request: FunctionCall | None) -> str | None:
        """Import the function, if there is one. Returns why the process cannot be forked then."""
        from duly.execution.child.fork_safety import ForkSafety

        self._package = _package_of(request.function) if request else ""
        safety = ForkSafety(self._package, self._channel.fd)
        if request:
            with safety.watching():
                self._load(request.function, request.middleware)
        return safety.obstacle()

    def _load(self, reference: str, middleware: tuple[str, ...]) -> Callee:
        self._must_exit = True  # a failed import leaves modules half loaded, so the next run gets a new process
        logging.root.addHandler(self._handler)
        if self._setup:
            self._find(self._setup)()
            self._setup = None
        callee = Callee(self._find(reference))
        self._middleware |= {name: self._find(name) for name in middleware}
        self._callees[reference] = callee
        logging.root.addHandler(self._handler)
        self._process_settings = process_settings()
        return callee

    def _find(self, reference: str) -> Any:
        try:
            if reference.startswith("__main__:") and _SCRIPT not in sys.modules:
                self._load_script()
            return call.find_function(reference)
        except SystemExit as error:  # an exit with 0 must not pass for a call that succeeded
            raise ImportError(f"importing {reference} called sys.exit({error.code!r})") from error

    def _load_script(self) -> None:
        """Import the program's script under another name, so that its `__main__` block does not run."""
        if self._script is None:
            raise ImportError("the program has no file that a child process could load. Use 'isolation: thread'")
        path, package = self._script
        loader = SourceFileLoader(_SCRIPT, path)
        spec = importlib.util.spec_from_loader(f"{package}.{_SCRIPT}" if package else _SCRIPT, loader)
        assert spec is not None
        module = importlib.util.module_from_spec(spec)
        module.__name__ = _SCRIPT
        sys.modules["__main__"] = sys.modules[_SCRIPT] = module
        with suppress(call.ScriptEnds):
            loader.exec_module(module)

    def _is_wanted(self, record: logging.LogRecord) -> bool:
        """Filter out libraries' debug lines: they would crowd out the job's own, and some hold credentials."""
        if record.name == failure_log.log.name:  # the worker writes a failure to the run's log
            return False
        if record.levelno >= logging.INFO or record.name.partition(".")[0] == self._package:
            return True
        return not is_library(record.pathname)


def _package_of(reference: str) -> str:
    return reference.partition(":")[0].partition(".")[0]


def main(fd: str, encoding: str = "marshal") -> None:
    child = None
    with suppress(Stopped, EOFError, ConnectionError):
        child = Child(Channel(int(fd), encoding == "json"))
        child.serve()
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
    if child and child.may_exit_quickly:
        teardown.exit_quickly()
