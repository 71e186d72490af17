"""What becomes of one entry of a timetable. The caller holds the timetable's row."""

from typing import Any, Literal

from duly.model.timetables.spec import EntrySpec, TimetableSpec
from duly.store.definitions import tasks
from duly.store.runs import runs
from duly.store.runs.new_runs import RunTrigger
from duly.store.timetables import entries
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros, from_micros
from duly.timing.zones import zone
from duly.transitions.definitions import catalog
from duly.transitions.runs.enqueue import enqueue, record_ended

EXCEEDED = "start_time_exceeded"


def new_row(tx: Tx, period: Row, entry: EntrySpec, due_at: Micros, project: str | None) -> dict[str, Any]:
    return {
        "timetable": period.timetable,
        "period_id": period.id,
        "last_period_id": period.id,
        "name": entry.key,
        "task": entry.task,
        "project": project,
        "spec": entry.to_data(),
        "due_at": due_at,
        "closed_day": closed_day(tx, period, entry.calendar, due_at),
        "state": "waiting",
    }


def timing_of(period: Row) -> TimetableSpec:
    return TimetableSpec.model_validate(period.timing)


def closed_day(tx: Tx, period: Row, calendar: str | None, due_at: Micros, earlier: str | None = None) -> str | None:
    """Why the day is closed, if it is. The `earlier` answer stands for a calendar that has been removed."""
    spec = catalog.current(tx).calendars.get(calendar or "")
    if spec is None:
        return earlier
    day = from_micros(due_at).astimezone(zone(period.timing.get("timezone", "UTC"))).date()
    return spec.why_closed(day)


def objection(tx: Tx, period: Row, entry: Row, task: Row | None) -> tuple[str, str] | None:
    """The reason and the message with which the entry is skipped when its time comes."""
    calendar = entry.spec.get("calendar")
    if task is None:
        return "removed", "The task was removed."
    if task.revision is None:
        return "draft", "The task was only a draft."
    if entry.spec.get("skip"):
        by = f" by {entry.changed_by}" if entry.changed_by else ""
        return "set_to_skip", f"Its entry in the timetable {entry.timetable} was set to be skipped{by}."
    if cause := closed_day(tx, period, calendar, entry.due_at, entry.closed_day):
        return "calendar", f"The calendar {calendar} was closed ({cause})."
    if task.paused_at is not None:
        return "paused", f"The task was paused by {task.paused_by}" + _because(task.pause_reason)
    return None


def _because(reason: str | None) -> str:
    return f": {reason.rstrip('.')}." if reason else "."


def start(tx: Tx, now: Micros, state: Row, entry: Row, task: Row) -> None:
    occasion = _occasion(state, entry)
    route = tasks.run_template(task)
    run_id = enqueue(tx, now, route, occasion, params=entry.spec.get("params"), extras=_extras(entry))
    entries.update(tx, entry.id, state="queued", run_id=run_id or _existing(tx, entry, occasion))


def pass_over(
    tx: Tx,
    now: Micros,
    state: Row,
    entry: Row,
    task: Row | None,
    outcome: Literal["skipped", "missed"],
    reason: str,
    message: str,
) -> int | None:
    """The id of the record, if one was written."""
    run_id = None
    if task is not None and task.revision is not None:
        occasion, params = _occasion(state, entry), entry.spec.get("params")
        run_id = record_ended(
            tx, now, tasks.run_template(task), occasion, outcome, reason, message, params=params, extras=_extras(entry)
        )
        if run_id is None:  # it ran before the timetable was stopped and started again
            entries.update(tx, entry.id, state="queued", run_id=_existing(tx, entry, occasion))
            return None
    entries.update(tx, entry.id, state=outcome, reason=reason, message=message, run_id=run_id, ended_at=now)
    return run_id


def start_by_hand(tx: Tx, now: Micros, state: Row, entry: Row, task: Row, by: str, *, unconditional: bool) -> int:
    """A run that is still queued is hurried, and not doubled."""
    extras = {**_extras(entry), "by": by, **({"unconditional": True} if unconditional else {})}
    extras["timetable"]["despite"] = state.suspended_at
    run = runs.get(tx, entry.run_id, lock=True) if entry.run_id else None
    if run is not None and run.state == "queued":
        run_id: int = run.id
        hurried = {key: extras[key] for key in ("by", "timetable", "unconditional") if key in extras}
        runs.update(tx, run_id, extras={**(run.extras or {}), **hurried}, not_before=None, pausable=False)
        tx.signal("work")
    else:
        due_at = min(entry.due_at, now)
        occasion = RunTrigger("timetable", None, due_at, due_at, entry.due_at, pausable=False)
        route = tasks.run_template(task)
        run_id = enqueue(tx, now, route, occasion, params=entry.spec.get("params"), extras=extras) or 0
    cleared = dict.fromkeys(("reason", "message", "started_at", "ended_at"))
    entries.update(tx, entry.id, state="queued", run_id=run_id, started_by=by, **cleared)
    return run_id


def _occasion(state: Row, entry: Row) -> RunTrigger:
    """The source names no period, so that stopping and starting a timetable cannot double an entry."""
    source = f"t{state.epoch:x}/{entry.timetable}/{entry.name}"
    return RunTrigger("timetable", source, entry.due_at, entry.due_at, entry.due_at)


def _existing(tx: Tx, entry: Row, occasion: RunTrigger) -> int | None:
    return entries.run_of(tx, entry.task, occasion.occurrence, occasion.source or "")


def _extras(entry: Row) -> dict[str, Any]:
    extras: dict[str, Any] = {"timetable": {"name": entry.timetable, "entry": entry.name, "period": entry.period_id}}
    if "expect" in entry.spec:
        extras["expect"] = entry.spec["expect"]
    if entry.verbatim:
        extras["verbatim"] = True
    return extras
