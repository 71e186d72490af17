"""Starting or skipping one entry of a timetable. The caller has locked the timetable's row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from duly.model.runs.business_date import BusinessDate, local_date
from duly.model.runs.options import RunOptions, TimetableOrigin
from duly.model.runs.state import RunState
from duly.model.timetables.spec import EntrySpec, TimetableSpec
from duly.store.definitions import tasks
from duly.store.runs import reservations, runs
from duly.store.runs.new_runs import NewRow, RunTrigger
from duly.store.tables.base import to_json
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.timetables import EntryRecord, PeriodRecord, TimetableRecord
from duly.store.timetables import entries, timetables
from duly.store.timetables.entries import NewEntry, Settled
from duly.store.transaction import Tx
from duly.timing.instants import Micros, from_micros
from duly.timing.zones import zone
from duly.transitions.definitions import catalog
from duly.transitions.runs.enqueue import SkippedOccurrence, add_rows, enqueue, queued_row, skipped_row
from duly.transitions.schedules.pause_history import Pause, pause_now

EXCEEDED = "start_time_exceeded"


class Decision(NamedTuple):
    """What becomes of a waiting entry: it is queued, or it is skipped or missed for a reason."""

    entry: EntryRecord
    task: TaskRecord | None
    state: RunState = RunState.QUEUED
    reason: str = ""
    message: str = ""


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


def settle(tx: Tx, now: Micros, state: TimetableRecord, decisions: Sequence[Decision]) -> dict[int, int]:
    """Write the entries' runs, or their records among the runs. Returns the id of each new one, by its entry's id."""
    rows = {it.entry.id: row for it in decisions if (row := _run_row(tx, now, state, it))}
    added = {key: run_id for key, run_id in zip(rows, add_rows(tx, list(rows.values())), strict=True) if run_id}
    settled = []
    for entry, _, outcome, reason, message in decisions:
        if entry.id in rows and entry.id not in added:  # it ran before the timetable was stopped and started again
            settled.append(Settled(entry.id, RunState.QUEUED, _existing_run(tx, entry, rows[entry.id][1])))
        elif outcome == RunState.QUEUED:
            settled.append(Settled(entry.id, outcome, added[entry.id]))
        else:
            settled.append(Settled(entry.id, outcome, added.get(entry.id), reason, message, now))
    entries.settle(tx, settled)
    return added


def _run_row(tx: Tx, now: Micros, state: TimetableRecord, decision: Decision) -> NewRow | None:
    entry, task, outcome, reason, message = decision
    if task is None or task.revision is None:
        return None
    template, trigger = tasks.run_template(task), _trigger(tx, state, entry)
    if outcome == RunState.QUEUED:
        return queued_row(tx, now, template, trigger, _options(entry), **_overrides(entry))
    skipped = SkippedOccurrence(template, trigger, outcome, reason, message)
    return skipped_row(tx, now, skipped, _options(entry), **_overrides(entry))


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
