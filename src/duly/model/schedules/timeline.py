"""Building a schedule's timeline from its keys."""

from datetime import datetime, time
from zoneinfo import ZoneInfo

from duly.errors import BadValue
from duly.model.schedules.calendar import CalendarSpec
from duly.model.schedules.fields import read_between
from duly.model.schedules.keys import ScheduleKeys
from duly.timing.business_days import MAX_MOVE, Moved, OpenDays
from duly.timing.cron import parse_cron
from duly.timing.days import Cycle, day_number
from duly.timing.durations import measure
from duly.timing.instants import DAY, HOUR, MINUTE, SECOND, Micros, span, to_micros
from duly.timing.relative_times import local_reading, parse_moment
from duly.timing.rules import MAX_INSTANT, MIN_INSTANT, Bounded, Interval, InZone, Never, Recurrence, Shifted, WallTimes
from duly.timing.timeline import Timeline
from duly.timing.zones import zone


def build_timeline(
    spec: ScheduleKeys, saved_at: datetime, calendar: CalendarSpec | None, seed: str, open_start: bool
) -> Timeline:
    if spec.calendar and calendar is None:
        raise BadValue(f"the times of this schedule need the definition of its calendar, {spec.calendar!r}")
    local = zone(spec.timezone or "UTC")
    open_days = calendar.open_days if calendar and spec.calendar else None
    start = to_micros(parse_moment(spec.start, now=saved_at, zone=local) if spec.start else saved_at)
    end = to_micros(parse_moment(spec.end, now=saved_at, zone=local, end_of_day=True)) if spec.end else None

    rule = _rule(spec, start, saved_at, local, open_days)
    opens = bool(spec.once or spec.every or (spec.pattern and spec.start and not spec.at and not spec.between))
    # Only a written start bounds the times before their moves: a schedule that is saved on
    # a Sunday still runs Saturday's occurrence on Monday.
    begin = start if opens or spec.start else MIN_INSTANT
    rule = bounded = Bounded(rule, begin, MAX_INSTANT if end is None else end + 1, opens)
    if open_days and spec.if_closed != "skip":
        moved = Moved(bounded, open_days, local, forward=spec.if_closed == "next")
        if spec.once and spec.start:  # its only occurrence is the start, which a move back would lose
            begin = start = min(start, moved.first(start - (MAX_MOVE + 1) * DAY) or start)
        rule = moved = moved.limited_to(begin if open_start else start, bounded.end)
        open_days = open_days if moved.unmoved and moved.unmoved.ranges else None
    return Timeline(
        rule, local, begin if open_start else start, end, open_days, span(spec.jitter) if spec.jitter else 0, seed
    )


def _rule(
    spec: ScheduleKeys, start: Micros, saved_at: datetime, local: ZoneInfo, open_days: OpenDays | None
) -> Recurrence:
    if spec.cron:
        return parse_cron(spec.cron).rule(local)
    length, in_days = measure(spec.every) if spec.every else (0, False)
    if spec.every and not in_days:
        return Interval(start, length)
    if not spec.every and not spec.pattern:
        return Never()

    reading = local_reading(spec.start, now=saved_at, zone=local) if spec.start else saved_at.astimezone(local)
    start_day, start_time = day_number(reading.date()), _since_midnight(reading.time())
    days = spec.pattern.chosen_days(start_day, open_days) if spec.pattern else Cycle(start_day, length // DAY)
    if spec.repeat is None:
        times = tuple(map(_since_midnight, spec.at)) if spec.at else (start_time,)
        return InZone(WallTimes(days, times), local, fixed=True)
    step = span(spec.repeat)
    if spec.between:  # counted from its first time, a span across midnight fits into the day on which it begins
        first, last = map(_since_midnight, read_between(spec.between))
        return InZone(Shifted(WallTimes(days, range(0, (last - first) % DAY + 1, step)), first), local, fixed=False)
    wall = WallTimes(days, range(0, DAY, step), start_day if spec.start else None, range(start_time, DAY, step))
    return InZone(wall, local, fixed=False)


def _since_midnight(clock: time) -> int:
    return clock.hour * HOUR + clock.minute * MINUTE + clock.second * SECOND + clock.microsecond
