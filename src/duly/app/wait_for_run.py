"""Staying with a run until it ends, and doing the work here if no worker will."""

import logging
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from duly.errors import StoreUnavailable
from duly.service.context import ServiceContext
from duly.service.runs.queries import RunView
from duly.store import nodes
from duly.store.runs import runs
from duly.store.transaction import Row, Tx
from duly.transitions.runs import routing

if TYPE_CHECKING:
    from duly.app.node import Node

log = logging.getLogger(__name__)
_LOOK_EVERY = 0.05


class RunWaiter(ServiceContext):
    _functions: Mapping[str, Callable[..., Any]] = MappingProxyType({})

    def follow(self, run_id: int) -> Generator[RunView, None, None]:
        """Yield the run about twenty times a second until it has ended, and then each further chunk of its window.

        Where no live worker can take it, this process does, along with the task's earlier runs that it waits for.
        Close the iterator if you leave it early: that waits for a job which runs here.
        """
        return self._follow(run_id, None)

    def wait(self, run_id: int, *, timeout: float | None = None) -> RunView:
        """The run once it has ended, or the last chunk of its window. After a TimeoutError it goes on."""
        return deque(self._follow(run_id, None if timeout is None else time.monotonic() + timeout), maxlen=1)[0]

    def _follow(self, run_id: int, deadline: float | None) -> Generator[RunView, None, None]:
        node: Node | None = None
        try:
            while True:
                with self._reading() as tx:
                    run = self._run(tx, run_id)
                    successor = _next_chunk(tx, run) if run.state == "succeeded" and run.window_end else None
                    needs_worker = node is None and run.ended_at is None and self._falls_to_us(tx, run)
                if needs_worker:
                    node = self._start_own_worker(run)
                yield RunView.from_run(run)
                if successor:
                    run_id = successor
                    if node and node.worker:
                        node.worker.restrict(run.task, run_id)
                elif run.ended_at is not None:
                    return
                elif deadline is not None and time.monotonic() > deadline:
                    if node:  # the caller goes on now, but the program's exit waits for the job
                        threading.Thread(target=self._dismiss, args=(node,), name="duly-leaving", daemon=False).start()
                        node = None
                    raise TimeoutError(f"Run {run.id} of {run.task} is still {run.state}.")
                else:
                    time.sleep(_LOOK_EVERY)
        finally:
            if node:
                self._dismiss(node)

    def _dismiss(self, node: "Node") -> None:
        node.stop()
        self._deliver_alerts()

    def _falls_to_us(self, tx: Tx, run: Row) -> bool:
        if run.host not in (None, self._settings.machine) or (run.registered and run.task not in self._functions):
            return False
        alive = nodes.alive(tx, tx.now)
        if run.worker in {node.id for node in alive}:
            return False
        return not routing.eligible_workers(tx, alive, run.category, run.host, run.task if run.registered else None)

    def _start_own_worker(self, run: Row) -> "Node":
        from duly.app.node import Node

        self._actor.require("operator")
        settings = self._settings.model_copy(update={"categories": ()})
        path = sys.path if self._functions else ()
        node = Node(self._store, settings, ["worker"], functions=self._functions, import_path=path, only_task=run.task)
        assert node.worker is not None
        node.worker.restrict(run.task, run.id)
        node.start()
        return node

    def _deliver_alerts(self) -> None:
        """There may be no node to do it."""
        from duly.engine.maintenance.alert_sender import AlertSender

        try:
            AlertSender(self._store, self._settings).flush()
        except StoreUnavailable as error:
            log.warning("%s Alerts stay in the outbox.", error)


def _next_chunk(tx: Tx, run: Row) -> int | None:
    return runs.first_chunk_after(tx, run, (run.extras or {}).get("follows", run.id))
