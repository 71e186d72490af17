"""Work orders, and what they leave behind."""

from typing import Any

import sqlalchemy as sa

from duly.store.tables.base import Instant, Json, Key, counter, index, key, optional, required, serial, table


def _measures() -> list[sa.Column[Any]]:
    names = ("rows_read", "rows_written", "read_time", "write_time", "errors")
    return [optional(name, sa.BigInteger) for name in names]


runs = table(
    "runs",
    serial(),
    required("task", Key),
    required("revision", sa.Integer),
    required("project", Key),
    required("category", Key),
    optional("host", sa.Text),
    required("priority", sa.Integer),
    required("registered", sa.Boolean),
    required("in_line", sa.Boolean),  # waits for the task's other runs that are in line
    optional("needs", sa.Text),  # its locks
    required("pausable", sa.Boolean),
    required("origin", sa.Text),
    optional("source", Key),
    required("occurrence", Instant),
    required("due_at", Instant),
    required("nominal_at", Instant),
    optional("not_before", Instant),
    optional("params", Json),  # only those that differ from the revision's
    optional("extras", Json),
    required("state", sa.Text),
    optional("reason", sa.Text),
    optional("message", sa.Text),
    counter("count", 1),  # the occurrences that a skipped or missed record stands for
    optional("last_due_at", Instant),
    counter("attempt"),
    counter("failures"),
    counter("claims"),  # the fence: a write must name the claim that is in force
    optional("worker", Key),
    optional("stop", Json),
    optional("started_at", Instant),
    optional("ended_at", Instant),
    optional("exit_code", sa.Integer),
    optional("window_start", Instant),
    optional("window_end", Instant),
    optional("result", Json),
    *_measures(),
    optional("cpu_time", sa.BigInteger),
    optional("peak_memory", sa.BigInteger),
    optional("progress", sa.Double),
    # Both the backstop against doubling and each task's history in order.
    index("runs_occurrence", "task", "occurrence", "source", unique=True),
    index("runs_queue", sa.text("priority DESC"), "due_at", "task", "id", where="state = 'queued'"),
    index("runs_delayed", "not_before", where="state = 'queued' AND not_before IS NOT NULL"),
    index("runs_contended", "id", where="state = 'queued' AND needs IS NOT NULL"),
    index("runs_pending", "task", "id", where="ended_at IS NULL"),
    index("runs_one_at_a_time", "task", where="state = 'running' AND in_line", unique=True),
    index("runs_running", "worker", where="state = 'running'"),
    index("runs_ended", "ended_at", where="ended_at IS NOT NULL"),
    index("runs_troubled", "state", "id", where="state IN ('failed', 'cancelled', 'skipped', 'missed')"),
    sqlite_autoincrement=True,  # never give a pruned run's id to another
)

# A run's row holds its latest attempt; the earlier ones move here.
attempts = table(
    "attempts",
    key("run_id", sa.BigInteger),
    key("attempt", sa.Integer),
    required("revision", sa.Integer),
    required("state", sa.Text),
    optional("reason", sa.Text),
    optional("message", sa.Text),
    optional("worker", sa.Text),
    optional("exit_code", sa.Integer),
    optional("started_at", Instant),
    optional("ended_at", Instant),
)

parts = table(
    "parts",
    key("run_id", sa.BigInteger),
    key("step"),
    key("item"),
    required("state", sa.Text),
    required("attempt", sa.Integer),
    required("position", sa.Integer),
    optional("started_at", Instant),
    optional("ended_at", Instant),
    optional("reason", sa.Text),
    optional("message", sa.Text),
    optional("exit_code", sa.Integer),
    optional("result", Json),
    optional("value", Json),
)

notes = table("notes", key("run_id", sa.BigInteger), key("name"), required("value", Json))

logs = table(
    "logs",
    serial(),
    required("run_id", sa.BigInteger),
    required("claim", sa.Integer),
    optional("line", sa.Integer),  # numbered by the worker, so that a repeated write doubles nothing
    required("attempt", sa.Integer),
    required("task", Key),
    required("project", Key),
    required("at", Instant),
    required("level", sa.Text),
    required("text", sa.Text),
    optional("step", sa.Text),
    optional("item", sa.Text),
    index("logs_run", "run_id", "claim", "line", unique=True),
    index("logs_task", "task", "at"),
    index("logs_time", "at"),
    sqlite_autoincrement=True,
)

# One row for each ended attempt, until upkeep folds it into the trends. That keeps the sums off the hot path.
samples = table(
    "samples",
    serial(),
    required("task", Key),
    required("at", Instant),
    required("duration", sa.BigInteger),
    required("failed", sa.Boolean),
    *_measures(),
)

# Apart from `tasks`, so that workers and schedulers never wait for each other's rows. It outlives pruned runs.
standings = table(
    "standings",
    key("task"),
    optional("last_run_id", sa.BigInteger),
    optional("last_state", sa.Text),
    optional("last_run_at", Instant),
    optional("last_success_at", Instant),
    optional("last_result", Json),
    counter("failures"),  # in a row
    optional("watermark", Instant),
    counter("moves"),  # of the watermark by hand; a run that began before one cannot overwrite it
    sqlite_with_rowid=False,
    postgresql_with={"fillfactor": 40},  # room for each row's next version, which then needs no new index entry
)

positions = table("positions", key("task"), key("name"), required("at", Instant))

backfills = table(
    "backfills",
    serial(),
    required("task", Key),
    required("span_start", Instant),
    required("span_end", Instant),
    required("reached", Instant),
    optional("chunk", sa.BigInteger),
    index("backfills_task", "task"),
    sqlite_autoincrement=True,
)
