"""Waiting for a run to end, and running it in this process if no worker will."""

import logging
import sys
import threading
import time
from collections.abc import Generator
from typing import TYPE_CHECKING

from duly.errors import StoreUnavailable
from duly.execution.program import NO_PROGRAM, Program
from duly.service.context import ServiceContext
from duly.service.runs.queries import RunView
from duly.store import nodes
from duly.store.runs import backfills, runs
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.transitions.runs import backfill_chunks, routing

if TYPE_CHECKING:
    from duly.app.node import Node

log = logging.getLogger(__name__)
_POLL_SECONDS = 0.05


class RunWaiter:
    """Follows runs. `program` has the declared tasks, which only this process may be able to run."""

    def __init__(self, ctx: ServiceContext, program: Program = NO_PROGRAM) -> None:
        self.ctx = ctx
        self._program = program
        self._runnable = set(program.runnable)

    def follow(self, run_id: int, timeout: float | None = None) -> Generator[RunView, None, None]:
        """Yield the run at each poll until it has ended, and then each further chunk of its window."""
        deadline = None if timeout is None else time.monotonic() + timeout
        node: Node | None = None
        try:
            while True:
                with self.ctx.read() as tx:
                    run = self.ctx.run(tx, run_id)
                    successor = _next_chunk(tx, run) if run.state == "succeeded" and run.window_end else None
                    needs_worker = node is None and run.ended_at is None and self._needs_own_worker(tx, run)
                if needs_worker:
                    node = self._start_own_worker(run)
                yield RunView.from_run(run)
                if successor:
                    run_id = successor.id
                    if node and node.worker:
                        node.worker.restrict(successor.task, run_id)
                elif run.ended_at is not None:
                    return
                elif deadline is not None and time.monotonic() > deadline:
                    if node:  # the caller continues now, but the program's exit waits for the job
                        threading.Thread(
                            target=self._stop_own_worker, args=(node,), name="duly-leaving", daemon=False
                        ).start()
                        node = None
                    raise TimeoutError(f"Run {run.id} of {run.task} is still {run.state}.")
                else:
                    time.sleep(_POLL_SECONDS)
        finally:
            if node:
                self._stop_own_worker(node)

    def _stop_own_worker(self, node: "Node") -> None:
        node.stop()
        self._deliver_alerts()

    def _needs_own_worker(self, tx: Tx, run: RunRecord) -> bool:
        """Say whether this process could take the run, and no live worker can."""
        fits_here = routing.fits_host(tx, self.ctx.settings.machine, run.host, run.project)
        if not fits_here or (run.registered and run.task not in self._runnable):
            return False
        alive = nodes.alive(tx, tx.now)
        if run.worker in {node.id for node in alive}:
            return False
        registered = run.task if run.registered else None
        return not routing.eligible_workers(tx, alive, run.category, run.host, registered, run.project)

    def _start_own_worker(self, run: RunRecord) -> "Node":
        from duly.app.node import Node

        self.ctx.actor.require("operator")
        settings = self.ctx.settings.model_copy(update={"categories": ()})
        path = sys.path if self._program.tasks else ()
        node = Node(self.ctx.store, settings, ["worker"], program=self._program, import_path=path, only_task=run.task)
        assert node.worker is not None
        node.worker.restrict(run.task, run.id)
        node.start()
        return node

    def _deliver_alerts(self) -> None:
        """Send the pending alerts, since there may be no node to do it."""
        from duly.engine.maintenance.alert_sender import AlertSender

        try:
            AlertSender(self.ctx.store, self.ctx.settings).flush()
        except StoreUnavailable as error:
            log.warning("%s Alerts stay in the outbox.", error)


def _next_chunk(tx: Tx, run: RunRecord) -> RunRecord | None:
    backfill = backfills.get(tx, run.options.backfill_id) if run.options.backfill_id else None
    names = [each.task for each in backfill_chunks.group_of(tx, backfill)] if backfill else [run.task]
    run_id = runs.next_chunk(tx, run, names)
    return runs.get(tx, run_id) if run_id else None
