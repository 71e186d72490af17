"""Starting a timetable's entries as they come due, and turning its periods around.

Each change holds the timetable's row, so any number of schedulers may work at once.
"""

import logging
from collections.abc import Collection

from duly.model.timetables.spec import TimetableSpec
from duly.store.definitions import tasks
from duly.store.timetables import entries, timetables
from duly.store.transaction import Row, Tx
from duly.timing.instants import SECOND, Micros, span
from duly.transitions.alerts import alerts
from duly.transitions.definitions import catalog
from duly.transitions.schedules.clock_changes import CORRECTION
from duly.transitions.timetables import periods
from duly.transitions.timetables.entries import EXCEEDED, objection, pass_over, start, timing_of

log = logging.getLogger(__name__)

NOT_SUSPENDED = dict.fromkeys(("suspended_at", "suspended_by", "suspend_reason", "holds_steps"))
_BATCH = 200
"""About as many entries and periods are rolled through in one transaction, so that schedules need not wait."""
_AFTER_A_FAULT = 10 * SECOND


def advance_timetables(tx: Tx, now: Micros) -> Micros | None:
    """Start what is due, turn periods around, and tell when to look next."""
    outlook = timetables.outlook(tx)
    upcoming = {name: next_due for name, next_due, _, _ in outlook}
    needy = [
        name
        for name, next_due, seen_at, has_news in outlook
        if has_news or (next_due is not None and (next_due <= now or seen_at > now + CORRECTION))
    ]
    for state in timetables.take(tx, needy) if needy else ():
        try:
            with timetables.all_or_nothing(tx):
                upcoming[state.name] = _work_off(tx, now, state)
        except Exception as error:
            if state.fault != (fault := f"{type(error).__name__}: {error}"[:500]):
                log.exception("The timetable %r cannot go on", state.name)
            upcoming[state.name] = now + _AFTER_A_FAULT
            timetables.update(tx, state.name, fault=fault, next_due=now + _AFTER_A_FAULT)
    return min((due for due in upcoming.values() if due is not None), default=None)


def catch_up(tx: Tx, now: Micros, name: str) -> Row:
    """Lock the timetable and bring it up to date, so that a change swallows nothing that was already due."""
    state = timetables.lock(tx, name)
    while state.period_id is not None:
        next_due = _work_off(tx, now, state)
        state = timetables.lock(tx, name)
        if next_due is None or next_due > now:
            break
    tx.signal("schedule")
    return state


def start_timetable(tx: Tx, now: Micros, state: Row, spec: TimetableSpec, by: str) -> None:
    before = next(iter(timetables.periods_of(tx, state.name, 1)), None)
    period = periods.open_at(tx, now, state.name, spec, before, by)
    message = f"Its start time had passed when the timetable {state.name} was started."
    miss_quietly(tx, now, state, period, message)
    timetables.update(tx, state.name, period_id=period.id, first_period_id=period.id, next_due=now, seen_at=now)


def miss_quietly(tx: Tx, now: Micros, state: Row, period: Row, message: str, only: int | None = None) -> None:
    """For entries that a person has put in the past, which is no news to them."""
    past = [entry for entry in entries.waiting(tx, state.name, now - 1) if only in (None, entry.id)]
    for entry, task in _unopposed(tx, now, state, period, past):
        pass_over(tx, now, state, entry, task, "missed", EXCEEDED, message)


def stop_timetable(tx: Tx, now: Micros, name: str, by: str) -> None:
    """It works on a broken timetable too."""
    state = timetables.lock(tx, name)
    try:
        with timetables.all_or_nothing(tx):
            state = catch_up(tx, now, name)
    except Exception:
        log.exception("The timetable %r is stopped without being brought up to date", name)
    if period := timetables.period(tx, name, state.period_id or 0):
        periods.end_early(tx, now, period, by, "stopped", f"The timetable {name} was stopped by {by}.")
    timetables.update(tx, name, period_id=None, first_period_id=None, next_due=None, fault=None, **NOT_SUSPENDED)


def resume_timetable(tx: Tx, now: Micros, state: Row, period: Row) -> None:
    """Entries whose time came during the suspension start, however late that is."""
    timetables.update(tx, state.name, **NOT_SUSPENDED)
    for entry, task in _unopposed(tx, now, state, period, list(entries.waiting(tx, state.name, now))):
        start(tx, now, state, entry, task)


def on_timetables_saved(tx: Tx, now: Micros, names: Collection[str]) -> None:
    """These timetables were added, changed or removed. The catalog already shows it."""
    if not names:
        return
    defined = catalog.current(tx).timetables
    for name, state in sorted(timetables.everything(tx).items()):
        if state.period_id is None:
            timetables.prune(tx, name, periods.MOST_KEPT, now - periods.LONGEST_KEPT)
        elif name in names and name not in defined:
            stop_timetable(tx, now, name, "its removal")
        elif name in names and state.fault:
            timetables.update(tx, name, next_due=now)


def _work_off(tx: Tx, now: Micros, state: Row) -> Micros | None:
    entries.copy_endings(tx, state.name)
    period = timetables.period(tx, state.name, state.period_id or 0)
    if period is None:
        return None
    if state.seen_at > now + CORRECTION:
        return _plan_anew(tx, now, state, period)
    alerted, done = dict(state.alerted or {}), 0
    while True:
        done += 1 + _start_due(tx, now, state, period, alerted)
        if now < period.ends_at or (done > _BATCH and period.id != state.period_id):
            break
        period = periods.turn_around(tx, period, _definition(tx, state.name))
    if period.id != state.period_id and now < period.ends_at:
        periods.tidy(tx, now, state.name)
    next_entry = None if state.suspended_at else entries.earliest_waiting(tx, state.name)
    next_due: Micros = min(period.ends_at, next_entry or period.ends_at)
    timetables.update(
        tx, state.name, period_id=period.id, next_due=next_due, seen_at=now, alerted=alerted or None, fault=None
    )
    return next_due


def _start_due(tx: Tx, now: Micros, state: Row, period: Row, alerted: dict[str, Micros]) -> int:
    if state.suspended_at and now < period.ends_at:
        return 0
    due = list(entries.waiting(tx, state.name, None if now >= period.ends_at else now))
    for entry, task in _unopposed(tx, now, state, period, due):
        if state.suspended_at:
            message = f"The timetable {state.name} was suspended by {state.suspended_by} until the period's end."
            pass_over(tx, now, state, entry, task, "skipped", "suspended", message)
        elif now - entry.due_at <= span(timing_of(period).lateness_allowed):
            start(tx, now, state, entry, task)
        else:
            message = f"No scheduler was there at its start time in the timetable {state.name}."
            run_id = pass_over(tx, now, state, entry, task, "missed", EXCEEDED, message)
            if run_id and alerted.get(entry.name, 0) < entry.due_at:  # once for each entry and outage
                alerted[entry.name] = now
                alerts.on_unrun(tx, now, run_id)
    return len(due)


def _unopposed(tx: Tx, now: Micros, state: Row, period: Row, due: list[Row]) -> list[tuple[Row, Row]]:
    """Records the entries that are skipped, and gives the others with their tasks."""
    known = tasks.named(tx, {entry.task for entry in due})
    left = []
    for entry in due:
        if against := objection(tx, period, entry, known.get(entry.task)):
            pass_over(tx, now, state, entry, known.get(entry.task), "skipped", *against)
        else:
            left.append((entry, known[entry.task]))
    return left


def _plan_anew(tx: Tx, now: Micros, state: Row, period: Row) -> Micros:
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
        raise LookupError("its definition cannot be read. Mend it and apply it again")
    return spec
