"""The days on which a business is open.

Occurrences on closed days, moved to the same time of day on the next or the previous open day.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from duly.errors import BadValue
from duly.timing.days import LAST_DAY, day_number, to_date, weekday_of
from duly.timing.dst import Stretch, day_start, local_day, stretch_at, stretches
from duly.timing.instants import DAY, Micros
from duly.timing.names import WEEKDAY_NAMES
from duly.timing.rules import Bounded
from duly.timing.text import did_you_mean, shown, tidy


class OpenDays:
    """An `opened` date is open whatever else is said of it."""

    def __init__(
        self, weekdays: Iterable[int], regions: Iterable[str], closed: Iterable[date], opened: Iterable[date]
    ) -> None:
        self._weekdays = frozenset(weekdays)
        self._regions = tuple(regions)
        self._closed = frozenset(map(day_number, closed))
        self._opened = frozenset(map(day_number, opened))
        self.opened = sorted(self._opened)

    def why_closed(self, day: int) -> str | None:
        if day in self._opened:
            return None
        for region in self._regions:
            if name := _holidays(region, to_date(day).year).get(day):
                return name
        if day in self._closed:
            return "closed date"
        return None if weekday_of(day) in self._weekdays else WEEKDAY_NAMES[weekday_of(day)]

    def is_open(self, day: int) -> bool:
        # The weekday comes first, so that a long search need not work out the holidays of each year.
        return (weekday_of(day) in self._weekdays or day in self._opened) and self.why_closed(day) is None

    def first(self, day: int) -> int | None:
        """The first open day that is not before this one."""
        if not self._weekdays:
            index = bisect_left(self.opened, day)
            return self.opened[index] if index < len(self.opened) else None
        while not self.is_open(day):
            day += 1
        return day if day <= LAST_DAY else None


def holiday_region(value: object) -> str:
    """The code of a country or of a part of one, such as `DE` or `DE-BY`, as the holidays package spells it."""
    if value is False:
        raise BadValue('false is not a country. For Norway, write "NO" in quotes.')
    return _region(tidy(value, "a holiday region"))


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
        mend = f"Its regions are {', '.join(known.subdivisions)}." if parts else f"Write {code} alone."
        raise BadValue(f"{code} has no region {shown(part)}. {mend}")
    return f"{code}-{parts[part]}"


@lru_cache(maxsize=1024)
def _holidays(region: str, year: int) -> dict[int, str]:
    import holidays

    country, _, part = region.partition("-")
    found = holidays.country_holidays(country, subdiv=part or None, years=year, language="en_US")
    return {day_number(day): name for day, name in found.items()}


FURTHEST_MOVE = 366


class _Lane(NamedTuple):
    """Occurrences in [begin, end) are delayed by `shift`. If that would put them in a gap, they land at its end."""

    begin: Micros
    end: Micros
    shift: int
    in_gap: bool = False


@dataclass(frozen=True, slots=True)
class Moved:
    rule: Bounded
    open_days: OpenDays
    zone: ZoneInfo
    forward: bool

    def first(self, since: Micros) -> Micros | None:
        found = self.first_with_origin(since)
        return found[0] if found else None

    def first_with_origin(self, since: Micros) -> tuple[Micros, Micros] | None:
        """The first instant that is not before this one, and the nearest occurrence that lands on it."""
        for day in self._landing_days(since):
            landings = [landing for lane in self._lanes(day) if (landing := self._landing(lane, since))]
            if landings:
                return min(landings, key=lambda landing: (landing[0], abs(landing[0] - landing[1])))
        return None

    def count(self, begin: Micros, end: Micros) -> int:
        total = 0
        for day in self._landing_days(begin):
            since, until = max(begin, day_start(day, self.zone)), min(end, day_start(day + 1, self.zone))
            if since >= end:
                break
            if len(self._sources(day)) == 1:
                total += self.rule.count(since, until)
            else:
                total += self._count_merged(self._lanes(day), since, until)
        return total

    def _count_merged(self, lanes: list[_Lane], begin: Micros, end: Micros) -> int:
        # Between these cuts each lane repeats the same times of day or the same step. Two lanes then
        # either share every instant or none, and their first instants tell which.
        cuts = {begin, end}
        for lane in lanes:
            edges = (lane.begin, lane.end, self.rule.begin, self.rule.end)
            cuts.update(cut for edge in edges for extra in (0, 1) if begin < (cut := edge + lane.shift + extra) < end)
        total = 0
        for since, until in pairwise(sorted(cuts)):
            by_first = {at[0]: lane for lane in lanes if (at := self._landing(lane, since)) and at[0] < until}
            for lane in by_first.values():
                total += 1 if lane.in_gap else self.rule.count(since - lane.shift, until - lane.shift)
        return total

    def _landing(self, lane: _Lane, since: Micros) -> tuple[Micros, Micros] | None:
        origin = self.rule.first(lane.begin if lane.in_gap else max(lane.begin, since - lane.shift))
        if origin is None or origin >= lane.end:
            return None
        at = (lane.end if lane.in_gap else origin) + lane.shift
        return (at, origin) if at >= since else None

    def _landing_days(self, since: Micros) -> Iterator[int]:
        """Open days in order, leaving out long runs on which nothing can land."""
        day = self.open_days.first(local_day(since, self.zone))
        while day is not None:
            if not self._is_open(day):
                day = self.open_days.first(day + 1)
                continue
            yield day
            origin = self.rule.first(day_start(self._sources(day).stop, self.zone))
            if origin is None:
                return
            earliest = local_day(origin, self.zone)
            while not self.forward and earliest > day + 1 and not self._is_open(earliest):
                earliest -= 1
            day = self.open_days.first(earliest)

    def _is_open(self, day: int) -> bool:
        # A zone that crosses the date line leaves out a whole day, and nothing can land there.
        return self.open_days.is_open(day) and day_start(day, self.zone) < day_start(day + 1, self.zone)

    def _sources(self, day: int) -> range:
        """An open day and the closed days whose occurrences move to it."""
        step = -1 if self.forward else 1
        furthest = day
        while abs(furthest - day) < FURTHEST_MOVE and not self._is_open(furthest + step):
            furthest += step
        return range(min(day, furthest), max(day, furthest) + 1)

    def _lanes(self, day: int) -> list[_Lane]:
        targets = self._stretches(day)
        lanes = [_Lane(target.begin, target.end, 0) for target in targets]
        midnight = day_start(day + 1, self.zone)
        if (tomorrow := stretch_at(midnight, self.zone)).begin == midnight and tomorrow.skipped:
            # A gap may swallow the end of the day. What lands in it stays on this open day, at its last instant.
            targets.append(tomorrow._replace(end=midnight))
        for closed_day in self._sources(day):
            for source in self._stretches(closed_day) if closed_day != day else ():
                for target in targets:
                    if not target.repeated:
                        shift = (day - closed_day) * DAY + source.offset - target.offset
                        landing = target.begin - shift
                        lanes.append(_Lane(max(source.begin, landing), min(source.end, target.end - shift), shift))
                        gap = _Lane(max(source.begin, landing - target.skipped), min(source.end, landing), 0, True)
                        lanes.append(gap._replace(shift=min(target.begin, midnight - 1) - gap.end))
        return [lane for lane in lanes if lane.begin < lane.end]

    def _stretches(self, day: int) -> list[Stretch]:
        return list(stretches(day_start(day, self.zone), day_start(day + 1, self.zone), self.zone))
