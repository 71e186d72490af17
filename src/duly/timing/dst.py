"""Splits a zone's time at its clock changes. Within one segment, local time is UTC plus a constant."""

from collections.abc import Iterator
from datetime import time, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from duly.timing.days import to_date
from duly.timing.instants import DAY, Micros, from_micros, span, to_micros
from duly.timing.zones import at_local, clock_change

_BLOCK = 32 * DAY


class Segment(NamedTuple):
    """A range of instants with one UTC offset."""

    begin: Micros
    end: Micros
    offset: int
    skipped: int = 0
    """How far the clock jumped forward at `begin`."""
    repeated: bool = False
    """Whether this is the second pass over its local times."""


def segment_at(instant: Micros, zone: ZoneInfo) -> Segment:
    for segment in _block(instant // _BLOCK, zone):
        if instant < segment.end:
            break
    return segment


def segments(begin: Micros, end: Micros, zone: ZoneInfo) -> Iterator[Segment]:
    """Yield the segments that cover [begin, end), cut to fit."""
    while begin < end:
        segment = segment_at(begin, zone)
        skipped = segment.skipped if segment.begin == begin else 0
        yield Segment(begin, min(segment.end, end), segment.offset, skipped, segment.repeated)
        begin = segment.end


@lru_cache(maxsize=4096)
def day_start(day: int, zone: ZoneInfo) -> Micros:
    return to_micros(at_local(to_date(day), time(), zone))


def local_day(instant: Micros, zone: ZoneInfo) -> int:
    day = (instant + segment_at(instant, zone).offset) // DAY
    # Where the clock falls back across midnight, the new day has begun and does not end.
    return day + 1 if instant >= day_start(day + 1, zone) else day


@lru_cache(maxsize=4096)
def _block(number: int, zone: ZoneInfo) -> tuple[Segment, ...]:
    """Find the segments of a 32-day block by probing each day, since zoneinfo does not list clock changes."""
    begin, end = number * _BLOCK, (number + 1) * _BLOCK
    look_back = begin - 2 * DAY  # a second pass may reach in from the block before
    offset = _offset(look_back, zone)
    found = [Segment(look_back, end, offset)]
    for probe in range(look_back + DAY, end + 1, DAY):
        jump = _offset(probe, zone) - offset
        if jump:
            offset += jump
            at = to_micros(clock_change(from_micros(probe - DAY), from_micros(probe), zone))
            found[-1] = found[-1]._replace(end=at)
            if jump < 0:
                found.append(Segment(at, at - jump, offset, repeated=True))
            found.append(Segment(max(at, at - jump), end, offset, skipped=max(jump, 0)))
    return tuple(s._replace(end=min(s.end, end)) for s in found if s.end > begin and s.begin < end)


def _offset(instant: Micros, zone: ZoneInfo) -> int:
    return span(from_micros(instant).astimezone(zone).utcoffset() or timedelta())
