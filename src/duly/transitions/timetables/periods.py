"""Opening and closing the periods of a timetable whose row is locked."""

from collections.abc import Iterator, Sequence
from datetime import date

from duly.model.runs.options import TimetableOrigin
from duly.model.timetables.periods import Bounds, parse_start_time
from duly.model.timetables.spec import EntrySpec, TimetableSpec
from duly.store.definitions import tasks
from duly.store.tables.timetables import EntryRecord, PeriodRecord, TimetableRecord
from duly.store.timetables import entries, timetables
from duly.store.transaction import Tx
from duly.timing.instants import DAY, Micros
from duly.transitions.definitions import catalog
from duly.transitions.timetables.entries import new_row, timing_of

MAX_KEPT = 1000
LONGEST_KEPT = 400 * DAY


def bounds_of(period: PeriodRecord) -> Bounds:
    return Bounds(date.fromisoformat(period.day), period.begins_at, period.ends_at)


def open_at(
    tx: Tx, at: Micros, name: str, spec: TimetableSpec, before: PeriodRecord | None, by: str | None = None
) -> PeriodRecord:
    """Open the period around `at`, as yet without entries. `by` started the timetable, and is None at a turnaround."""
    bounds = spec.grid.around(at, spec.first_day or (bounds_of(before).day if before else None))
    return timetables.add_period(
        tx,
        timetable=name,
        timing=spec.model_copy(update={"entries": (), "description": None}).to_data(),
        day=bounds.day.isoformat(),
        begins_at=bounds.begin,
        ends_at=bounds.end,
        opened_at=at,
        opened_by=by,
    )


def write_entries(tx: Tx, period: PeriodRecord, listed: Sequence[EntrySpec]) -> None:
    """Add those of these entries to a new period that it does not have yet."""
    if placed := list(_placed(tx, period, listed)):
        projects = tasks.projects_of(tx, {entry.task for entry, _ in placed})
        rows = [new_row(tx, period, entry, due_at, projects.get(entry.task)) for entry, due_at in placed]
        entries.add(tx, period.timetable, period.id, rows)


def unwritten(tx: Tx, state: TimetableRecord | None, period: PeriodRecord) -> list[EntryRecord]:
    """Return the entries that a new period is yet to be given, as they will be stored. They have no id."""
    if state is None or state.period_id != period.id or state.entries_written is None:
        return []
    if (spec := catalog.current(tx).timetables.get(period.timetable)) is None:
        return []
    shared = dict.fromkeys(EntryRecord._fields) | {"id": 0, "timetable": period.timetable, "state": "waiting"}
    blank = EntryRecord._make(shared.values())._replace(period_id=period.id, last_period_id=period.id)
    placed = list(_placed(tx, period, spec.entries[state.entries_written :]))
    projects = tasks.projects_of(tx, {entry.task for entry, _ in placed})
    return [
        blank._replace(name=it.key, task=it.task, project=projects.get(it.task), spec=it.to_data(), due_at=due_at)
        for it, due_at in placed
    ]


def waiting(tx: Tx, state: TimetableRecord | None, period: PeriodRecord) -> list[EntryRecord]:
    """Return all waiting entries of the current period, in the order of their times."""
    return sorted([*entries.waiting(tx, period.timetable), *unwritten(tx, state, period)], key=lambda it: it.due_at)


def _placed(tx: Tx, period: PeriodRecord, listed: Sequence[EntrySpec]) -> Iterator[tuple[EntrySpec, Micros]]:
    """Yield the entries that the period holds and has no row for, each with its time."""
    grid, bounds = timing_of(period).grid, bounds_of(period)
    written = entries.names_among(tx, period.timetable, period.id, [entry.key for entry in listed])
    for entry in listed:
        due_at = None if entry.key in written else grid.place(parse_start_time(entry.at), bounds)
        # After an edit of the turnaround, the start of this period was still the old one's time.
        if due_at is not None and (period.opened_by or due_at >= period.opened_at):
            yield entry, due_at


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
