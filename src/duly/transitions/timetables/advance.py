"""Starting a timetable's entries as they come due, and turning its periods around.

Each change holds the timetable's row, so any number of schedulers may work at once.
"""

import logging
from collections.abc import Collection

from duly.model.runs.state import RunState
from duly.model.timetables.spec import TimetableSpec
from duly.store.definitions import tasks
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.timetables import EntryRecord, PeriodRecord, TimetableRecord
from duly.store.timetables import entries, timetables
from duly.store.transaction import Tx
from duly.timing.instants import SECOND, Micros, span
from duly.transitions.alerts import alerts
from duly.transitions.definitions import catalog
from duly.transitions.schedules.clock_changes import CORRECTION
from duly.transitions.timetables import periods
from duly.transitions.timetables.entries import EXCEEDED, skip_entry, skip_reason, start_entry, timing_of

log = logging.getLogger(__name__)

NOT_SUSPENDED = dict.fromkeys(("suspended_at", "suspended_by", "suspend_reason", "holds_steps"))
_BATCH = 200
"""About as many entries and periods are rolled through in one transaction, so that schedules need not wait."""
_RETRY_AFTER = 10 * SECOND


def advance_timetables(tx: Tx, now: Micros) -> Micros | None:
    """Start what is due, turn periods around, and return when to look next."""
    polled = timetables.poll(tx)
    upcoming = {each.name: each.next_due for each in polled}
    due = [
        name
        for name, next_due, seen_at, has_ended_runs in polled
        if has_ended_runs or (next_due is not None and (next_due <= now or seen_at > now + CORRECTION))
    ]
    for state in timetables.try_lock(tx, due) if due else ():
        try:
            with tx.savepoint():
                upcoming[state.name] = _advance(tx, now, state)
        except Exception as error:
            if state.fault != (fault := f"{type(error).__name__}: {error}"[:500]):
                log.exception("The timetable %r cannot go on", state.name)
            upcoming[state.name] = now + _RETRY_AFTER
            timetables.update(tx, state.name, fault=fault, next_due=now + _RETRY_AFTER)
    return min((due for due in upcoming.values() if due is not None), default=None)


def catch_up(tx: Tx, now: Micros, name: str) -> TimetableRecord:
    """Lock the timetable and bring it up to date, so that a change loses nothing that was already due."""
    state = timetables.lock(tx, name)
    while state.period_id is not None:
        next_due = _advance(tx, now, state)
        state = timetables.lock(tx, name)
        if next_due is None or next_due > now:
            break
    tx.signal("schedule")
    return state


def start_timetable(tx: Tx, now: Micros, state: TimetableRecord, spec: TimetableSpec, by: str) -> None:
    before = next(iter(timetables.periods_of(tx, state.name, 1)), None)
    period = periods.open_at(tx, now, state.name, spec, before, by)
    message = f"Its start time had passed when the timetable {state.name} was started."
    miss_quietly(tx, now, state, period, message)
    timetables.update(tx, state.name, period_id=period.id, first_period_id=period.id, next_due=now, seen_at=now)


def miss_quietly(
    tx: Tx, now: Micros, state: TimetableRecord, period: PeriodRecord, message: str, only: int | None = None
) -> None:
    """Mark as missed, with no alert, the entries that a person has put in the past."""
    past = [entry for entry in entries.waiting(tx, state.name, now - 1) if only in (None, entry.id)]
    for entry, task in _not_skipped(tx, now, state, period, past):
        skip_entry(tx, now, state, entry, task, RunState.MISSED, EXCEEDED, message)


def stop_timetable(tx: Tx, now: Micros, name: str, by: str) -> None:
    """Stop a timetable, even a broken one."""
    state = timetables.lock(tx, name)
    try:
        with tx.savepoint():
            state = catch_up(tx, now, name)
    except Exception:
        log.exception("The timetable %r is stopped without being brought up to date", name)
    if period := timetables.period(tx, name, state.period_id):
        periods.end_early(tx, now, period, by, "stopped", f"The timetable {name} was stopped by {by}.")
    timetables.update(tx, name, period_id=None, first_period_id=None, next_due=None, fault=None, **NOT_SUSPENDED)


def resume_timetable(tx: Tx, now: Micros, state: TimetableRecord, period: PeriodRecord) -> None:
    """End a suspension. Entries whose time came during it start, however late that is."""
    timetables.update(tx, state.name, **NOT_SUSPENDED)
    for entry, task in _not_skipped(tx, now, state, period, entries.waiting(tx, state.name, now)):
        start_entry(tx, now, state, entry, task)


def on_timetables_saved(tx: Tx, now: Micros, names: Collection[str]) -> None:
    """React to timetables that were added, changed or removed. The catalog already shows that."""
    if not names:
        return
    defined = catalog.current(tx).timetables
    for name, state in sorted(timetables.everything(tx).items()):
        if state.period_id is None:
            timetables.prune(tx, name, periods.MAX_KEPT, now - periods.LONGEST_KEPT)
        elif name in names and name not in defined:
            stop_timetable(tx, now, name, "its removal")
        elif name in names and state.fault:
            timetables.update(tx, name, next_due=now)


def _advance(tx: Tx, now: Micros, state: TimetableRecord) -> Micros | None:
    entries.copy_results(tx, state.name)
    period = timetables.period(tx, state.name, state.period_id)
    if period is None:
        return None
    if (state.seen_at or 0) > now + CORRECTION:
        return _restart_period(tx, now, state, period)
    alerted, done = dict(state.alerted or {}), 0
    while True:
        done += 1 + _start_due(tx, now, state, period, alerted)
        if now < period.ends_at or (done > _BATCH and period.id != state.period_id):
            break
        period = periods.turn_around(tx, period, _definition(tx, state.name))
    if period.id != state.period_id and now < period.ends_at:
        periods.prune(tx, now, state.name)
    next_entry = None if state.suspended_at else entries.earliest_waiting(tx, state.name)
    next_due = min(period.ends_at, next_entry or period.ends_at)
    timetables.update(
        tx, state.name, period_id=period.id, next_due=next_due, seen_at=now, alerted=alerted or None, fault=None
    )
    return next_due


def _start_due(tx: Tx, now: Micros, state: TimetableRecord, period: PeriodRecord, alerted: dict[str, Micros]) -> int:
    if state.suspended_at and now < period.ends_at:
        return 0
    due = entries.waiting(tx, state.name, None if now >= period.ends_at else now)
    for entry, task in _not_skipped(tx, now, state, period, due):
        if state.suspended_at:
            message = f"The timetable {state.name} was suspended by {state.suspended_by} until the period's end."
            skip_entry(tx, now, state, entry, task, RunState.SKIPPED, "suspended", message)
        elif now - entry.due_at <= span(timing_of(period).lateness_allowed):
            start_entry(tx, now, state, entry, task)
        else:
            message = f"No scheduler was there at its start time in the timetable {state.name}."
            run_id = skip_entry(tx, now, state, entry, task, RunState.MISSED, EXCEEDED, message)
            if run_id and alerted.get(entry.name, 0) < entry.due_at:  # once for each entry and outage
                alerted[entry.name] = now
                alerts.on_missed(tx, now, [run_id])
    return len(due)


def _not_skipped(
    tx: Tx, now: Micros, state: TimetableRecord, period: PeriodRecord, due: list[EntryRecord]
) -> list[tuple[EntryRecord, TaskRecord]]:
    """Record the entries that are skipped, and return the others with their tasks."""
    known = tasks.named(tx, {entry.task for entry in due})
    left = []
    for entry in due:
        if against := skip_reason(tx, period, entry, known.get(entry.task)):
            skip_entry(tx, now, state, entry, known.get(entry.task), RunState.SKIPPED, *against)
        else:
            left.append((entry, known[entry.task]))
    return left


def _restart_period(tx: Tx, now: Micros, state: TimetableRecord, period: PeriodRecord) -> Micros:
    log.warning("The clock has been put back. The timetable %r begins a new period.", state.name)
    periods.end_early(tx, now, period, "a clock correction", "clock", "The clock was wrong, and has been put back.")
    # A new epoch, or the records that were written under the wrong clock would stand in for the real ones.
    timetables.update(tx, state.name, epoch=state.epoch + 1, alerted=None)
    following = periods.open_at(tx, now, state.name, _definition(tx, state.name), period)
    timetables.update(tx, state.name, period_id=following.id, next_due=now, seen_at=now)
    return now


def _definition(tx: Tx, name: str) -> TimetableSpec:
    spec = catalog.current(tx).timetables.get(name)
    if spec is None:
        raise LookupError("its definition cannot be read. Fix it and apply it again")
    return spec
