"""How nodes and runs keep out of each other's way, and set each other off."""

import sqlalchemy as sa

from duly.store.tables.base import Instant, Json, Key, counter, index, key, optional, required, serial, table

# One row for each process with a lease. A service's worker process has its own, with `service` set.
nodes = table(
    "nodes",
    key("id"),
    optional("service", Key),
    required("host", sa.Text),
    required("pid", sa.Integer),
    required("roles", Json),
    optional("categories", Json),  # none means all
    required("concurrency", sa.Integer),
    optional("only_task", Key),  # a command that does the work itself serves nothing else
    required("version", sa.Text),
    required("boot_id", sa.Text),
    required("booted_at", Instant),
    required("lease", sa.BigInteger),
    required("state", sa.Text),
    required("started_at", Instant),
    required("heartbeat_at", Instant),
    counter("clock_skew"),  # the node's clock less the store's
    counter("reloads"),
)

registrations = table("registrations", key("node"), key("task"), sqlite_with_rowid=False)

boots = table("boots", key("task"), key("host"), required("boot_id", sa.Text))

# The key on (lock, place) keeps a lock within its capacity. A hold by hand has no run, and place -1.
holds = table(
    "holds",
    key("lock"),
    key("place", sa.Integer),
    required("exclusive", sa.Boolean),
    optional("run_id", sa.BigInteger),
    required("holder", sa.Text),
    optional("reason", sa.Text),
    required("since", Instant),
    index("holds_run", "run_id"),
)

# One row for each subscriber, written with the cause and removed as the subscriber's run is written.
events = table(
    "events",
    serial(),
    required("subscriber", Key),
    required("type", sa.Text),
    required("task", Key),
    optional("run_id", sa.BigInteger),
    optional("result", Json),
    required("at", Instant),
    required("parked", sa.Boolean),  # seen, and waiting for the other tasks of `all: true`
    index("events_fresh", "id", where="NOT parked"),
    index("events_subscriber", "subscriber"),
    sqlite_autoincrement=True,
)
