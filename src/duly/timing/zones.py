"""Looks up time zones by name, and converts local times across clock changes."""

from datetime import UTC, date, datetime, time, timedelta
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from duly.errors import BadValue
from duly.timing.text import did_you_mean, shown, tidy

_SECOND = timedelta(seconds=1)


def zone(name: str) -> ZoneInfo:
    """Return the IANA zone of that name, in any letter case."""
    return _zone(tidy(name, "a time zone"))


@lru_cache(maxsize=1024)
def _zone(name: str) -> ZoneInfo:
    # Listing every zone takes tens of milliseconds, so a name that looks right is tried as it stands.
    if name == "UTC" or ("/" in name and name == name.title()):
        try:
            return ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            pass
    key = name.lower().replace(" ", "_")
    if key in _names():
        return ZoneInfo(_names()[key])
    cities = {known.rpartition("/")[2]: real for known, real in _names().items()}
    hint = f" Did you mean {cities[key]!r}?" if key in cities else did_you_mean(key, _names().values())
    raise BadValue(f"unknown time zone {shown(name)}.{hint or ' Use an IANA name, such as Europe/Berlin or UTC.'}")


@cache
def _names() -> dict[str, str]:
    # "localtime" would mean another zone on each node.
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime", "Factory"})}


def at_local(day: date, clock: time, zone: ZoneInfo) -> datetime:
    """Convert a local time to UTC: the first instant after a gap, the first pass of a repeated time."""
    local = datetime.combine(day, clock, zone).replace(fold=0)
    by_old_offset = local.astimezone(UTC)
    by_new_offset = local.replace(fold=1).astimezone(UTC)
    if by_old_offset <= by_new_offset:
        return by_old_offset
    return clock_change(by_new_offset, by_old_offset, zone)


def clock_change(before: datetime, after: datetime, zone: ZoneInfo) -> datetime:
    """Find the instant at which the offset changes, given two UTC instants on either side of it."""
    before, after = before.replace(microsecond=0), after.replace(microsecond=0)
    old_offset = before.astimezone(zone).utcoffset()
    while after - before > _SECOND:
        middle = before + (after - before) // _SECOND // 2 * _SECOND
        if middle.astimezone(zone).utcoffset() == old_offset:
            before = middle
        else:
            after = middle
    return after
