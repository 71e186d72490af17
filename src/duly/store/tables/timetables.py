"""The state of timetables. Their definitions are with the other shared ones."""

from typing import Any, NamedTuple

from duly.store.tables.base import Count, Json, Key, Serial, index, table
from duly.timing.instants import Micros


class TimetableRecord(NamedTuple):
    """A timetable that has ever been started. Lock this row before changing its periods or entries."""

    name: Key
    period_id: int | None  # none while it is stopped
    first_period_id: int | None  # since it was last started
    next_due: Micros | None
    seen_at: Micros | None
    epoch: Count  # part of its runs' source
    suspended_at: Micros | None
    suspended_by: str | None
    suspend_reason: str | None
    holds_steps: bool | None
    alerted: Json[dict[str, Micros]] | None  # for each entry, when a miss was last reported
    fault: str | None
    resumed_at: Micros | None  # the entries that had come due by then start however late it is
    entries_written: int | None  # while a new period is being given its entries: how far down the definition


class PeriodRecord(NamedTuple):
    id: Serial
    timetable: Key
    timing: Json[dict[str, Any]]  # the definition as the period began, without its entries
    day: str
    begins_at: Micros
    ends_at: Micros
    opened_at: Micros
    opened_by: str | None
    closed_at: Micros | None
    closed_by: str | None


class EntryRecord(NamedTuple):
    """An entry of one period. It copies how its run ended, so that the record outlives the run."""

    id: Serial
    timetable: Key
    period_id: int
    last_period_id: int  # a later one, if its run was unfinished at a turnaround
    name: Key
    task: Key
    project: Key | None
    spec: Json[dict[str, Any]]
    due_at: Micros
    closed_day: str | None  # the calendar's answer as the period began, in case it is removed meanwhile
    verbatim: bool | None
    changed_by: str | None
    state: str
    reason: str | None
    message: str | None
    run_id: int | None
    started_by: str | None
    started_at: Micros | None
    ended_at: Micros | None


timetables = table("timetables", TimetableRecord, key="name")
periods = table("periods", PeriodRecord, index("periods_timetable", "timetable", "id"), sqlite_autoincrement=True)
entries = table(
    "entries",
    EntryRecord,
    index("entries_period", "timetable", "last_period_id"),
    index("entries_task", "task", "due_at"),
    index("entries_waiting", "timetable", "due_at", where="state = 'waiting'"),
    index("entries_under_way", "timetable", where="state = 'queued'"),
    sqlite_autoincrement=True,
)
