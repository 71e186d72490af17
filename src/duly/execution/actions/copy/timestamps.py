"""Parses stored times, and decides which of them lie in a window.

A naive time in the repeated hour names two instants. It counts as the later one, as it does in PostgreSQL:
were that hour read on its first pass, the rows written during the second would never be read.
"""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

from duly.timing.zones import clock_change

TimeKind = Literal["aware", "naive", "date", "epoch", "mixed"]
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
EPOCH_SECONDS = (1e8, 1e11)  # 1973 to 5138; outside lie milliseconds, Julian days and dates like 20270105


def wall_clock(instant: datetime, zone: ZoneInfo) -> datetime:
    """Return the naive local time. It stands still in the first pass of a repeated hour, so it never goes back."""
    local = instant.astimezone(zone)
    instant, second_pass = local.astimezone(UTC), local.replace(fold=1).astimezone(UTC)
    if second_pass > instant:
        local = clock_change(instant, second_pass, zone).astimezone(zone)
    return local.replace(tzinfo=None, fold=0)


def parse_time(value: Any) -> datetime | None:
    """Parse ISO 8601 text, with a space or a T, or seconds since 1970."""
    if isinstance(value, date):
        return value if isinstance(value, datetime) else datetime.combine(value, time())
    try:
        if isinstance(value, str) and _ISO_DATE.match(value):
            return datetime.fromisoformat(value.upper().replace(" UTC", "Z").replace(" +", "+").rstrip())
        seconds = float(value)
    except (TypeError, ValueError):
        return None
    return datetime.fromtimestamp(seconds, UTC) if EPOCH_SECONDS[0] <= seconds < EPOCH_SECONDS[1] else None


def kind_of(value: Any) -> TimeKind | None:
    if (parsed := parse_time(value)) is None:
        return None
    if not _ISO_DATE.match(text := str(value)):
        return "epoch"
    return "aware" if parsed.tzinfo else "date" if len(text) == len("2027-01-05") else "naive"


class Bounds(NamedTuple):
    """A window as instants and as naive local times."""

    start: datetime
    end: datetime
    local_start: datetime
    local_end: datetime

    @classmethod
    def of(cls, start: datetime, end: datetime, zone: ZoneInfo, *, converting: bool = False) -> "Bounds":
        """Build the bounds. With `converting`, rows turn from naive to aware or back and must keep their window."""
        start, end = start.astimezone(UTC), end.astimezone(UTC)
        if not converting:
            return cls(start, end, wall_clock(start, zone), wall_clock(end, zone))
        start, local_start = _clear_of_clock_change(start, zone)
        end, local_end = _clear_of_clock_change(end, zone)
        return cls(start, end, local_start, local_end)

    def holds(self, value: Any) -> bool:
        if (parsed := parse_time(value)) is None:
            return False
        return self.start <= parsed < self.end if parsed.tzinfo else self.local_start <= parsed < self.local_end


def _clear_of_clock_change(edge: datetime, zone: ZoneInfo) -> tuple[datetime, datetime]:
    """Move an edge to before a nearby clock change, where naive times and instants are in different orders."""
    before, after = edge - timedelta(hours=3), edge + timedelta(hours=3)
    old, new = (instant.astimezone(zone).utcoffset() or timedelta() for instant in (before, after))
    if old != new:
        change = clock_change(before, after, zone)
        first = change - max(old - new, timedelta())
        if first <= edge < change + abs(old - new):
            return first, (first + old).replace(tzinfo=None)
    return edge, wall_clock(edge, zone)
