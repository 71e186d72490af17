"""Locks and serial projects, enforced as runs are claimed.

A run takes all of its locks or none. A shared use waits behind an older run that wants the lock exclusively, so
that one is not starved; such waits always point at a lower id, so they cannot form a cycle.
"""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from duly.model.tasks.resources import RequiredLock, decode_locks, project_lock
from duly.store import nodes
from duly.store.runs import lock_holders, queue
from duly.store.tables.coordination import LockHolder
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog
from duly.transitions.runs import routing


class LockConflict(NamedTuple):
    """Why a run cannot have a lock."""

    wanted: RequiredLock
    holders: list[LockHolder]
    reserved_by: int | None = None
    """The older run that waits to have the lock to itself."""

    def describe(self) -> str:
        kind, _, name = self.wanted.lock.rpartition(":")
        what = {"project": f"The serial project {name}", "task": f"The task {name}"}.get(kind, f"The lock {name}")
        if self.reserved_by:
            return f"{what} is kept for run {self.reserved_by}, which needs it exclusively"
        shown = ", ".join(
            f"run {each.run_id} of {each.holder}" if each.run_id else f"{each.holder}, by hand"
            for each in self.holders[:5]
        )
        return f"{what} is {'busy with' if kind else 'held by'} {shown}"


class Locks:
    """The current holders of all locks. Call `tx.lock("locks")` first if you mean to acquire any."""

    def __init__(self, tx: Tx, now: Micros) -> None:
        self._tx = tx
        self._now = now
        self._catalog = catalog.current(tx)
        self._holders: dict[str, list[LockHolder]] = defaultdict(list)
        for holder in lock_holders.everything(tx):
            self._holders[holder.lock].append(holder)

    def required(self, required_locks: str | None, project: str) -> tuple[RequiredLock, ...]:
        """Return a run's own locks, after that of its project if it is serial."""
        serial = (RequiredLock(project_lock(project)),) if project in self._catalog.serial_projects else ()
        return (*serial, *decode_locks(required_locks))

    def conflicts(self, run_id: int, required: tuple[RequiredLock, ...]) -> list[LockConflict]:
        found = []
        for wanted in required:
            holders = self._holders[wanted.lock]
            capacity = 1 if wanted.exclusive else self._catalog.capacities.get(wanted.lock, 1)
            if len(holders) >= capacity or any(holder.exclusive for holder in holders):
                found.append(LockConflict(wanted, holders))
            elif not wanted.exclusive and (first := self._reservations.get(wanted.lock, run_id)) < run_id:
                found.append(LockConflict(wanted, holders, first))
        return found

    def acquire(self, run_id: int, task: str, required: tuple[RequiredLock, ...]) -> None:
        new = []
        for wanted in required:
            used = {holder.slot for holder in self._holders[wanted.lock]}
            slot = next(slot for slot in range(len(used) + 1) if slot not in used)
            new.append(LockHolder(wanted.lock, slot, wanted.exclusive, run_id, task, None, self._now))
            self._holders[wanted.lock].append(new[-1])
        lock_holders.add(self._tx, new)

    @cached_property
    def _reservations(self) -> dict[str, int]:
        """For each lock, the oldest run that wants it exclusively. One that no worker could take blocks nobody."""
        first: dict[str, int] = {}
        exclusive = [locks for locks in queue.awaited_locks(self._tx) if _reserved(locks)]
        contenders = queue.contenders(self._tx, self._now, exclusive)
        alive = nodes.alive(self._tx, self._now) if contenders else ()
        for each in contenders:
            if routing.eligible_workers(self._tx, alive, each.category, each.host, each.registered_task):
                for lock in _reserved(each.required_locks):
                    first[lock] = min(each.first_id, first.get(lock, each.first_id))
        return first


def _reserved(required_locks: str) -> list[str]:
    return [each.lock for each in decode_locks(required_locks) if each.exclusive and each.if_busy == "wait"]
