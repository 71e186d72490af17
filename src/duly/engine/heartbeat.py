"""Registers this process as a node, and renews its lease."""

import logging
import os
import secrets
import time
from collections.abc import Callable, Collection
from pathlib import Path

from duly.model.runs.state import Role
from duly.model.settings import Settings
from duly.store import nodes
from duly.store.database import Store
from duly.store.transaction import Tx
from duly.timing.instants import DAY, SECOND, Micros, span
from duly.version import __version__

log = logging.getLogger(__name__)

BEATS_PER_LEASE = 5
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class Heartbeat:
    """Renews the node's lease at each step, and reads back requests to drain or reload."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        roles: Collection[Role],
        *,
        service: str | None = None,
        registered: Collection[str] = (),
        lost_tasks: Callable[[], Collection[str]] = tuple,
        only_task: str | None = None,
    ) -> None:
        self.id = _new_id(settings.machine)
        self.state = "joining"
        self.reloads = 0
        self.console_url: str | None = None
        """Where people reach this node's console. Set it before the first step."""
        self.on_change: Callable[[], None] = lambda: None
        """Called when the id, the state or the count of reloads has changed."""
        self._store = store
        self._settings = settings
        self._roles = list(roles)
        self._service = service
        self._registered = registered
        self._lost_tasks = lost_tasks
        self._only_task = only_task
        self._leaving = False
        self._was_lost = False
        self._was_draining = False

    @property
    def interval(self) -> float:
        return self._settings.lease.total_seconds() / BEATS_PER_LEASE

    def step(self) -> float:
        with self._store.write(vital=True) as tx:
            if self.state == "joining":
                self._join(tx, tx.now)
            self.unregister_lost_tasks(tx)
            if self._leaving:
                nodes.set_state(tx, [self.id], "leaving")
            row = nodes.beat(tx, tx.now, self.id, time.time_ns() // 1000 - tx.now)
        if row is None:
            log.warning("The lease of %s has been ended by another node. Rejoining under a new name.", self.id)
            self._was_lost, self._was_draining = True, self.state == "draining"
            self.id, self.state, self.reloads = _new_id(self._settings.machine), "joining", 0
            self.on_change()
            return 0
        if (row.state, row.reloads) != (self.state, self.reloads):
            self.state, self.reloads = row.state, row.reloads
            self.on_change()
        return self.interval

    def unregister_lost_tasks(self, tx: Tx) -> None:
        """Leave to other nodes the declared tasks that this one can no longer run."""
        if lost := self._lost_tasks():
            nodes.unregister(tx, self.id, lost)

    def announce_leaving(self) -> None:
        self._leaving = True

    def leave(self) -> None:
        """Mark this node as stopped, and delete the rows of nodes that have been gone for a day."""
        with self._store.write() as tx:
            nodes.set_state(tx, [self.id], "stopped")
            nodes.forget_gone(tx, tx.now - DAY)

    def _join(self, tx: Tx, now: Micros) -> None:
        boot_id, uptime = _boot()
        if self._only_task is None:
            tx.lock("drains")  # first, or a worker and its service that rejoin together may each miss the other
        service = nodes.latest_identity(tx, self._service) if self._service else None
        # Neither a lost lease nor a new worker process ends a drain. A restart does, unless it is kept.
        is_draining = self._was_draining or (service is not None and service.state == "draining")
        if self._only_task is None:
            is_draining |= self._settings.machine in nodes.kept_drains(tx)
        row = {
            "id": self.id,
            "service": service.id if service else self._service,
            "host": self._settings.machine,
            "pid": os.getpid(),
            "roles": self._roles,
            "categories": list(self._settings.categories) or None,
            "concurrency": self._settings.concurrency if "worker" in self._roles else 0,
            "only_task": self._only_task,
            "console_url": self.console_url,
            "version": __version__,
            "boot_id": boot_id,
            "booted_at": now - round(uptime * SECOND),
            "lease": span(self._settings.lease),
            "state": "draining" if is_draining else "active",
            "started_at": now,
            "heartbeat_at": now,
        }
        nodes.join(tx, row)
        if self._was_lost:
            nodes.hand_workers_over(tx, self.id)
        nodes.register(tx, self.id, self._registered)
        tx.signal("schedule")


def _new_id(machine: str) -> str:
    return f"{machine}-{os.getpid()}-{secrets.token_hex(3)}"


def _boot() -> tuple[str, float]:
    """Return an id of this boot and the uptime in seconds. Linux's boot time moves when the clock is set."""
    import psutil

    booted = psutil.boot_time()
    return (_BOOT_ID.read_text().strip() if _BOOT_ID.exists() else str(round(booted))), time.time() - booted
