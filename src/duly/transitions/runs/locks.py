"""Locks and serial projects, enforced as runs are claimed.

A run takes all of its locks or none. A shared use waits behind an older run that wants the lock exclusively, so
that one is not starved; such waits always point at a lower id, so they cannot form a cycle.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from duly.model.runs.blockers import Blocker
from duly.model.tasks.resources import RequiredLock, decode_locks, project_lock, task_lock
from duly.store import nodes
from duly.store.runs import blocked, lines, lock_holders, reservations
from duly.store.runs.queue import ClaimedRun
from duly.store.runs.reservations import Reserver
from duly.store.tables.coordination import LockHolder, NodeRecord
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog
from duly.transitions.runs import routing
from duly.transitions.runs.blocking import held_by

_UNLIMITED = 2**31


class LockConflict(NamedTuple):
    """Why a run cannot have a lock."""

    wanted: RequiredLock
    holders: list[LockHolder]
    skips: bool
    """The run is skipped for it, and does not wait."""
    reserved_by: int | None = None
    """The older run that waits to have the lock to itself."""
    capacity: int = 1

    @property
    def blocker(self) -> str:
        return (Blocker.EXCLUSIVE if self.wanted.exclusive else Blocker.LOCK).of(self.wanted.lock)

    def describe(self) -> str:
        kind, _, name = self.wanted.lock.rpartition(":")
        what = {"project": f"The serial project {name}", "task": f"The task {name}"}.get(kind, f"The lock {name}")
        if self.reserved_by:
            return f"{what} is reserved for run {self.reserved_by}, which needs it exclusively"
        if kind == "task" and self.capacity > 1:
            return f"{what} is at its concurrency of {self.capacity:,}"
        shown = ", ".join(
            f"run {each.run_id} of {each.holder}" if each.run_id else f"{each.holder}, by hand"
            for each in self.holders[:5]
        )
        return f"{what} is {'busy with' if kind else 'held by'} {shown}"


def required_by(tx: Tx, run: ClaimedRun | RunRecord) -> tuple[RequiredLock, ...]:
    """Return a run's own locks, after those for a serial project and for its task's `concurrency`."""
    known = catalog.current(tx)
    implied = [project_lock(run.project)] if run.project in known.serial_projects else []
    implied += [task_lock(run.task)] if run.task in known.concurrent_tasks else []
    if run.force or not (implied or run.required_locks):
        return ()
    return tuple(dict.fromkeys((*map(RequiredLock, implied), *decode_locks(run.required_locks))))


class Locks:
    """The holders and reservations of all locks. `acquiring` keeps other transactions from taking any meanwhile."""

    def __init__(self, tx: Tx, now: Micros, *, acquiring: bool = False) -> None:
        if acquiring:
            tx.lock("locks")
        self._tx = tx
        self._now = now
        self._catalog = catalog.current(tx)
        self._holders: dict[str, list[LockHolder]] = defaultdict(list)
        for holder in lock_holders.everything(tx):
            self._holders[holder.lock].append(holder)
        self._reserved_by: dict[str, int | None] = {}
        self._served: dict[tuple[str, str | None, str | None, str], bool] = {}
        self._lapsed: set[int] = set()

    def is_free(self, lock: str) -> bool:
        return not self._holders[lock]

    def free_capacity(self, lock: str) -> int:
        """Return how many more runs may share the lock."""
        holders = self._holders[lock]
        if any(holder.exclusive for holder in holders):
            return 0
        if lock == project_lock(project := lock.partition(":")[2]) and project not in self._catalog.serial_projects:
            return _UNLIMITED  # it has stopped being serial
        return max(0, self._capacity(lock) - len(holders))

    def _capacity(self, lock: str) -> int:
        return self._catalog.capacities.get(lock, 1)

    def conflict(self, run_id: int, required: Sequence[RequiredLock], *, may_skip: bool) -> LockConflict | None:
        """Return why a run cannot have all of its locks. One that skips the run goes before one that it waits for."""
        skipping = [wanted for wanted in required if may_skip and wanted.if_busy == "skip"]
        for group, skips in (skipping, True), (required, False):
            for wanted in group:
                if not (self.is_free(wanted.lock) if wanted.exclusive else self.free_capacity(wanted.lock)):
                    return LockConflict(wanted, self._holders[wanted.lock], skips, None, self._capacity(wanted.lock))
            for wanted in group:
                if not wanted.exclusive and (first := self.reserved_by(wanted.lock) or run_id) < run_id:
                    return LockConflict(wanted, self._holders[wanted.lock], skips, first)
        return None

    def acquire(self, run_id: int, task: str, required: tuple[RequiredLock, ...]) -> None:
        new = []
        for wanted in required:
            used = {holder.slot for holder in self._holders[wanted.lock]}
            slot = next(slot for slot in range(len(used) + 1) if slot not in used)
            new.append(LockHolder(wanted.lock, slot, wanted.exclusive, run_id, task, None, self._now))
            self._holders[wanted.lock].append(new[-1])
        lock_holders.add(self._tx, new)

    def reserved_by(self, lock: str) -> int | None:
        """Return the oldest run that wants the lock exclusively. One that could not start anyway blocks nobody."""
        if lock not in self._reserved_by:
            self._reserved_by[lock] = next(self._reservers(lock), None)
        return self._reserved_by[lock]

    def drop_lapsed_reservations(self) -> None:
        """Drop those that blocked nobody, so that no claim reads them again. Their runs reserve again when they can."""
        reservations.remove(self._tx, [run.id for run in blocked.unblock(self._tx, self._lapsed)])
        self._lapsed = set()

    def _reservers(self, lock: str) -> Iterator[int]:
        for page in reservations.pages(self._tx, lock):
            of_tasks = lines.of_tasks(self._tx, {run.task for run in page})
            for run in page:
                if held_by(run, of_tasks[run.task]) is None and self._is_served(run):
                    yield run.id
                else:
                    self._lapsed.add(run.id)

    def _is_served(self, run: Reserver) -> bool:
        route = (run.category, run.host, run.task if run.registered else None, run.project)
        if route not in self._served:
            self._served[route] = bool(routing.eligible_workers(self._tx, self._alive, *route))
        return self._served[route]

    @cached_property
    def _alive(self) -> list[NodeRecord]:
        return nodes.alive(self._tx, self._now)
