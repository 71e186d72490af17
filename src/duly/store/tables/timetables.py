"""Timetables at work. Their definitions are with the other shared ones."""

import sqlalchemy as sa

from duly.store.tables.base import Instant, Json, Key, counter, index, key, optional, required, serial, table

# One row for each timetable that has ever been started. Whoever changes its periods or entries locks it first.
timetables = table(
    "timetables",
    key("name"),
    optional("period_id", sa.BigInteger),  # none while it is stopped
    optional("first_period_id", sa.BigInteger),  # since it was last started
    optional("next_due", Instant),
    optional("seen_at", Instant),
    counter("epoch"),  # part of its runs' source
    optional("suspended_at", Instant),
    optional("suspended_by", sa.Text),
    optional("suspend_reason", sa.Text),
    optional("holds_steps", sa.Boolean),
    optional("alerted", Json),  # for each entry, when a miss was last reported
    optional("fault", sa.Text),
)

periods = table(
    "periods",
    serial(),
    required("timetable", Key),
    required("timing", Json),  # the definition as the period began, without its entries
    required("day", sa.Text),
    required("begins_at", Instant),
    required("ends_at", Instant),
    required("opened_at", Instant),
    optional("opened_by", sa.Text),
    optional("closed_at", Instant),
    optional("closed_by", sa.Text),
    index("periods_timetable", "timetable", "id"),
    sqlite_autoincrement=True,
)

# An entry copies how its run ended, so that the record outlives the run.
entries = table(
    "entries",
    serial(),
    required("timetable", Key),
    required("period_id", sa.BigInteger),
    required("last_period_id", sa.BigInteger),  # a later one, if its run was unfinished at a turnaround
    required("name", Key),
    required("task", Key),
    optional("project", Key),
    required("spec", Json),
    required("due_at", Instant),
    optional("closed_day", sa.Text),  # the calendar's word as the period began, in case it is removed meanwhile
    optional("verbatim", sa.Boolean),
    optional("changed_by", sa.Text),
    required("state", sa.Text),
    optional("reason", sa.Text),
    optional("message", sa.Text),
    optional("run_id", sa.BigInteger),
    optional("started_by", sa.Text),
    optional("started_at", Instant),
    optional("ended_at", Instant),
    index("entries_period", "timetable", "last_period_id"),
    index("entries_task", "task", "due_at"),
    index("entries_waiting", "timetable", "due_at", where="state = 'waiting'"),
    index("entries_under_way", "timetable", where="state = 'queued'"),
    sqlite_autoincrement=True,
)
