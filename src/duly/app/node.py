"""A node: the loops of one process, assembled from its roles."""

import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack

from duly.engine.files.watcher import FileWatcher
from duly.engine.heartbeat import Heartbeat
from duly.engine.loop import Loop, stop_all
from duly.engine.maintenance.alert_sender import AlertSender
from duly.engine.maintenance.daily_reports import DailyReports
from duly.engine.maintenance.deadline_predictor import DeadlinePredictor
from duly.engine.maintenance.expectation_monitor import ExpectationMonitor
from duly.engine.maintenance.monitor_ping import MonitorPing
from duly.engine.maintenance.pruner import Pruner
from duly.engine.maintenance.rescuer import Rescuer
from duly.engine.maintenance.trend_rollup import TrendAggregator
from duly.engine.maintenance.trigger_monitor import TriggerMonitor
from duly.engine.scheduler import SchedulerStep
from duly.engine.worker.loop import Worker
from duly.engine.worker.warm_up import WarmUp
from duly.errors import StoreUnavailable
from duly.execution.launcher import Launcher
from duly.execution.program import NO_PROGRAM, Program
from duly.model.runs.state import Role
from duly.model.settings import Settings
from duly.store.database import Store
from duly.store.dialects.base import Topic
from duly.text import abridged

log = logging.getLogger(__name__)

_DEBOUNCE = 0.5  # a step reads the changed definitions again, and a script may change them many times a second


class Node:
    """Starts and stops the loops. `service` names the node whose worker process this is, which does the maintenance."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        roles: Collection[Role],
        *,
        program: Program = NO_PROGRAM,
        import_path: Sequence[str] = (),
        service: str | None = None,
        only_task: str | None = None,
        other_health: Callable[[], Mapping[str, str]] = dict,
    ) -> None:
        self._store = store
        self._other_health = other_health
        self._lost_tasks = program.lost_tasks
        self._resources = ExitStack()
        self.heartbeat = Heartbeat(
            store,
            settings,
            roles,
            service=service,
            registered=program.runnable,
            lost_tasks=program.lost_tasks,
            only_task=only_task,
        )
        # After an outage its next try must come well within the lease that the rescuers grant.
        self._heartbeat_loop = Loop("heartbeat", self.heartbeat.step, self.heartbeat.interval)
        self._loops = [self._heartbeat_loop, Loop("rescue", Rescuer(store, settings).step)]
        self._wakers: dict[Topic, Callable[[], None]] = {
            "control": self._on_control,
            "definitions": self._on_definitions,
        }
        self._woken_by_definitions: list[Loop] = []
        self._scheduler_loop: Loop | None = None
        self.worker: Worker | None = None
        self._needed_at: float | None = None
        if "scheduler" in roles:
            self._scheduler_loop = Loop("scheduler", SchedulerStep(store, settings).step)
            self._loops.append(self._scheduler_loop)
            self._wakers["schedule"] = self._scheduler_loop.wake
        if "worker" in roles:
            claims_early = "scheduler" in (settings.roles if service else roles)
            launcher = self._add_worker(settings, program, import_path, claims_early=claims_early)
            if only_task is None:
                self._add_file_watcher(settings)
                self._add_for_definitions("warm-up", WarmUp(store, settings, launcher).step)
        if service is None and only_task is None:
            self._add_maintenance(settings, serves_web="web" in roles)

    def _add_worker(self, settings: Settings, program: Program, path: Sequence[str], *, claims_early: bool) -> Launcher:
        launcher = Launcher(
            program=program,
            import_path=path,
            output_limit=settings.output_limit,
            kill_after=settings.kill_after.total_seconds(),
            store_url=self._store.url,
            node_store=self._store.for_jobs,
        )
        self.worker = Worker(self._store, settings, self.heartbeat, launcher, claims_early=claims_early)
        loop = self._worker_loop = Loop("worker", self.worker.step)
        self._loops.append(loop)
        self.worker.wake = loop.wake
        self.heartbeat.on_change = self.worker.check_cancellations
        self._wakers["work"] = self.worker.look_for_work
        return launcher

    def _add_for_definitions(self, name: str, step: Callable[[], float]) -> None:
        """Add a loop that sleeps long while no task needs it, and is woken when the definitions change."""
        loop = Loop(name, step, debounce=_DEBOUNCE)
        self._loops.append(loop)
        self._woken_by_definitions.append(loop)

    def _on_definitions(self) -> None:
        for loop in self._woken_by_definitions:
            loop.wake()

    def _add_file_watcher(self, settings: Settings) -> None:
        watcher = FileWatcher(self._store, settings, self.heartbeat)
        self._resources.callback(watcher.close)
        self._add_for_definitions("files", watcher.step)

    def _add_maintenance(self, settings: Settings, *, serves_web: bool) -> None:
        sender = Loop("outbox", AlertSender(self._store, settings).step)
        self._wakers["outbox"] = sender.wake
        self._loops += [
            sender,
            Loop("watch", ExpectationMonitor(self._store, settings).step),
            Loop("report", DailyReports(self._store, settings).step),
            Loop("predict", DeadlinePredictor(self._store, settings).step),
            Loop("trends", TrendAggregator(self._store).step),
            Loop("retention", Pruner(self._store, settings).step),
        ]
        monitor = TriggerMonitor(self._store, settings, self.heartbeat, serves_web=serves_web)
        self._add_for_definitions("triggers", monitor.step)
        if settings.heartbeat_url:
            self._loops.append(Loop("ping", MonitorPing(settings, self.is_healthy).step))

    def _on_control(self) -> None:
        self._heartbeat_loop.wake()
        if self.worker:
            self.worker.check_cancellations()

    def start(self) -> None:
        """Start the loops. The database may be unreachable just now: each loop keeps trying."""
        try:
            self.heartbeat.step()
        except StoreUnavailable as error:
            log.error("%s Waiting for it.", error)
        try:
            self._resources.enter_context(self._store.listening(self._wakers))
        except StoreUnavailable as error:
            log.warning("%s This node will poll instead of being woken.", error)
        for loop in self._loops:
            loop.start()

    def begin_stop(self) -> None:
        """Stop enqueueing and claiming runs. Running jobs continue, and the lease is kept."""
        if self._scheduler_loop:
            self._scheduler_loop.stop()
            self._loops.remove(self._scheduler_loop)
            self._scheduler_loop = None
        if self.worker:
            self.worker.drain()
        self.heartbeat.announce_leaving()
        self._heartbeat_loop.wake()

    def stop(self, timeout: float | None = None) -> bool:
        """Wait for the running jobs, then leave. False if they outlast `timeout`: then the node keeps draining."""
        self.begin_stop()
        if not self.drain(timeout):
            return False
        stop_all(self._loops)
        self._resources.close()
        if self.worker:
            self.worker.close()
        try:
            self.heartbeat.leave()
        except StoreUnavailable as error:
            log.warning("%s Other nodes will see this one's lease run out.", error)
        return True

    def drain(self, timeout: float | None) -> bool:
        """After `begin_stop`, wait until the worker is idle. False if that outlasts `timeout`.

        If it has no running job or unsaved result, it does not wait for an unreachable database.
        """
        began = time.monotonic()
        while self.worker and not self.worker.drained.wait(0.05 if timeout is None else min(0.05, timeout)):
            now = time.monotonic()
            if self._needed_at is None or self.worker.load or not self._worker_loop.problem():
                self._needed_at = now
            elif now - self._needed_at > self.heartbeat.interval:
                break
            if timeout is not None and now - began >= timeout:
                return False
        return True

    def health(self) -> dict[str, str]:
        """Return what is wrong, by the name of the part."""
        problems = {loop.name: found for loop in self._loops if (found := loop.problem())}
        if lost := self._lost_tasks():
            problems["loop"] = f"the program's event loop is closed, so this node no longer runs {abridged(lost, 20)}"
        return {**problems, **self._other_health()}

    def is_healthy(self) -> bool:
        return not self.health().keys() - {"ping"}
