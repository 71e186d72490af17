"""Data windows: the span of data that a run reads."""

from datetime import timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import PlainSerializer

from duly.model.validation.fields import Definition, Duration, Moment, PositiveDuration, one_or_many
from duly.model.validation.names import Name
from duly.timing.instants import Micros, from_micros, span, to_micros
from duly.timing.relative_times import floor_to

_ONE_AS_TEXT = PlainSerializer(lambda names: names[0] if len(names) == 1 else names)


class WindowSpec(Definition):
    """Gives each run the time range `[start, end)`, from the watermark up to now."""

    start: Moment = "*"
    """The initial watermark, absolute or relative. Changing it later does not move the watermark."""
    lag: Duration = timedelta()
    """Stay this far behind now, for rows that commit late."""
    max: PositiveDuration | None = None
    """The longest window. A longer range is split into chunks, which run one after another."""
    lookback: Duration = timedelta()
    """Read this much before the watermark again."""
    align: PositiveDuration | None = None
    """End windows on whole units, such as `1h`, or `1d` for local days."""
    follows: Annotated[tuple[Name, ...], one_or_many(Name), _ONE_AS_TEXT] = ()
    """One or more tasks with a window. This task never reads past their watermarks, and is rewound with them."""


def horizon(spec: WindowSpec, now: Micros, zone: ZoneInfo) -> Micros:
    """Return the latest instant that a window may reach."""
    return aligned(spec, now - span(spec.lag), zone)


def chunk_end(spec: WindowSpec, start: Micros, goal: Micros, zone: ZoneInfo) -> Micros:
    """Return where the next window from `start` ends: at `goal`, or earlier if `max` limits it."""
    if spec.max is None or start + span(spec.max) >= goal:
        return goal
    limit = start + span(spec.max)
    # `max` may fall short of the next boundary, as on a local day of 25 hours: extend it until it holds one.
    while (end := aligned(spec, limit, zone)) <= start:
        limit += span(spec.align or spec.max) // 2
    return min(end, goal)


def aligned(spec: WindowSpec, instant: Micros, zone: ZoneInfo) -> Micros:
    """Return the last instant, up to this one, at which a window may end."""
    return to_micros(floor_to(from_micros(instant), spec.align, zone)) if spec.align else instant
