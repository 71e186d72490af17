"""The sums behind the trends, and what else it takes to search and prune a long history."""

import sqlalchemy as sa

from duly.store.tables.base import Instant, counter, index, key, optional, table
from duly.store.tables.runs import logs, runs

# Keyed by time before task, so that folding writes to one end of the table and pruning takes from the other.
buckets = table(
    "buckets",
    key("width", sa.BigInteger),
    key("start", Instant),
    key("task"),
    counter("runs"),
    counter("errors"),
    counter("duration"),
    *(optional(name, sa.BigInteger) for name in ("rows_read", "rows_written", "read_time", "write_time")),
    index("buckets_errors", "width", "task", "start", "errors", where="errors > 0"),
    sqlite_with_rowid=False,
)

# About how many ended runs each task has, so that retention looks only at those that may have too many.
tallies = table("tallies", key("task"), counter("held"), index("tallies_held", "held"), sqlite_with_rowid=False)

# A brief run that goes well enters none of these indexes, so a burst does not pay for them.
BRIEF = 1_000_000
IS_LONG = f"ended_at - started_at > {BRIEF}"
IS_ALARMING_RUN = "(state IN ('failed', 'missed') OR errors > 0)"
IS_ALARMING_LINE = "level IN ('error', 'warning')"
index("runs_long", runs.c.started_at, where=IS_LONG)
index("runs_alarming", runs.c.ended_at, where=IS_ALARMING_RUN)
index("logs_alarming", logs.c.at, where=IS_ALARMING_LINE)
