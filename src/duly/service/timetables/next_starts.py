"""When timetables will start a task, for the views that list tasks."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, time, timedelta
from itertools import takewhile
from typing import NamedTuple

from duly.model.schedules.calendar import CalendarSpec
from duly.model.timetables.periods import parse_start_time
from duly.model.timetables.spec import EntrySpec, TimetableSpec
from duly.store.definitions import tasks
from duly.store.tables.timetables import EntryRecord, PeriodRecord
from duly.store.timetables import timetables
from duly.store.transaction import Tx
from duly.timing.instants import Micros, from_micros, to_micros
from duly.timing.rules import MAX_INSTANT
from duly.timing.text import listed
from duly.timing.zones import at_local
from duly.transitions.definitions import catalog
from duly.transitions.timetables import periods
from duly.transitions.timetables.entries import closed_day
from duly.transitions.timetables.periods import bounds_of

_MAX_EMPTY = 800
"""After this many closed days or periods in a row, an entry counts as never starting."""
_LAST_YEAR = 9000
_MAX_NAMED = 3


class _Membership(NamedTuple):
    """A task's part in one timetable."""

    timetable: str
    spec: TimetableSpec
    entries: list[EntrySpec]
    waiting: list[EntryRecord]
    period: PeriodRecord | None
    is_suspended: bool


class TimetableStarts:
    """The times at which timetables will start each task."""

    def __init__(self, tx: Tx) -> None:
        self._tx = tx
        self._memberships: dict[str, dict[str, _Membership]] = defaultdict(dict)
        states = timetables.everything(tx)
        for name, spec in sorted(catalog.current(tx).timetables.items()):
            state = states.get(name)
            period = timetables.period(tx, name, state.period_id or 0) if state else None
            is_suspended = bool(state and state.suspended_at)
            waiting = periods.waiting(tx, state, period) if period else ()
            for task in {entry.task for entry in spec.entries} | {row.task for row in waiting}:
                self._memberships[task][name] = _Membership(name, spec, [], [], period, is_suspended)
            for entry in spec.entries:
                self._memberships[entry.task][name].entries.append(entry)
            for row in waiting:
                self._memberships[row.task][name].waiting.append(row)

    def __contains__(self, task: str) -> bool:
        return task in self._memberships

    def active(self) -> set[str]:
        """Return the tasks of the timetables that have been started."""
        return {task for task, found in self._memberships.items() if any(each.period for each in found.values())}

    def words(self, task: str, *, named: bool) -> str:
        return "; ".join(_words(member, named) for member in self._memberships[task].values())

    def timezone(self, task: str) -> str:
        return next(iter(self._memberships[task].values())).spec.timezone or "UTC"

    def starts(self, task: str, after: Micros = 0) -> Iterator[Micros]:
        """Yield the task's start times in order, without those that will be skipped."""
        streams: list[Iterator[Micros]] = []
        for member in self._memberships[task].values():
            if member.period is None or member.is_suspended:
                continue
            streams.append(self._waiting(member.period, member.waiting, after))
            streams += [_in_later_periods(self._tx, member.spec, member.period, it, after) for it in member.entries]
        pauses = catalog.current(self._tx).timed_pauses.get(task, ())
        last = min((pause.begins_at for pause in pauses if pause.ends_at is None), default=MAX_INSTANT)
        starts = takewhile(lambda at: at < last, heapq.merge(*streams))
        return (at for at in starts if not any(pause.covers(at) for pause in pauses))

    def first_starts(self) -> dict[str, Micros]:
        return {task: at for task in self._memberships if (at := next(self.starts(task), None))}

    def _waiting(self, period: PeriodRecord, rows: list[EntryRecord], after: Micros) -> Iterator[Micros]:
        for row in rows:
            is_closed = closed_day(self._tx, period, row.spec.get("calendar"), row.due_at, row.closed_day)
            if row.due_at > after and not (is_closed or row.spec.get("skip")):
                yield row.due_at


def first_in_later_periods(tx: Tx, spec: TimetableSpec, period: PeriodRecord) -> Micros | None:
    """Return a timetable's first start after this period, leaving out the tasks that are paused with no end."""
    rows = tasks.named(tx, {entry.task for entry in spec.entries}).values()
    live = {row.name for row in rows if row.paused_at is None or row.paused_until is not None}
    firsts = (next(_in_later_periods(tx, spec, period, it, tx.now), None) for it in spec.entries if it.task in live)
    return min(filter(None, firsts), default=None)


def _in_later_periods(
    tx: Tx, spec: TimetableSpec, period: PeriodRecord, entry: EntrySpec, after: Micros
) -> Iterator[Micros]:
    if entry.skip:
        return iter(())
    calendar = catalog.current(tx).calendars.get(entry.calendar or "")
    return _later(spec, entry, calendar, max(period.ends_at, after + 1), spec.first_day or bounds_of(period).day)


def _words(member: _Membership, named: bool) -> str:
    times = list(dict.fromkeys([entry.at for entry in member.entries] or [row.spec["at"] for row in member.waiting]))
    when = f"At {listed(times)}" if len(times) <= _MAX_NAMED else f"{len(times):,} times"
    where = f"the timetable {member.timetable}" if named else "a timetable"
    return f"{when} in {where}" + (" (suspended)" if member.is_suspended else "" if member.period else " (stopped)")


def _later(
    spec: TimetableSpec, entry: EntrySpec, calendar: CalendarSpec | None, since: Micros, known_day: date
) -> Iterator[Micros]:
    """Yield the entry's times in periods that have not begun."""
    at, grid = parse_start_time(entry.at), spec.grid
    if at.offset is None and not grid.length.days:  # it comes once a day, however short the periods are
        grid = grid._replace(length=timedelta(days=1))
    empty = 0
    while empty < _MAX_EMPTY and from_micros(since).year < _LAST_YEAR:
        bounds = grid.around(since, known_day)
        due, following = grid.place(at, bounds), bounds.end
        empty += 1
        if due is not None and due >= since:
            day = from_micros(due).astimezone(grid.zone).date()
            if calendar and calendar.why_closed(day):
                following = max(following, to_micros(at_local(day + timedelta(days=1), time(), grid.zone)))
            else:
                empty = 0
                yield due
        since = following
