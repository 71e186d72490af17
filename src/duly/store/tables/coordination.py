"""Nodes, locks, wake-ups and events."""

from typing import Any, NamedTuple

from duly.model.runs.state import Role
from duly.store.tables.base import Count, Int32, Json, Key, Serial, index, table
from duly.timing.instants import Micros


class NodeRecord(NamedTuple):
    """A process with a lease. The worker process of `duly serve` has its own row, with `service` set."""

    id: Key
    service: Key | None
    host: str
    pid: Int32
    roles: Json[list[Role]]
    categories: Json[list[str]] | None  # none means all
    concurrency: Int32
    only_task: Key | None  # a command that does the work itself serves nothing else
    version: str
    boot_id: str
    booted_at: Micros
    lease: Micros
    state: str
    started_at: Micros
    heartbeat_at: Micros
    clock_skew: Count  # the node's clock less the store's
    reloads: Count
    console_url: str | None  # where a node with the web role can be reached


class RegistrationRecord(NamedTuple):
    node: Key
    task: Key


class BootRecord(NamedTuple):
    task: Key
    host: Key
    boot_id: str


class LockHolder(NamedTuple):
    """One use of a lock. The key on (lock, slot) keeps it within its capacity. A person holds slot -1, with no run."""

    lock: Key
    slot: Int32
    exclusive: bool
    run_id: int | None
    holder: str
    reason: str | None
    since: Micros


class Reservation(NamedTuple):
    """A queued run's wish to have a lock to itself."""

    lock: Key
    run_id: int


class Wakeup(NamedTuple):
    """A blocker of runs that may have ended."""

    id: Serial
    blocker: Key


class EventRecord(NamedTuple):
    """An event for one subscriber, written with its cause and removed as the subscriber's run is written."""

    id: Serial
    subscriber: Key
    type: str
    task: Key
    run_id: int | None
    result: Json[Any] | None
    at: Micros
    parked: bool  # seen, and waiting for the other tasks of `all: true`
    window_start: Micros | None
    window_end: Micros | None
    business_date: Key | None


nodes = table("nodes", NodeRecord)
registrations = table("registrations", RegistrationRecord, key="node task", sqlite_with_rowid=False)
boots = table("boots", BootRecord, key="task host")
lock_holders = table("lock_holders", LockHolder, index("lock_holders_run", "run_id"), key="lock slot")
reservations = table("reservations", Reservation, index("reservations_run", "run_id"), key="lock run_id")
wakeups = table("wakeups", Wakeup)
events = table(
    "events",
    EventRecord,
    index("events_fresh", "subscriber", "id", where="NOT parked"),
    index("events_parked", "subscriber", "task", where="parked"),
    index("events_subscriber", "subscriber"),
    sqlite_autoincrement=True,
)
