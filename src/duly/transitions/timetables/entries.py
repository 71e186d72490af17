"""Starting or skipping one entry of a timetable. The caller has locked the timetable's row."""

from typing import Any

from duly.model.runs.business_date import BusinessDate, local_date
from duly.model.runs.options import RunOptions, TimetableOrigin
from duly.model.runs.state import RunState
from duly.model.timetables.spec import EntrySpec, TimetableSpec
from duly.store.definitions import tasks
from duly.store.runs import reservations, runs
from duly.store.runs.new_runs import RunTrigger
from duly.store.tables.base import to_json
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.timetables import EntryRecord, PeriodRecord, TimetableRecord
from duly.store.timetables import entries, timetables
from duly.store.timetables.entries import NewEntry
from duly.store.transaction import Tx
from duly.timing.instants import Micros, from_micros
from duly.timing.zones import zone
from duly.transitions.definitions import catalog
from duly.transitions.runs.enqueue import SkippedOccurrence, enqueue, record_one_skipped
from duly.transitions.schedules.pause_history import Pause, pause_now

EXCEEDED = "start_time_exceeded"


def new_row(tx: Tx, period: PeriodRecord, entry: EntrySpec, due_at: Micros, project: str | None) -> NewEntry:
    closed = closed_day(tx, period, entry.calendar, due_at)
    return NewEntry(entry.key, entry.task, project, to_json(entry.to_data()), due_at, closed)


def timing_of(period: PeriodRecord) -> TimetableSpec:
    return TimetableSpec.model_validate(period.timing)


def closed_day(
    tx: Tx, period: PeriodRecord, calendar: str | None, due_at: Micros, earlier: str | None = None
) -> str | None:
    """Return why the day is closed, if it is. The `earlier` answer stands for a calendar that has been removed."""
    spec = catalog.current(tx).calendars.get(calendar or "")
    if spec is None:
        return earlier
    return spec.why_closed(from_micros(due_at).astimezone(zone(period.timing.get("timezone", "UTC"))).date())


def skip_reason(
    tx: Tx, period: PeriodRecord, entry: EntryRecord, task: TaskRecord | None, was: str = "was"
) -> tuple[str, str] | None:
    """Return the reason and the message with which the entry is skipped, if it is. `was` sets the message's tense."""
    calendar = entry.spec.get("calendar")
    if task is None:
        return "removed", f"The task {was} removed."
    if task.revision is None:
        return "draft", f"The task {was} only a draft."
    if entry.spec.get("skip"):
        by = f" by {entry.changed_by}" if entry.changed_by else ""
        return "set_to_skip", f"Its entry in the timetable {entry.timetable} {was} set to be skipped{by}."
    if cause := closed_day(tx, period, calendar, entry.due_at, entry.closed_day):
        return "calendar", f"The calendar {calendar} {was} closed ({cause})."
    if pause := pause_now(tx, task, entry.due_at):
        return "paused", paused_message(pause, was)
    return None


def paused_message(pause: Pause, was: str = "was") -> str:
    because = f": {pause.reason.rstrip('.')}" if pause.reason else ""
    return f"The task {was} paused by {pause.by}{because}."


def start_entry(tx: Tx, now: Micros, state: TimetableRecord, entry: EntryRecord, task: TaskRecord) -> None:
    trigger = _trigger(tx, state, entry)
    run_id = enqueue(tx, now, tasks.run_template(task), trigger, _options(entry), **_overrides(entry))
    entries.mark_queued(tx, entry.id, run_id or _existing_run(tx, entry, trigger))


def skip_entry(
    tx: Tx,
    now: Micros,
    state: TimetableRecord,
    entry: EntryRecord,
    task: TaskRecord | None,
    outcome: RunState,
    reason: str,
    message: str,
) -> int | None:
    """Mark an entry as skipped or missed. Returns the id of its record among the runs, if one was written."""
    run_id = None
    if task is not None and task.revision is not None:
        skipped = SkippedOccurrence(tasks.run_template(task), _trigger(tx, state, entry), outcome, reason, message)
        run_id = record_one_skipped(tx, now, skipped, _options(entry), **_overrides(entry))
        if run_id is None:  # it ran before the timetable was stopped and started again
            entries.mark_queued(tx, entry.id, _existing_run(tx, entry, skipped.trigger))
            return None
    entries.mark_not_run(tx, now, entry.id, run_id, outcome, reason, message)
    return run_id


def start_by_hand(
    tx: Tx, now: Micros, state: TimetableRecord, entry: EntryRecord, task: TaskRecord, by: str, *, unconditional: bool
) -> int:
    """Start an entry now, and return its run's id. A run that is still queued is moved up, and not doubled."""
    origin = TimetableOrigin(entry.timetable, entry.name, entry.period_id, state.suspended_at)
    run = runs.get(tx, entry.run_id, lock=True) if entry.run_id else None
    if run is not None and run.state == RunState.QUEUED:
        run_id, unconditional = run.id, unconditional or run.options.ignore_conditions
        options = run.options._replace(started_by=by, timetable=origin, ignore_conditions=unconditional)
        runs.update(tx, run_id, options=options, not_before=None, pausable=False, blocked_by=None)
        reservations.add(tx, [(run_id, run.required_locks)])
        tx.signal("work")
    else:
        due_at = min(entry.due_at, now)
        trigger = RunTrigger("timetable", None, due_at, due_at, entry.due_at, False, _business_date(tx, entry))
        options = _options(entry)._replace(started_by=by, timetable=origin, ignore_conditions=unconditional)
        run_id = enqueue(tx, now, tasks.run_template(task), trigger, options, **_overrides(entry)) or 0
    cleared = dict.fromkeys(("reason", "message", "started_at", "ended_at"))
    entries.update(tx, entry.id, state="queued", run_id=run_id, started_by=by, **cleared)
    return run_id


def _trigger(tx: Tx, state: TimetableRecord, entry: EntryRecord) -> RunTrigger:
    """The source names no period, so that stopping and starting a timetable cannot double an entry."""
    source = f"t{state.epoch:x}/{entry.timetable}/{entry.name}"
    return RunTrigger("timetable", source, entry.due_at, entry.due_at, entry.due_at, True, _business_date(tx, entry))


def _business_date(tx: Tx, entry: EntryRecord) -> BusinessDate | None:
    """Return the local date on which the entry's period began. It is read once in a transaction."""
    if (key := f"date of period {entry.period_id}") not in tx.memo:
        period = timetables.period(tx, entry.timetable, entry.period_id)
        tx.memo[key] = period and local_date(period.begins_at, period.timing.get("timezone", "UTC"))
    day: BusinessDate | None = tx.memo[key]
    return day


def _existing_run(tx: Tx, entry: EntryRecord, trigger: RunTrigger) -> int | None:
    return entries.run_of(tx, entry.task, trigger.occurrence, trigger.source)


def _options(entry: EntryRecord) -> RunOptions:
    origin = TimetableOrigin(entry.timetable, entry.name, entry.period_id)
    return RunOptions(timetable=origin, literal_params=bool(entry.verbatim))


def _overrides(entry: EntryRecord) -> dict[str, Any]:
    return {"params": entry.spec.get("params"), "expect": entry.spec.get("expect")}
