"""Opening and closing the periods of a timetable whose row is locked."""

from datetime import date

from duly.model.runs.options import TimetableOrigin
from duly.model.timetables.periods import Bounds, parse_start_time
from duly.model.timetables.spec import TimetableSpec
from duly.store.definitions import tasks
from duly.store.tables.timetables import PeriodRecord
from duly.store.timetables import entries, timetables
from duly.store.transaction import Tx
from duly.timing.instants import DAY, Micros
from duly.transitions.timetables.entries import new_row

MAX_KEPT = 1000
LONGEST_KEPT = 400 * DAY


def bounds_of(period: PeriodRecord) -> Bounds:
    return Bounds(date.fromisoformat(period.day), period.begins_at, period.ends_at)


def open_at(
    tx: Tx, at: Micros, name: str, spec: TimetableSpec, before: PeriodRecord | None, by: str | None = None
) -> PeriodRecord:
    """Open the period around `at`, with its entries. `by` started the timetable, and is None at a turnaround."""
    grid = spec.grid
    bounds = grid.around(at, spec.first_day or (bounds_of(before).day if before else None))
    period = timetables.add_period(
        tx,
        timetable=name,
        timing=spec.model_copy(update={"entries": (), "description": None}).to_data(),
        day=bounds.day.isoformat(),
        begins_at=bounds.begin,
        ends_at=bounds.end,
        opened_at=at,
        opened_by=by,
    )
    projects = tasks.projects_of(tx, {entry.task for entry in spec.entries})
    rows = []
    for entry in spec.entries:
        due_at = grid.place(parse_start_time(entry.at), bounds)
        # After an edit of the turnaround, the start of this period was still the old one's time.
        if due_at is not None and (by or due_at >= at):
            rows.append(new_row(tx, period, entry, due_at, projects.get(entry.task)))
    entries.add(tx, name, period.id, rows)
    return period


def turn_around(tx: Tx, period: PeriodRecord, spec: TimetableSpec) -> PeriodRecord:
    timetables.close_period(tx, period.id, period.ends_at)
    following = open_at(tx, period.ends_at, period.timetable, spec, period)
    entries.copy_results(tx, period.timetable)
    entries.carry_over(tx, period.timetable, period.id, following.id, period.ends_at)
    return following


def end_early(tx: Tx, now: Micros, period: PeriodRecord, by: str, reason: str, message: str) -> None:
    entries.cancel_waiting(tx, now, period.timetable, reason, message)
    timetables.close_period(tx, period.id, now, by)


def prune(tx: Tx, now: Micros, name: str, limit: int) -> None:
    timetables.prune(tx, name, MAX_KEPT, now - LONGEST_KEPT, limit)


def holds_steps(tx: Tx, origin: TimetableOrigin | None) -> bool:
    """Return whether the timetable that started a run keeps its later steps waiting."""
    state = timetables.get(tx, origin.name) if origin else None
    if origin is None or state is None or not state.holds_steps:
        return False
    # A run from before a stop is on its own, and one that was started by hand during this suspension is meant to go.
    return origin.period >= (state.first_period_id or 0) and origin.ignores_suspension != state.suspended_at
