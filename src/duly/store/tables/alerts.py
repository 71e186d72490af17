"""The alert outbox, and the state that deduplicates alerts."""

from typing import NamedTuple

from duly.store.tables.base import Count, Int32, Key, Serial, index, table
from duly.timing.instants import Micros


class AlertRecord(NamedTuple):
    """One alert for one transport of one channel, so that each is retried alone. With no channel, still one row."""

    id: Serial
    at: Micros
    kind: str
    task: Key
    project: Key
    subject: str
    cause: str
    run_id: int | None
    fencing_token: Int32 | None  # of the attempt whose log is quoted
    due_at: Micros | None
    node: str | None
    channel: Key | None
    via: str | None
    state: str
    next_try_at: Micros | None  # while a node is sending, the end of its lease
    tries: Count
    error: str | None
    delivered_at: Micros | None


class AlertStateRecord(NamedTuple):
    """A reported problem that is not over: a task that is `failing` or has `missed`, or work that is `unserved`."""

    kind: Key
    subject: Key
    since: Micros
    quiet_until: Micros
    run_id: int | None


class BreachRecord(NamedTuple):
    """A breached expectation. The node that inserts the row reacts to it."""

    task: Key
    expectation: Key
    dedup_key: Key  # the run's id, or the name of the task's failure streak
    run_id: int | None
    at: Micros
    message: str | None


IS_UNDELIVERED = "state IN ('pending', 'failed')"

alerts = table(
    "alerts",
    AlertRecord,
    index("alerts_pending", "channel", "via", "next_try_at", where="state = 'pending'"),
    index("alerts_undelivered", "id", where=IS_UNDELIVERED),
    index("alerts_task", "task", "id"),
    index("alerts_time", "at"),
    sqlite_autoincrement=True,
)
alert_state = table(
    "alert_state",
    AlertStateRecord,
    index("alert_state_due", "kind", "quiet_until"),
    key="kind subject",
    sqlite_with_rowid=False,
)
breaches = table("breaches", BreachRecord, index("breaches_run", "run_id"), key="task expectation dedup_key")
