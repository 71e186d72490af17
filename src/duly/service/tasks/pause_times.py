"""Reading when a pause is to begin and end."""

from datetime import timedelta

from duly.errors import BadValue
from duly.service.context import When, instant
from duly.text import format_instant
from duly.timing.durations import parse_duration
from duly.timing.instants import Micros, span
from duly.timing.relative_times import parse_time_of_day


def pause_times(
    now: Micros, timezone: str | None, start: When | None, until: When | None, duration: timedelta | str | None
) -> tuple[Micros, Micros | None]:
    """Return the first instant of a pause, which is now at the earliest, and its end if it has one.

    A bare time of day is the next such time, unless the pause that it began is still in progress.
    """
    if until is not None and duration is not None:
        raise BadValue("Give the pause an end or a length, not both.")
    length = None if duration is None else span(parse_duration(duration))

    def end_after(begin: Micros) -> Micros | None:
        if until is None:
            return None if length is None else begin + length
        if _is_time_of_day(until):
            today, tomorrow = (instant(f"{day} {until}", begin, timezone) for day in ("today", "tomorrow"))
            return today if today > begin else tomorrow
        first, last = (instant(until, now, timezone, end_of_day=flag) for flag in (False, True))
        return first if first == last else last + 1  # a bare date includes that whole day

    if _is_time_of_day(start):
        days = [instant(f"{day} {start}", now, timezone) for day in ("yesterday", "today", "tomorrow")]
        has_own_end = length is not None or _is_time_of_day(until)
        begin = next(at for at in days if at >= now or (has_own_end and (end_after(at) or 0) > now))
    else:
        begin = now if start is None else instant(start, now, timezone)
    end = end_after(begin)
    if end is not None and end <= max(begin, now):
        limit = "in the past" if end < now else f"not after its start, {format_instant(max(begin, now), timezone)}"
        raise BadValue(f"The pause would end at {format_instant(end, timezone)}, which is {limit}. Give a later end.")
    return max(begin, now), end


def _is_time_of_day(when: When | None) -> bool:
    try:
        return isinstance(when, str) and parse_time_of_day(when) is not None
    except BadValue:
        return False
