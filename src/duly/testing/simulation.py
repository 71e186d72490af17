"""Runs a program's scheduler on a private store and a virtual clock, with its functions in the calling thread."""

import asyncio
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from duly.app.scheduler import Scheduler, program_of, simulating
from duly.engine.heartbeat import Heartbeat
from duly.engine.maintenance.expectation_monitor import ExpectationMonitor
from duly.engine.scheduler import tick
from duly.engine.worker.attempt import AttemptRunner
from duly.engine.worker.result_buffer import ResultBuffer
from duly.errors import BadValue, Refused
from duly.execution.actions.python.middleware import is_async
from duly.execution.launcher import Launcher
from duly.execution.program import Program
from duly.service.context import instant
from duly.service.runs.queries import RunDetail
from duly.store import nodes
from duly.store.database import IN_MEMORY
from duly.store.runs import queue
from duly.store.runs.queue import Claimant
from duly.testing.store import SimulatedStore
from duly.timing.durations import parse_duration
from duly.timing.instants import Micros, from_micros, span, to_micros
from duly.transitions.definitions import catalog
from duly.transitions.runs.claim import claim_all
from duly.transitions.runs.claimed import Claim

_FOR_EVER = timedelta(days=365_000)


class Simulation:
    """The clock of `simulate`. The real rules decide what runs, one run at a time, and a job takes no time."""

    def __init__(self, scheduler: Scheduler, now: Micros) -> None:
        self._scheduler = scheduler
        self._now = now
        self._store = SimulatedStore(IN_MEMORY, clock=lambda: self._now)
        own = {"database_url": IN_MEMORY, "db_schema": None, "categories": (), "lease": _FOR_EVER}
        self._settings = scheduler.settings.model_copy(update=own)
        self._node = Heartbeat(self._store, self._settings, ["scheduler", "worker"])
        self._monitor = ExpectationMonitor(self._store, self._settings)
        self._program: Program | None = None
        self._launcher = Launcher()
        self._is_advancing = self._has_ended = False

    @property
    def now(self) -> datetime:
        """The scheduler's time, in UTC. `datetime.now()` is not changed."""
        return from_micros(self._now)

    def advance(self, by: str | float | timedelta = 0, *, to: datetime | str | None = None) -> list[RunDetail]:
        """Move the clock by a duration or `to` a time, and run what comes due on the way, each at its own time.

        Returns the runs that were attempted, as they stand at the end. A job that raises fails its run, not the test.
        """
        if self._has_ended or self._is_advancing:
            raise Refused("A simulation advances only within its `with` block, and not from one of its own jobs.")
        if by and to is not None:
            raise BadValue("Give a duration or `to`, not both.")
        goal = self._now + span(parse_duration(by)) if to is None else instant(to, self._now, "UTC")
        if goal < self._now:
            raise BadValue(f"{to} has passed: the simulation is at {self.now}.")
        self._is_advancing = True
        try:
            if self._must_leave_thread(self._prepare()):
                with ThreadPoolExecutor(1, "duly-simulation") as thread:
                    attempted = thread.submit(self._run_until, goal).result()
            else:
                attempted = self._run_until(goal)
        finally:
            self._is_advancing = False
        return [self._scheduler.show_run(run_id) for run_id in dict.fromkeys(attempted)]

    def _prepare(self) -> Program:
        """Take in what has been declared since the last time, and the loop of an `async with`."""
        program = program_of(self._scheduler)
        if program != self._program:
            self._scheduler.apply_declared()
            self._node.step()
            with self._store.write() as tx:
                nodes.register(tx, self._node.id, program.tasks)
            self._launcher.close()
            self._launcher = Launcher(
                program=program, import_path=sys.path, node_store=self._store.for_jobs, in_process=True
            )
            self._program = program
        return program

    def _must_leave_thread(self, program: Program) -> bool:
        """An async test's loop stands still during `advance`, and no other can run in its thread."""
        try:
            running = asyncio.get_running_loop()
        except RuntimeError:
            return False
        if program.loop is running and program.loop_tasks:
            raise Refused(
                "This call would block the event loop that jobs need. Write: await asyncio.to_thread(sim.advance, …)"
            )
        return any(map(is_async, (*program.middleware, *(task.function for task in program.tasks.values()))))

    def _run_until(self, goal: Micros) -> list[int]:
        attempted: list[int] = []
        while True:
            self._monitor.step()
            with self._store.write() as tx:
                ticked = tick(tx, tx.now)
                # This one worker stands in for every host.
                here = Claimant(self._node.id, self._settings.machine)
                claimants = (replace(here, host=host) for host in (here.host, *sorted(nodes.named_hosts(tx))))
                claim = next((it for each in claimants for it in claim_all(tx, tx.now, each, 1)), None)
                next_delayed = queue.next_delayed(tx, tx.now)
            if claim:
                attempted.append(claim.run.id)
                self._execute(claim)
            elif not ticked.busy:
                if self._now == goal:
                    return attempted
                self._now = min([goal, *(at for at in (ticked.next_due, next_delayed) if at and at > self._now)])

    def _execute(self, claim: Claim) -> None:
        with self._store.read() as tx:
            connections = catalog.current(tx).connections
        results = ResultBuffer()
        AttemptRunner(claim, connections, self._store, self._launcher, results, lambda: None)()
        while results:
            with self._store.write() as tx:
                results.write(tx, tx.now)
            results.written()

    def _close(self) -> None:
        self._has_ended = True
        self._launcher.close()


@contextmanager
def simulate(scheduler: Scheduler, *, at: datetime | str | None = None) -> Iterator[Simulation]:
    """Give the scheduler an empty store in memory for the block, and a clock that begins `at` a time, or now.

    Its own store is not touched. Text without an offset is read as UTC.
    """
    now = to_micros(datetime.now(UTC))
    simulation = Simulation(scheduler, now if at is None else instant(at, now, "UTC"))
    with closing(simulation._store), simulating(scheduler, simulation._store, simulation._settings, simulation.advance):
        try:
            simulation._prepare()
            yield simulation
        finally:
            simulation._close()
