"""When timetables will start a task, for the views that go by task."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, time, timedelta
from typing import NamedTuple

from duly.model.schedules.calendar import CalendarSpec
from duly.model.timetables.periods import parse_start_time
from duly.model.timetables.spec import EntrySpec, TimetableSpec
from duly.store.timetables import entries, timetables
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros, from_micros, to_micros
from duly.timing.text import listed
from duly.timing.zones import at_local
from duly.transitions.definitions import catalog
from duly.transitions.timetables.entries import closed_day
from duly.transitions.timetables.periods import bounds_of

_MOST_BARREN = 800
"""After so many closed days or periods in a row, an entry counts as never starting."""
_LAST_YEAR = 9000
_MOST_NAMED = 3


class _Place(NamedTuple):
    """A task's part in one timetable."""

    timetable: str
    spec: TimetableSpec
    entries: list[EntrySpec]
    waiting: list[Row]
    period: Row | None
    is_suspended: bool


class Timetabled:
    def __init__(self, tx: Tx) -> None:
        self._tx = tx
        self._places: dict[str, dict[str, _Place]] = defaultdict(dict)
        states = timetables.everything(tx)
        for name, spec in sorted(catalog.current(tx).timetables.items()):
            state = states.get(name)
            period = timetables.period(tx, name, state.period_id or 0) if state else None
            is_suspended = bool(state and state.suspended_at)
            waiting = entries.waiting(tx, name) if period else ()
            for task in {entry.task for entry in spec.entries} | {row.task for row in waiting}:
                self._places[task][name] = _Place(name, spec, [], [], period, is_suspended)
            for entry in spec.entries:
                self._places[entry.task][name].entries.append(entry)
            for row in waiting:
                self._places[row.task][name].waiting.append(row)

    def __contains__(self, task: str) -> bool:
        return task in self._places

    def active(self) -> set[str]:
        """The tasks of the timetables that have been started."""
        return {task for task, places in self._places.items() if any(each.period for each in places.values())}

    def words(self, task: str, *, named: bool) -> str:
        return "; ".join(_words(place, named) for place in self._places[task].values())

    def timezone(self, task: str) -> str:
        return next(iter(self._places[task].values())).spec.timezone or "UTC"

    def starts(self, task: str, after: Micros = 0) -> Iterator[Micros]:
        """In order, without those that will be skipped."""
        calendars = catalog.current(self._tx).calendars
        streams: list[Iterator[Micros]] = []
        for place in self._places[task].values():
            if place.period is None or place.is_suspended:
                continue
            streams.append(self._waiting(place.period, place.waiting, after))
            since, known_day = max(place.period.ends_at, after + 1), place.spec.first_day or bounds_of(place.period).day
            streams += [
                _later(place.spec, entry, calendars.get(entry.calendar or ""), since, known_day)
                for entry in place.entries
                if not entry.skip
            ]
        return heapq.merge(*streams)

    def first_starts(self) -> dict[str, Micros]:
        return {task: at for task in self._places if (at := next(self.starts(task), None))}

    def _waiting(self, period: Row, rows: list[Row], after: Micros) -> Iterator[Micros]:
        for row in rows:
            is_closed = closed_day(self._tx, period, row.spec.get("calendar"), row.due_at, row.closed_day)
            if row.due_at > after and not (is_closed or row.spec.get("skip")):
                yield row.due_at


def _words(place: _Place, named: bool) -> str:
    times = list(dict.fromkeys([entry.at for entry in place.entries] or [row.spec["at"] for row in place.waiting]))
    when = f"At {listed(times)}" if len(times) <= _MOST_NAMED else f"{len(times):,} times"
    where = f"the timetable {place.timetable}" if named else "a timetable"
    return f"{when} in {where}" + (" (suspended)" if place.is_suspended else "" if place.period else " (stopped)")


def _later(
    spec: TimetableSpec, entry: EntrySpec, calendar: CalendarSpec | None, since: Micros, known_day: date
) -> Iterator[Micros]:
    """The entry's times in periods that have not begun."""
    at, grid = parse_start_time(entry.at), spec.grid
    if at.offset is None and not grid.length.days:  # it comes once a day, however short the periods are
        grid = grid._replace(length=timedelta(days=1))
    barren = 0
    while barren < _MOST_BARREN and from_micros(since).year < _LAST_YEAR:
        bounds = grid.around(since, known_day)
        due, following = grid.place(at, bounds), bounds.end
        barren += 1
        if due is not None and due >= since:
            day = from_micros(due).astimezone(grid.zone).date()
            if calendar and calendar.why_closed(day):
                following = max(following, to_micros(at_local(day + timedelta(days=1), time(), grid.zone)))
            else:
                barren = 0
                yield due
        since = following
