"""`duly serve`: one node, with its worker in a process of its own."""

import logging
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any

from duly.app.node import Node
from duly.app.node_log import log_to_stderr
from duly.app.settings import load_settings, open_store
from duly.app.supervisor import WorkerSupervisor
from duly.errors import BadValue, StoreUnavailable
from duly.model.passwords import hide_passwords
from duly.service.definitions.diff import Applied
from duly.service.facade import Service


class Requests(SimpleQueue[int]):
    def wait(self, seconds: float) -> bool:
        """Take one, if it comes in that time."""
        try:
            self.get(timeout=seconds)
        except Empty:
            return False
        return True


@contextmanager
def stop_requests() -> Iterator[Requests]:
    """SIGTERM and SIGINT as a queue, which unlike an Event is safe to touch in a handler."""
    requests = Requests()
    numbers = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda number, _: requests.put(number)) for number in numbers}
    try:
        yield requests
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)  # None: it was not Python's


if TYPE_CHECKING:
    from duly.app.scheduler import Scheduler

log = logging.getLogger(__name__)
_LOOK_EVERY = 0.25

Front = Callable[[Service, Callable[[], Mapping[str, str]]], AbstractContextManager[Any]]
"""Serves the web role for as long as its block lasts, given the service and a way to ask for the node's troubles."""


def serve(
    files: Sequence[str | Path] = (),
    *,
    app: str | None = None,
    overwrite: bool = False,
    flags: Mapping[str, Any] | None = None,
    on_applied: Callable[[Applied], None] = lambda applied: None,
    front: Front | None = None,
) -> None:
    """Runs until SIGTERM or SIGINT, then waits for running jobs. A second signal leaves them to the worker."""
    log_to_stderr()
    given = {name: value for name, value in (flags or {}).items() if value is not None}
    program: Scheduler | None = None
    if app:
        from duly.app.app_loader import load_program

        program = load_program(app)
        given = {**program.settings.to_data(), **given}
    settings = load_settings(**given)
    store = open_store(settings)
    if store.dialect.in_memory:
        raise BadValue(
            "A store in memory cannot be shared with the worker process. Give a file: --db sqlite:///duly.db"
        )
    if store.dialect.path:  # so that it stays the same file whatever folder a job moves to
        settings = settings.model_copy(update={"database_url": f"sqlite:///{store.dialect.path}"})
    service = Service(store, settings)

    def apply() -> None:
        store.open()
        if files:
            on_applied(service.apply_changed(*files, overwrite=overwrite))
        if program:
            on_applied(program.apply_declared(into=service, overwrite=overwrite))

    with stop_requests() as requests, ExitStack() as fronts:
        supervisor = WorkerSupervisor(settings, app) if "worker" in settings.roles else None
        roles = [role for role in settings.roles if role == "scheduler" or (role == "web" and front)]
        node = Node(store, settings, roles, other_troubles=supervisor.troubles if supervisor else dict)
        # Built before the apply, or a new schedule would miss what comes due while the console loads.
        console = front(service, node.troubles) if front and "web" in roles else nullcontext()
        if not _once_the_store_answers(apply, requests):
            return
        fronts.enter_context(console)
        node.start()
        log.info("Serving %s as %s (%s).", hide_passwords(store.url), node.presence.id, ", ".join(settings.roles))
        while True:
            if supervisor:
                supervisor.keep_alive(node.presence.id)
            if _asked_to_stop(requests, _LOOK_EVERY):
                break
        _stop(node, supervisor, requests)


def _once_the_store_answers(work: Callable[[], None], requests: SimpleQueue[int]) -> bool:
    """At boot the database may come up after us."""
    said = None
    while True:
        try:
            work()
        except StoreUnavailable as error:
            if said != (said := str(error)):
                log.error("%s Trying again every second.", error)
            if _asked_to_stop(requests, 1):
                return False
        else:
            return True


def _asked_to_stop(requests: SimpleQueue[int], seconds: float) -> bool:
    with suppress(Empty):
        requests.get(timeout=seconds)
        return True
    return False


def _stop(node: Node, supervisor: WorkerSupervisor | None, requests: SimpleQueue[int]) -> None:
    node.begin_stop()
    if supervisor:
        supervisor.dismiss()
        log.info("Stopping once the running jobs have ended. Signal again to leave them to the worker.")
        while not supervisor.has_gone() and not _asked_to_stop(requests, 0.05):
            pass
    node.stop()
    log.info("Stopped.")
