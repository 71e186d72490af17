"""The object that a program embeds."""

import atexit
import logging
import os
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar, Unpack, overload

from duly.actions.launcher import in_warm_child
from duly.app.attending import Attending
from duly.app.node import Node
from duly.app.registry import Registry, TaskKeys
from duly.app.settings import load_settings
from duly.app.signals import stop_requests
from duly.app.stores import open_store
from duly.errors import Refused
from duly.service.changes import Applied
from duly.service.whole import Service

log = logging.getLogger(__name__)
Function = TypeVar("Function", bound=Callable[..., Any])


class Scheduler(Attending, Service):
    """Declares tasks, runs a node inside this process, and offers what the command line does.

    `url` is the store; by default the command line's. Keywords are settings, such as `concurrency=4` or
    `roles=["worker"]`. Any number of processes may do the same on one store: each occurrence gets one run.
    """

    def __init__(self, url: str | None = None, **settings: Any) -> None:
        loaded = load_settings(**{"database_url": url, **settings})
        super().__init__(open_store(loaded), loaded)
        self._registry = Registry()
        self._functions = self._registry.functions
        self._node: Node | None = None
        self._node_pid = 0
        self._starting = threading.Lock()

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
        return self._functions

    def apply_declared(self, *, overwrite: bool = False, into: Service | None = None) -> Applied:
        """Save the declared tasks, as starting does. It prunes nothing, and warns of the ones that are gone."""
        return (into or self).apply_program(self._registry.bundle(), overwrite=overwrite)

    @property
    def is_running(self) -> bool:
        return self._node is not None and self._node_pid == os.getpid()  # threads do not survive a fork

    def start(self) -> Self:
        """Save the declared tasks and run in background threads. Under a web server, call it after the fork."""
        with self._starting:
            if self.is_running or in_warm_child():
                return self
            for warning in self.apply_declared().warnings:
                log.warning("%s", warning)
            roles = [role for role in self._settings.roles if role != "web"]
            self._node = Node(self._store, self._settings, roles, functions=self._functions, import_path=sys.path)
            self._node_pid = os.getpid()
            self._node.start()
            atexit.register(self.stop)
        return self

    def stop(self, timeout: float | None = None) -> bool:
        """Start nothing more, and wait for running jobs. False if they outlast `timeout`; they go on."""
        with self._starting:
            if self._node and self.is_running:
                if not self._node.stop(timeout):
                    return False
                atexit.unregister(self.stop)
            self._node = None
            self._store.close()
        return True

    def serve(self) -> None:
        """Run until SIGTERM or Ctrl-C, then wait for running jobs."""
        if in_warm_child():
            return
        with stop_requests() as requests, self:
            requests.get()

    def health(self) -> dict[str, str]:
        """What is wrong with this process's node, by part. Empty when all is well."""
        return self._node.troubles() if self._node and self.is_running else {"node": "it has not been started"}

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
