"""Locks and serial projects, enforced as runs are claimed.

A run takes all of its locks or none. A shared use waits behind an older run that wants the lock exclusively, so
that one is not starved; such waits always point at a lower id, so they cannot form a ring.
"""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

from duly.model.tasks.resources import RequiredLock, decode_locks, project_lock
from duly.store import nodes
from duly.store.runs import lock_holders, queue
from duly.store.runs.lock_holders import LockHolder
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog
from duly.transitions.runs import routing


class Obstacle(NamedTuple):
    need: RequiredLock
    holders: list[LockHolder]
    reserved_by: int | None = None
    """The older run that waits to have the lock to itself."""

    def describe(self) -> str:
        kind, _, name = self.need.lock.rpartition(":")
        what = {"project": f"The serial project {name}", "task": f"The task {name}"}.get(kind, f"The lock {name}")
        if self.reserved_by:
            return f"{what} is kept for run {self.reserved_by}, which needs it exclusively"
        shown = ", ".join(
            f"run {hold.run_id} of {hold.holder}" if hold.run_id else f"{hold.holder}, by hand"
            for hold in self.holders[:5]
        )
        return f"{what} is {'busy with' if kind else 'held by'} {shown}"


class Locks:
    """The locks as they stand. Whoever means to take any must first call `tx.lock("locks")`."""

    def __init__(self, tx: Tx, now: Micros) -> None:
        self._tx = tx
        self._now = now
        self._known = catalog.current(tx)
        self._holds: dict[str, list[LockHolder]] = defaultdict(list)
        for hold in lock_holders.everything(tx):
            self._holds[hold.lock].append(hold)

    def needs(self, needs: str | None, project: str) -> tuple[RequiredLock, ...]:
        serial = (RequiredLock(project_lock(project)),) if project in self._known.serial_projects else ()
        return (*serial, *decode_locks(needs))

    def obstacles(self, run_id: int, needs: tuple[RequiredLock, ...]) -> list[Obstacle]:
        found = []
        for need in needs:
            held = self._holds[need.lock]
            room = 1 if need.exclusive else self._known.capacities.get(need.lock, 1)
            if len(held) >= room or any(hold.exclusive for hold in held):
                found.append(Obstacle(need, held))
            elif not need.exclusive and (first := self._reservations.get(need.lock, run_id)) < run_id:
                found.append(Obstacle(need, held, first))
        return found

    def take(self, run_id: int, task: str, needs: tuple[RequiredLock, ...]) -> None:
        new = []
        for need in needs:
            used = {hold.place for hold in self._holds[need.lock]}
            place = next(place for place in range(len(used) + 1) if place not in used)
            new.append(LockHolder(need.lock, place, need.exclusive, run_id, task, None, self._now))
            self._holds[need.lock].append(new[-1])
        lock_holders.add(self._tx, new)

    @cached_property
    def _reservations(self) -> dict[str, int]:
        """For each lock, the oldest run that wants it exclusively. One that no worker could take blocks nobody."""
        first: dict[str, int] = {}
        contenders = queue.contenders(self._tx, self._now)
        alive = nodes.alive(self._tx, self._now) if contenders else ()
        for each in contenders:
            if routing.eligible_workers(self._tx, alive, each.category, each.host, each.registered_task):
                for need in decode_locks(each.needs):
                    if need.exclusive and need.if_busy == "wait":
                        first[need.lock] = min(each.first_id, first.get(need.lock, each.first_id))
        return first
