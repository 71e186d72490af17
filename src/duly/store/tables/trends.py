"""The sums behind the trends, and the indexes for searching and pruning a long history."""

from typing import NamedTuple

from duly.model.runs.state import FAILURES
from duly.store.tables.base import Count, Key, index, one_of, table
from duly.store.tables.runs import logs, runs
from duly.timing.instants import Micros


class BucketRecord(NamedTuple):
    """The sums of a task's attempts over a span. Time leads the key, so rollups and pruning work at opposite ends."""

    width: Micros
    start: Micros
    task: Key
    runs: Count
    errors: Count
    duration: Count
    rows_read: int | None
    rows_written: int | None
    read_time: Micros | None
    write_time: Micros | None


class RunCountRecord(NamedTuple):
    """About how many ended runs a task has, so that retention looks only at those that may have too many."""

    task: Key
    runs: Count


buckets = table(
    "buckets",
    BucketRecord,
    index("buckets_errors", "width", "task", "start", "errors", where="errors > 0"),
    key="width start task",
    sqlite_with_rowid=False,
)
run_counts = table("run_counts", RunCountRecord, index("run_counts_runs", "runs"), key="task", sqlite_with_rowid=False)

# A brief run that goes well enters none of these indexes, so a burst does not pay for them.
BRIEF = 1_000_000
IS_LONG = f"ended_at - started_at > {BRIEF}"
IS_ALARMING_RUN = f"(state {one_of(FAILURES)} OR errors > 0)"
IS_ALARMING_LINE = "level IN ('error', 'warning')"

index("runs_long", runs.c.started_at, where=IS_LONG)
index("runs_alarming", runs.c.ended_at, where=IS_ALARMING_RUN)
index("logs_alarming", logs.c.at, where=IS_ALARMING_LINE)
