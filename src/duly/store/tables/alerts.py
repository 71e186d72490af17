"""The outbox, and what keeps one cause from being reported twice."""

import sqlalchemy as sa

from duly.store.tables.base import Instant, Key, counter, index, key, optional, required, serial, table

# One row for each way that an alert takes, so that each is retried on its own. With no channel, one row all the same.
alerts = table(
    "alerts",
    serial(),
    required("at", Instant),
    required("kind", sa.Text),
    required("task", Key),
    required("project", Key),
    required("subject", sa.Text),
    required("cause", sa.Text),
    optional("run_id", sa.BigInteger),
    optional("claim", sa.Integer),  # whose log is quoted
    optional("due_at", Instant),
    optional("node", sa.Text),
    optional("channel", Key),
    optional("via", sa.Text),
    required("state", sa.Text),
    optional("next_try_at", Instant),  # while a node is sending, the end of its lease
    counter("tries"),
    optional("error", sa.Text),
    optional("delivered_at", Instant),
    index("alerts_pending", "channel", "via", "next_try_at", where="state = 'pending'"),
    index("alerts_undelivered", "id", where="state IN ('pending', 'failed')"),
    index("alerts_task", "task", "id"),
    index("alerts_time", "at"),
    sqlite_autoincrement=True,
)

# What has been reported and is not over: a task that is `failing`, has lately `missed`, or work that is `unserved`.
troubles = table(
    "troubles",
    key("kind"),
    key("subject"),
    required("since", Instant),
    required("quiet_until", Instant),
    optional("run_id", sa.BigInteger),
    index("troubles_due", "kind", "quiet_until"),
    sqlite_with_rowid=False,
)

# Whoever inserts the row reacts. `occasion` is the run's id, or names the task's spell without a success.
breaches = table(
    "breaches",
    key("task"),
    key("expectation"),
    key("occasion"),
    optional("run_id", sa.BigInteger),
    required("at", Instant),
    index("breaches_run", "run_id"),
)
