"""Business days, public holidays, and moving occurrences from closed days to business days."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from duly.errors import BadValue
from duly.timing.days import LAST_DAY, day_number, to_date, weekday_of
from duly.timing.dst import Segment, day_start, local_day, segment_at, segments
from duly.timing.instants import DAY, Micros
from duly.timing.names import WEEKDAY_NAMES
from duly.timing.rules import MAX_INSTANT, MIN_INSTANT, Bounded, Within
from duly.timing.text import did_you_mean, shown, tidy

MAX_MOVE = 366


class OpenDays:
    """Decides which days are business days. An `opened` date overrides weekdays, holidays and `closed`."""

    def __init__(
        self, weekdays: Iterable[int], regions: Iterable[str], closed: Iterable[date], opened: Iterable[date]
    ) -> None:
        self._weekdays = frozenset(weekdays)
        self._regions = tuple(regions)
        self._closed = frozenset(map(day_number, closed))
        self._opened = frozenset(map(day_number, opened))
        self.opened = sorted(self._opened)

    def holiday(self, day: int) -> str | None:
        """Return the name of the day's holiday, or `closed date`. None if only its weekday could close it."""
        if day in self._opened:
            return None
        for region in self._regions:
            if name := _holidays(region, to_date(day).year).get(day):
                return name
        return "closed date" if day in self._closed else None

    def why_closed(self, day: int) -> str | None:
        return None if self.is_open(day) else self.holiday(day) or WEEKDAY_NAMES[weekday_of(day)]

    def is_open(self, day: int) -> bool:
        # The weekday comes first, so that a long search need not compute the holidays of each year.
        return (weekday_of(day) in self._weekdays or day in self._opened) and self.holiday(day) is None

    def first(self, day: int) -> int | None:
        """Return the first business day on or after this one."""
        if not self._weekdays:
            index = bisect_left(self.opened, day)
            return self.opened[index] if index < len(self.opened) else None
        while not self.is_open(day):
            day += 1
        return day if day <= LAST_DAY else None


def holiday_region(value: object) -> str:
    """Parse a country or region into the code that the holidays package uses, such as `DE` or `DE-BY`."""
    if value is False:
        raise BadValue('false is not a country. For Norway, write "NO" in quotes.')
    return _region(tidy(value, "a holiday region"))


def countries() -> dict[str, str]:
    """Return the names of the countries whose holidays are known, by their codes."""
    from holidays.registry import COUNTRIES

    return {entry[1]: name.replace("_", " ").title() for name, entry in sorted(COUNTRIES.items())}


def regions_of(country: str) -> dict[str, str]:
    """Return the names of a country's regions, by codes such as `DE-BY`."""
    import holidays

    code = holiday_region(country).partition("-")[0]
    known = holidays.country_holidays(code)
    names = {part: max(aliases, key=len, default=part) for part, aliases in known.get_subdivision_aliases().items()}
    return {f"{code}-{part}": names.get(part, part) for part in known.subdivisions}


@lru_cache(maxsize=256)
def _region(text: str) -> str:
    import holidays
    from holidays.registry import COUNTRIES

    country, _, part = (piece.strip() for piece in text.upper().replace("_", "-").replace("/", "-").partition("-"))
    codes = {alias.upper(): entry[1] for entry in COUNTRIES.values() for alias in entry}
    code = codes.get(country.replace(" ", ""))
    if code is None:
        raise BadValue(
            f"no public holidays are known for {shown(text)}.{did_you_mean(country, codes)} "
            "Write an ISO country code and, if need be, a region, such as US or DE-BY."
        )
    if not part:
        return code
    known = holidays.country_holidays(code)
    parts = {name.upper(): name for name in known.subdivisions}
    parts |= {alias.upper(): name for alias, name in known.subdivisions_aliases.items()}
    if part not in parts:
        advice = f"Its regions are {', '.join(known.subdivisions)}." if parts else f"Write {code} alone."
        raise BadValue(f"{code} has no region {shown(part)}. {advice}")
    return f"{code}-{parts[part]}"


@lru_cache(maxsize=1024)
def _holidays(region: str, year: int) -> dict[int, str]:
    import holidays

    country, _, part = region.partition("-")
    found = holidays.country_holidays(country, subdiv=part or None, years=year, language="en_US")
    return {day_number(day): name for day, name in found.items()}


class _Move(NamedTuple):
    """Shifts the occurrences in [begin, end). Those that would fall in a DST gap go to the gap's end."""

    begin: Micros
    end: Micros
    shift: int
    in_gap: bool = False


@dataclass(frozen=True, slots=True)
class Moved:
    """A recurrence whose occurrences on closed days move to the same time on the next or previous business day."""

    rule: Bounded
    open_days: OpenDays
    zone: ZoneInfo
    forward: bool
    unmoved: Within | None = None
    """The occurrences that stay on their closed day, to be recorded as skipped."""

    def limited_to(self, start: Micros, end: Micros) -> "Moved":
        """Keep on their closed days the occurrences that a move would take outside [start, end)."""
        edge = end - 1 if self.forward else start
        if not MIN_INSTANT < edge < MAX_INSTANT - 1:
            return self
        day = local_day(edge, self.zone)
        if self._is_open(day):
            ranges = [self._past_edge(move, edge) for move in self._moves(day)]
        else:
            days = self._source_days(day)
            ranges = [range(day_start(days.start, self.zone), day_start(days.stop, self.zone))]
        ranges = [range(max(each.start, start), min(each.stop, end)) for each in ranges]
        return replace(self, unmoved=Within(self.rule, sorted(filter(None, ranges), key=lambda each: each.start)))

    def _past_edge(self, move: _Move, edge: Micros) -> range:
        """Return the part of a move that lands after the last instant, or before the first."""
        if move.in_gap:
            landing = move.end + move.shift
            return range(move.begin, move.end) if (landing > edge if self.forward else landing < edge) else range(0)
        if self.forward:
            return range(max(move.begin, edge + 1 - move.shift), move.end)
        return range(move.begin, min(move.end, edge - move.shift))

    def first(self, since: Micros) -> Micros | None:
        found = self.first_with_origin(since)
        return found[0] if found else None

    def first_with_origin(self, since: Micros) -> tuple[Micros, Micros] | None:
        """Return the first instant at or after `since`, and the nearest occurrence that moves to it."""
        moved, unmoved = self._first_on_open_day(since), self.unmoved.first(since) if self.unmoved else None
        return (unmoved, unmoved) if unmoved is not None and (moved is None or unmoved < moved[0]) else moved

    def _first_on_open_day(self, since: Micros) -> tuple[Micros, Micros] | None:
        for day in self._target_days(since):
            if found := [pair for move in self._moves(day) if (pair := self._first_moved(move, since))]:
                return min(found, key=lambda pair: (pair[0], abs(pair[0] - pair[1])))
        return None

    def count(self, begin: Micros, end: Micros) -> int:
        total = self.unmoved.count(begin, end) if self.unmoved else 0
        for day in self._target_days(begin):
            since, until = max(begin, day_start(day, self.zone)), min(end, day_start(day + 1, self.zone))
            if since >= end:
                break
            if len(self._source_days(day)) == 1:
                total += self.rule.count(since, until)
            else:
                total += self._count_merged(self._moves(day), since, until)
        return total

    def _count_merged(self, moves: list[_Move], begin: Micros, end: Micros) -> int:
        # Between these cuts each move repeats the same times of day or the same step. Two moves then
        # either share every instant or none, and their first instants show which.
        cuts = {begin, end}
        for move in moves:
            edges = (move.begin, move.end, self.rule.begin, self.rule.end)
            cuts.update(cut for edge in edges for extra in (0, 1) if begin < (cut := edge + move.shift + extra) < end)
        total = 0
        for since, until in pairwise(sorted(cuts)):
            by_first = {at[0]: move for move in moves if (at := self._first_moved(move, since)) and at[0] < until}
            for move in by_first.values():
                total += 1 if move.in_gap else self.rule.count(since - move.shift, until - move.shift)
        return total

    def _first_moved(self, move: _Move, since: Micros) -> tuple[Micros, Micros] | None:
        origin = self.rule.first(move.begin if move.in_gap else max(move.begin, since - move.shift))
        if origin is None or origin >= move.end:
            return None
        at = (move.end if move.in_gap else origin) + move.shift
        return (at, origin) if at >= since else None

    def _target_days(self, since: Micros) -> Iterator[int]:
        """Yield business days in order, skipping long ranges to which nothing can move."""
        day = self.open_days.first(local_day(since, self.zone))
        while day is not None:
            if not self._is_open(day):
                day = self.open_days.first(day + 1)
                continue
            yield day
            origin = self.rule.first(day_start(self._source_days(day).stop, self.zone))
            if origin is None:
                return
            earliest = local_day(origin, self.zone)
            while not self.forward and earliest > day + 1 and not self._is_open(earliest):
                earliest -= 1
            day = self.open_days.first(earliest)

    def _is_open(self, day: int) -> bool:
        # A zone that crosses the date line leaves out a whole day, and nothing can land there.
        return self.open_days.is_open(day) and day_start(day, self.zone) < day_start(day + 1, self.zone)

    def _source_days(self, day: int) -> range:
        """Return a business day and the closed days whose occurrences move to it."""
        step = -1 if self.forward else 1
        furthest = day
        while abs(furthest - day) < MAX_MOVE and not self._is_open(furthest + step):
            furthest += step
        return range(min(day, furthest), max(day, furthest) + 1)

    def _moves(self, day: int) -> list[_Move]:
        """List the time ranges whose occurrences end up on this business day, its own included."""
        targets = self._segments(day)
        moves = [_Move(target.begin, target.end, 0) for target in targets]
        midnight = day_start(day + 1, self.zone)
        if (tomorrow := segment_at(midnight, self.zone)).begin == midnight and tomorrow.skipped:
            # A gap may swallow the end of the day. What lands in it stays on this open day, at its last instant.
            targets.append(tomorrow._replace(end=midnight))
        for closed_day in self._source_days(day):
            for source in self._segments(closed_day) if closed_day != day else ():
                for target in targets:
                    if not target.repeated:
                        shift = (day - closed_day) * DAY + source.offset - target.offset
                        landing = target.begin - shift
                        moves.append(_Move(max(source.begin, landing), min(source.end, target.end - shift), shift))
                        gap = _Move(max(source.begin, landing - target.skipped), min(source.end, landing), 0, True)
                        moves.append(gap._replace(shift=min(target.begin, midnight - 1) - gap.end))
        return [move for move in moves if move.begin < move.end]

    def _segments(self, day: int) -> list[Segment]:
        return list(segments(day_start(day, self.zone), day_start(day + 1, self.zone), self.zone))
