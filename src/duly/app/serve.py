"""`duly serve`: one node, with its worker in a process of its own."""

import logging
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from duly.app.app_loader import load_program
from duly.app.node import Node
from duly.app.node_log import log_to_stderr
from duly.app.scheduler import program_of, warn_of_loop_tasks
from duly.app.settings import load_settings, open_store
from duly.app.signals import StopRequests, stop_requests
from duly.app.supervisor import WorkerSupervisor
from duly.errors import BadValue, StoreUnavailable
from duly.model.node_store import store_name
from duly.model.secrets import hide_password
from duly.model.settings import Settings
from duly.service.definitions.diff import Applied
from duly.service.facade import Service

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.25

WebServer = Callable[[Service, Callable[[], Mapping[str, str]]], AbstractContextManager[Any]]
"""Serves the web role for as long as its block lasts, given the service and the node's `health`. Yields its URL."""


def serve(
    files: Sequence[str | Path] = (),
    *,
    app: str | None = None,
    overwrite: bool = False,
    prune: bool = False,
    vars: Mapping[str, Any] | None = None,
    vars_files: Sequence[str | Path] = (),
    flags: Mapping[str, Any] | None = None,
    on_applied: Callable[[Applied], None] = lambda applied: None,
    web: WebServer | None = None,
) -> None:
    """Run a node until SIGTERM or SIGINT, then wait for running jobs. A second signal leaves them to the worker."""
    log_to_stderr()
    given = {name: value for name, value in (flags or {}).items() if value is not None}
    if program := load_program(app) if app else None:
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
    replaces = store_name(program.settings.database_url, program.settings.db_schema) if program else None
    if program and "worker" in settings.roles:
        warn_of_loop_tasks(program_of(program))

    def apply() -> None:
        store.open()
        if files:
            on_applied(
                service.apply_changed(*files, overwrite=overwrite, prune=prune, vars=vars, vars_files=vars_files)
            )
        if program:
            on_applied(program.apply_declared(into=service, overwrite=overwrite))

    with stop_requests() as requests, ExitStack() as stack:
        supervisor = WorkerSupervisor(settings, app, replaces) if "worker" in settings.roles else None
        roles = [role for role in settings.roles if role == "scheduler" or (role == "web" and web)]
        node = Node(store, settings, roles, other_health=supervisor.health if supervisor else dict)
        # Built before the apply, or a new schedule would miss what comes due while the console loads.
        console = web(service, node.health) if web and "web" in roles else nullcontext()
        if not _retry_until_reachable(apply, requests):
            return
        if address := stack.enter_context(console):
            node.heartbeat.console_url = _as_others_reach_it(address, settings)
        node.start()
        log.info("Serving %s as %s (%s).", hide_password(store.url), node.heartbeat.id, ", ".join(settings.roles))
        while True:
            if supervisor:
                supervisor.keep_alive(node.heartbeat.id)
            if requests.wait(_POLL_SECONDS):
                break
        _stop(node, supervisor, requests)


def _as_others_reach_it(address: str, settings: Settings) -> str:
    """Return the console's address for links. One that listens on every interface uses the host's name."""
    if settings.public_url:
        return settings.public_url.rstrip("/")
    if settings.host in ("", "0.0.0.0", "::"):
        return f"http://{socket.gethostname()}:{urlsplit(address).port}"
    return address


def _retry_until_reachable(work: Callable[[], None], requests: StopRequests) -> bool:
    """Repeat `work` until the database answers, which at boot may come up after us. False if asked to stop."""
    logged = None
    while True:
        try:
            work()
        except StoreUnavailable as error:
            if logged != (logged := str(error)):
                log.error("%s Trying again every second.", error)
            if requests.wait(1):
                return False
        else:
            return True


def _stop(node: Node, supervisor: WorkerSupervisor | None, requests: StopRequests) -> None:
    node.begin_stop()
    if supervisor:
        supervisor.ask_to_stop()
        log.info("Stopping once the running jobs have ended. Signal again to leave them to the worker.")
        while not supervisor.has_exited() and not requests.wait(0.05):
            pass
    node.stop()
    log.info("Stopped.")
