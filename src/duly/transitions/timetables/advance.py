"""Starting a timetable's entries as they come due, and turning its periods around.

Each change holds the timetable's row, so any number of schedulers may work at once.
"""

import logging
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

from duly.model.runs.state import RunState
from duly.model.timetables.spec import EntrySpec, TimetableSpec
from duly.store.definitions import tasks
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.timetables import EntryRecord, PeriodRecord, TimetableRecord
from duly.store.timetables import entries, timetables
from duly.store.transaction import Tx
from duly.text import error_words
from duly.timing.instants import SECOND, Micros, span
from duly.transitions.alerts import alerts
from duly.transitions.backlog import CatchUpNeeded
from duly.transitions.definitions import catalog
from duly.transitions.schedules.clock_changes import CORRECTION
from duly.transitions.schedules.pause_history import pause_at
from duly.transitions.timetables import periods
from duly.transitions.timetables.entries import EXCEEDED, Decision, paused_message, settle, skip_reason, timing_of

log = logging.getLogger(__name__)

NOT_SUSPENDED = dict.fromkeys(("suspended_at", "suspended_by", "suspend_reason", "holds_steps"))
BATCH = 80
"""About as many entries are handled in one transaction, so that nothing else waits long."""
_PERIOD_COST = 24
"""Turning a period around takes as long as this many entries."""
_WRITTEN_AT_ONCE = 160
"""A new period with more entries gets them in several transactions."""
_WRITTEN_PER_ENTRY = 2
"""This many rows of a new period are written in the time that one entry takes."""
_PRUNED_WHEN_STOPPED = 10
_RETRY_AFTER = 10 * SECOND


class _Progress(NamedTuple):
    next_due: Micros | None
    cost: int = 0


class _Part(NamedTuple):
    timing: TimetableSpec
    entries: list[EntrySpec]
    total: int


def advance_timetables(tx: Tx, now: Micros) -> tuple[bool, Micros | None]:
    """Start a batch of what is due and turn periods around. Returns whether any moved on, and when to check next."""
    polled = timetables.poll(tx)
    upcoming = {each.name: each.next_due for each in polled}
    due = [
        name
        for name, next_due, seen_at, has_ended_runs in polled
        if has_ended_runs or (next_due is not None and (next_due <= now or seen_at > now + CORRECTION))
    ]
    budget = BATCH
    # Those that are on time go before those that catch up after an outage.
    for state in sorted(timetables.try_lock(tx, due) if due else (), key=lambda each: -(each.next_due or now)):
        if budget > 0:
            upcoming[state.name], cost = _advance_or_note_fault(tx, now, state, budget)
            budget -= cost
        else:
            upcoming[state.name] = now
    return budget < BATCH, min((due for due in upcoming.values() if due is not None), default=None)


def catch_up(tx: Tx, now: Micros, name: str) -> TimetableRecord:
    """Lock the timetable and bring it up to date, so that a change loses nothing that was already due."""
    next_due, _ = _advance(tx, now, timetables.lock(tx, name), BATCH)
    if next_due is not None and next_due <= now:
        raise CatchUpNeeded(lambda later: advance_batch(later, later.now, name))
    tx.signal("schedule")
    return timetables.lock(tx, name)


def advance_batch(tx: Tx, now: Micros, name: str) -> bool:
    """Lock the timetable and handle a batch of what is due. Returns whether more is."""
    next_due, _ = _advance_or_note_fault(tx, now, timetables.lock(tx, name), BATCH)
    tx.signal("schedule")
    return next_due is not None and next_due <= now


def start_timetable(tx: Tx, now: Micros, state: TimetableRecord, spec: TimetableSpec, by: str) -> None:
    before = next(iter(timetables.periods_of(tx, state.name, 1)), None)
    period = periods.open_at(tx, now, state.name, spec, before, by)
    begun = {"period_id": period.id, "first_period_id": period.id, "entries_written": 0, "resumed_at": None}
    timetables.update(tx, state.name, **begun, next_due=now, seen_at=now)


def miss_quietly(
    tx: Tx, now: Micros, state: TimetableRecord, period: PeriodRecord, entry: EntryRecord, message: str
) -> None:
    """Mark as missed, with no alert, a waiting entry that a person has put in the past."""
    task = tasks.get(tx, entry.task)
    against = skip_reason(tx, period, entry, task)
    outcome = (RunState.SKIPPED, *against) if against else (RunState.MISSED, EXCEEDED, message)
    settle(tx, now, state, [Decision(entry, task, *outcome)])


def stop_timetable(tx: Tx, now: Micros, name: str, by: str) -> None:
    """Stop a timetable, even a broken one."""
    state = timetables.lock(tx, name)
    try:
        with tx.savepoint():
            state = catch_up(tx, now, name)
    except Exception as error:
        if isinstance(error, CatchUpNeeded) or tx.is_transient(error):
            raise
        log.exception("The timetable %r is stopped without being brought up to date", name)
    if period := timetables.period(tx, name, state.period_id):
        periods.end_early(tx, now, period, by, "stopped", f"The timetable {name} was stopped by {by}.")
    cleared = dict.fromkeys(("period_id", "first_period_id", "entries_written", "next_due", "fault"))
    timetables.update(tx, name, **cleared, **NOT_SUSPENDED)


def resume_timetable(tx: Tx, now: Micros, name: str) -> None:
    """End a suspension. Entries whose time came during it start, however late that is."""
    timetables.update(tx, name, **NOT_SUSPENDED, resumed_at=now, next_due=now)


def finish_opening(tx: Tx, names: Collection[str]) -> None:
    """Have these locked timetables write the rest of their period's entries, before their definitions change."""

    def batch(name: str, later: Tx) -> bool:
        return advance_batch(later, later.now, name) and timetables.lock(later, name).entries_written is not None

    for name in names:
        if (state := timetables.get(tx, name)) and state.entries_written is not None:
            if not state.fault:
                raise CatchUpNeeded(partial(batch, name))
            timetables.update(tx, name, entries_written=0)  # it cannot continue until this change has fixed it


def stop_removed(tx: Tx, now: Micros, names: Collection[str]) -> None:
    """Stop the timetables that are about to be removed, while their definitions can still be read."""
    for name in names:
        if (state := timetables.get(tx, name)) and state.period_id is not None:
            stop_timetable(tx, now, name, "its removal")


def on_timetables_saved(tx: Tx, now: Micros, names: Collection[str]) -> None:
    """Try the broken ones of these timetables again, and prune those that no turnaround prunes."""
    for name, state in sorted(timetables.everything(tx).items()) if names else ():
        if state.period_id is None:
            periods.prune(tx, now, name, _PRUNED_WHEN_STOPPED)
        elif name in names and state.fault:
            timetables.update(tx, name, next_due=now)


def _advance_or_note_fault(tx: Tx, now: Micros, state: TimetableRecord, budget: int) -> _Progress:
    try:
        with tx.savepoint():
            return _advance(tx, now, state, budget)
    except Exception as error:
        if tx.is_transient(error):
            raise
        if state.fault != (fault := error_words(error)[:500]):
            log.exception("The timetable %r cannot continue", state.name)
        timetables.update(tx, state.name, fault=fault, next_due=now + _RETRY_AFTER)
        return _Progress(now + _RETRY_AFTER)


def _advance(tx: Tx, now: Micros, state: TimetableRecord, budget: int) -> _Progress:
    entries.copy_results(tx, state.name)
    period = timetables.period(tx, state.name, state.period_id)
    if period is None:
        return _Progress(None)
    if (state.seen_at or 0) > now + CORRECTION:
        state, period = _restart_period(tx, now, state, period)
    alerted, written, cost, turned = dict(state.alerted or {}), state.entries_written, 0, 0
    while cost < budget:
        if written is None:
            cost += _start_due(tx, now, state, period, alerted, budget - cost)
            if now < period.ends_at or cost >= budget:
                break
        timing, batch, total = _definition(tx, state.name, written or 0)
        if written is None:
            period, written = periods.turn_around(tx, period, timing), 0
            cost, turned = cost + _PERIOD_COST, turned + 1
        periods.write_entries(tx, period, batch)
        written = written + len(batch) if written + len(batch) < total else None
        cost += len(batch) // _WRITTEN_PER_ENTRY
    if turned:
        periods.prune(tx, now, state.name, 2 * turned)
    next_due = min(now, period.opened_at)
    if written is None:
        next_entry = None if state.suspended_at else entries.earliest_waiting(tx, state.name)
        next_due = min(period.ends_at, next_entry or period.ends_at)
    changes = {"alerted": alerted or None} if alerted != (state.alerted or {}) else {}
    position = {"period_id": period.id, "entries_written": written, "next_due": next_due}
    timetables.update(tx, state.name, **position, **changes, seen_at=now, fault=None)
    return _Progress(next_due, cost + 1)


def _start_due(
    tx: Tx, now: Micros, state: TimetableRecord, period: PeriodRecord, alerted: dict[str, Micros], limit: int
) -> int:
    """Start or record up to `limit` of the period's entries that are due, and count them."""
    if state.suspended_at and now < period.ends_at:
        return 0
    due = entries.waiting(tx, state.name, None if now >= period.ends_at else now, limit)
    if not due:
        return 0
    known, grace = tasks.named(tx, {entry.task for entry in due}), span(timing_of(period).lateness_allowed)
    decisions = [_decide(tx, now, state, period, entry, known.get(entry.task), grace) for entry in due]
    added = settle(tx, now, state, decisions)
    to_report = []
    for entry in (it.entry for it in decisions if it.state == RunState.MISSED and it.entry.id in added):
        is_new = alerted.get(entry.name, 0) < entry.due_at  # once for each entry and outage
        if is_new and not _was_past_at_start(period, entry):
            alerted[entry.name] = now
            to_report.append(added[entry.id])
    if to_report:
        alerts.on_missed(tx, now, to_report)
    return len(due)


def _decide(
    tx: Tx,
    now: Micros,
    state: TimetableRecord,
    period: PeriodRecord,
    entry: EntryRecord,
    task: TaskRecord | None,
    grace: Micros,
) -> Decision:
    if against := skip_reason(tx, period, entry, task):
        return Decision(entry, task, RunState.SKIPPED, *against)
    assert task is not None
    if _was_past_at_start(period, entry):
        message = f"Its start time had passed when the timetable {state.name} was started."
        return Decision(entry, task, RunState.MISSED, EXCEEDED, message)
    if state.suspended_at:
        message = f"The timetable {state.name} was suspended by {state.suspended_by} until the period's end."
        return Decision(entry, task, RunState.SKIPPED, "suspended", message)
    if now - entry.due_at <= grace or entry.due_at <= (state.resumed_at or 0):
        return Decision(entry, task)
    if pause := pause_at(tx, task, entry.due_at):  # it began and ended during an outage
        return Decision(entry, task, RunState.SKIPPED, "paused", paused_message(pause))
    message = f"No scheduler was there at its start time in the timetable {state.name}."
    return Decision(entry, task, RunState.MISSED, EXCEEDED, message)


def _was_past_at_start(period: PeriodRecord, entry: EntryRecord) -> bool:
    return bool(period.opened_by) and entry.due_at < period.opened_at


def _restart_period(
    tx: Tx, now: Micros, state: TimetableRecord, period: PeriodRecord
) -> tuple[TimetableRecord, PeriodRecord]:
    log.warning("The clock has been set back. The timetable %r begins a new period.", state.name)
    periods.end_early(tx, now, period, "a clock correction", "clock", "The clock was wrong, and has been set back.")
    # A new epoch, or the records that were written under the wrong clock would stand in for the real ones.
    timetables.update(tx, state.name, epoch=state.epoch + 1, entries_written=0, alerted=None, resumed_at=None)
    timing = _definition(tx, state.name).timing
    return timetables.lock(tx, state.name), periods.open_at(tx, now, state.name, timing, period)


def _definition(tx: Tx, name: str, first_entry: int = 0) -> _Part:
    """Return a locked timetable's definition, and a batch of its entries."""
    tx.memo.pop("catalog", None)  # it may be from before the lock
    try:
        stored = catalog.current(tx).stored_timetables[name]
        return _Part(stored.timing, stored.entries(first_entry, _WRITTEN_AT_ONCE), stored.size)
    except (KeyError, ValueError):
        raise LookupError("its definition cannot be read. Fix it and apply it again") from None
