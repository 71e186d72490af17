"""Recurrence rules: sets of instants that can be searched and counted unlisted. Every range is [begin, end)."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol
from zoneinfo import ZoneInfo

from duly.timing.days import FIRST_DAY, LAST_DAY, Days
from duly.timing.dst import segment_at, segments
from duly.timing.instants import DAY, Micros

MIN_INSTANT = FIRST_DAY * DAY
MAX_INSTANT = (LAST_DAY + 1) * DAY


class Recurrence(Protocol):
    """A set of instants."""

    def first(self, since: Micros) -> Micros | None:
        """Return the first instant at or after this one."""

    def count(self, begin: Micros, end: Micros) -> int: ...


class Never:
    """The empty recurrence."""

    def first(self, since: Micros) -> Micros | None:
        return None

    def count(self, begin: Micros, end: Micros) -> int:
        return 0


@dataclass(frozen=True, slots=True)
class Interval:
    """Recurs at `origin + n * step`, in elapsed time."""

    origin: Micros
    step: int

    def first(self, since: Micros) -> Micros:
        return since + (self.origin - since) % self.step

    def count(self, begin: Micros, end: Micros) -> int:
        return max(0, (self.first(end) - self.first(begin)) // self.step)


@dataclass(frozen=True, slots=True)
class WallTimes:
    """Times of day on selected days, in wall-clock time with no zone."""

    days: Days
    times: Sequence[int]
    first_day: int | None = None
    """One day that has `first_day_times` instead."""
    first_day_times: Sequence[int] = ()

    def first(self, since: int) -> int | None:
        day = self.days.first(since // DAY)
        while day is not None:
            times = self.first_day_times if day == self.first_day else self.times
            index = bisect_left(times, since - day * DAY)
            if index < len(times):
                return day * DAY + times[index]
            day = self.days.first(day + 1)
        return None

    def count(self, begin: int, end: int) -> int:
        total = 0
        day = self.days.first(begin // DAY)
        while day is not None and (midnight := day * DAY) < end:
            times = self.first_day_times if day == self.first_day else self.times
            total += len(times) if end - midnight >= DAY else bisect_left(times, end - midnight)
            total -= bisect_left(times, begin - midnight) if begin > midnight else 0
            day = self.days.first(day + 1) if midnight + DAY < end else None
        return total


@dataclass(frozen=True, slots=True)
class Shifted:
    """Moves a recurrence later by a fixed amount."""

    rule: Recurrence
    by: int

    def first(self, since: int) -> int | None:
        found = self.rule.first(since - self.by)
        return None if found is None else found + self.by

    def count(self, begin: int, end: int) -> int:
        return self.rule.count(begin - self.by, end - self.by)


@dataclass(frozen=True, slots=True)
class InZone:
    """Places wall times in a time zone, across its clock changes.

    Fixed times fire once: at the end of a gap that skips them, and on the first pass of a repeat.
    The others fire whenever the clock shows them: on both passes, and not in a gap.
    """

    wall: WallTimes | Shifted
    zone: ZoneInfo
    fixed: bool

    def first(self, since: Micros) -> Micros | None:
        tomorrow = since + DAY
        while True:
            segment = segment_at(since, self.zone)
            end, offset = segment.end, segment.offset
            if self.fixed and segment.repeated:
                since = end
                continue
            gap = segment.skipped if self.fixed and since == segment.begin else 0
            wall_time = self.wall.first(since + offset - gap)
            if wall_time is None:
                if end > tomorrow:  # before that, the clock may yet fall back over the very last wall time
                    return None
                since = end
            elif wall_time - offset < end:
                return max(since, wall_time - offset)
            elif end <= tomorrow:
                since = end
            else:
                since = max(end, wall_time - offset - 2 * DAY)  # no offset is further than this from another

    def count(self, begin: Micros, end: Micros) -> int:
        total = 0
        for segment in segments(begin, end, self.zone):
            if self.fixed and segment.repeated:
                continue
            since = segment.begin + segment.offset
            if self.fixed and segment.skipped:
                since += 1
                total += min(1, self.wall.count(since - segment.skipped - 1, since))
            total += self.wall.count(since, segment.end + segment.offset)
        return total


@dataclass(frozen=True, slots=True)
class Bounded:
    """Limits a recurrence to [begin, end). With `opens`, `begin` itself is an occurrence."""

    rule: Recurrence
    begin: Micros
    end: Micros
    opens: bool = False

    def first(self, since: Micros) -> Micros | None:
        if since >= self.end:
            return None
        found = self.begin if self.opens and since <= self.begin else self.rule.first(max(since, self.begin))
        return found if found is not None and found < self.end else None

    def count(self, begin: Micros, end: Micros) -> int:
        begin, end = max(begin, self.begin), min(end, self.end)
        if begin >= end:
            return 0
        if self.opens and begin == self.begin:
            return 1 + self.rule.count(begin + 1, end)
        return self.rule.count(begin, end)


@dataclass(frozen=True, slots=True)
class Within:
    """Limits a recurrence to some ranges, which are in order and do not overlap."""

    rule: Recurrence
    ranges: Sequence[range]

    def first(self, since: Micros) -> Micros | None:
        for each in self.ranges:
            found = self.rule.first(max(since, each.start)) if since < each.stop else None
            if found is not None and found < each.stop:
                return found
        return None

    def count(self, begin: Micros, end: Micros) -> int:
        parts = (range(max(begin, each.start), min(end, each.stop)) for each in self.ranges)
        return sum(self.rule.count(part.start, part.stop) for part in parts if part)
