"""A zone's time, cut into stretches in which its clock runs evenly. Within one, local time is plain addition."""

from collections.abc import Iterator
from datetime import time
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from duly.timing.days import to_date
from duly.timing.instants import DAY, Micros, from_micros, span, to_micros
from duly.timing.zones import at_local, clock_change

_BLOCK = 32 * DAY


class Stretch(NamedTuple):
    begin: Micros
    end: Micros
    offset: int
    skipped: int = 0
    """How far the clock jumped forward at `begin`."""
    repeated: bool = False
    """Whether this is the second pass over its local times."""


def stretch_at(instant: Micros, zone: ZoneInfo) -> Stretch:
    *earlier, last = _block(instant // _BLOCK, zone)
    for stretch in earlier:
        if instant < stretch.end:
            return stretch
    return last


def stretches(begin: Micros, end: Micros, zone: ZoneInfo) -> Iterator[Stretch]:
    """The stretches that tile [begin, end), cut to fit."""
    while begin < end:
        whole = stretch_at(begin, zone)
        skipped = whole.skipped if whole.begin == begin else 0
        yield Stretch(begin, min(whole.end, end), whole.offset, skipped, whole.repeated)
        begin = whole.end


@lru_cache(maxsize=4096)
def day_start(day: int, zone: ZoneInfo) -> Micros:
    return to_micros(at_local(to_date(day), time(), zone))


def local_day(instant: Micros, zone: ZoneInfo) -> int:
    day = (instant + stretch_at(instant, zone).offset) // DAY
    # Where the clock falls back across midnight, the new day has begun for good.
    return day + 1 if instant >= day_start(day + 1, zone) else day


@lru_cache(maxsize=4096)
def _block(number: int, zone: ZoneInfo) -> tuple[Stretch, ...]:
    """zoneinfo does not list a zone's changes, so they are found by looking at each day."""
    begin, end = number * _BLOCK, (number + 1) * _BLOCK
    look_back = begin - 2 * DAY  # a second pass may reach in from the block before
    offset = _offset(look_back, zone)
    found = [Stretch(look_back, end, offset)]
    for probe in range(look_back + DAY, end + 1, DAY):
        jump = _offset(probe, zone) - offset
        if jump:
            offset += jump
            at = to_micros(clock_change(from_micros(probe - DAY), from_micros(probe), zone))
            found[-1] = found[-1]._replace(end=at)
            if jump < 0:
                found.append(Stretch(at, at - jump, offset, repeated=True))
            found.append(Stretch(max(at, at - jump), end, offset, skipped=max(jump, 0)))
    return tuple(s._replace(end=min(s.end, end)) for s in found if s.end > begin and s.begin < end)


def _offset(instant: Micros, zone: ZoneInfo) -> int:
    local = from_micros(instant).astimezone(zone)
    return span(local.replace(tzinfo=None) - from_micros(instant).replace(tzinfo=None))
