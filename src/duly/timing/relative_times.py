"""Parses absolute and relative times as people write them: `2027-01-05 6:30`, `18:00`, `now`, `*-2mo`."""

import re
from calendar import monthrange
from datetime import UTC, date, datetime, time, timedelta, timezone
from zoneinfo import ZoneInfo

from duly.errors import BadValue
from duly.timing.dates import year_first
from duly.timing.durations import MONTH_UNITS, UNITS, terms
from duly.timing.instants import DAY, span
from duly.timing.text import shown, tidy
from duly.timing.zones import at_local

FIRST_YEAR, LAST_YEAR = 1800, 2999

_CLOCK = r"[0-9]{1,2}(?::[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]{1,9})?)?)?(?: ?[ap]\.?m\.?)?"
_TIME = re.compile(r"([0-9]{1,2})(?::([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]{1,9}))?)?)? ?(?:([ap])\.?m\.?)?")
_DATE = r"([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})"
_OFFSET = r"z|utc|gmt|([+-])([01][0-9]|2[0-3])(?::?([0-5][0-9]))?"
_STAMP = re.compile(rf"{_DATE}(?:(?:t|,? )({_CLOCK}) ?({_OFFSET})?)?")
_COMPACT = re.compile(r"([0-9]{4})([0-9]{2})([0-9]{2})(?:t([0-9]{2})([0-9]{2})([0-9]{2})?(z|[+-][0-9]{2,4})?)?")
_RELATIVE = re.compile(r"(?:\*|now) ?((?:[+-][^+-]+)*)")
_DAY_WORDS = {"yesterday": -1, "today": 0, "tomorrow": 1}
_EXAMPLES = "Write 2027-01-05, 2027-01-05 06:30, 2027-01-05T06:30:00+01:00, 06:30, now, or *-1d for a day ago."


def parse_moment(text: str, *, now: datetime, zone: ZoneInfo, end_of_day: bool = False) -> datetime:
    """Parse text into a UTC instant. A bare date is its first instant, or with `end_of_day` its last."""
    cleaned = _normalize(text)
    try:
        instant = _instant(cleaned, now, zone, end_of_day)
    except OverflowError:
        instant = None
    if instant is None or not FIRST_YEAR <= instant.year <= LAST_YEAR:
        raise BadValue(f"{shown(text)} is out of range: years run from {FIRST_YEAR} to {LAST_YEAR}")
    return instant


def is_relative(text: str) -> bool:
    """Return whether the time depends on when it is read: `now`, `*-1d`, `tomorrow` or a bare time of day."""
    return _STAMP.fullmatch(_normalize(text)) is None


def local_reading(text: str, *, now: datetime, zone: ZoneInfo) -> datetime:
    """Parse text into a naive local datetime. One that a clock change skips stays as it was written."""
    written = _STAMP.fullmatch(_normalize(text))
    if written and not written[5]:
        return datetime.combine(_date(written), parse_time_of_day(written[4] or "00:00"))
    local = parse_moment(text, now=now, zone=zone).astimezone(zone).replace(tzinfo=None)
    return datetime.combine(local, parse_time_of_day(text)) if _TIME.fullmatch(_normalize(text)) else local


def parse_date(text: str) -> date:
    """Parse a date that has one reading."""
    stamp = _STAMP.fullmatch(_normalize(text))
    if stamp is None or stamp[4]:
        raise BadValue(f"{shown(text)} is not a date. Write year, month and day, such as 2027-12-24.")
    return _date(stamp)


def parse_time_of_day(text: str) -> time:
    """Parse `6:30`, `06:30:15` or `6:30 pm`."""
    parts = _TIME.fullmatch(tidy(text, "a time of day").lower())
    if parts is None or not (parts[2] or parts[5]):
        raise BadValue(f"{shown(text)} is not a time of day. Write hours and minutes, such as 06:30 or 18:00:15.")
    hour, minute, second = (int(part or 0) for part in parts.group(1, 2, 3))
    if parts[5]:
        if not 1 <= hour <= 12:
            raise BadValue(f"{shown(text)} is not a time of day: with am or pm, hours run from 1 to 12")
        hour = hour % 12 + (12 if parts[5] == "p" else 0)
    if hour > 23 or minute > 59 or second > 59:
        raise BadValue(f"{shown(text)} is not a time of day: times run from 00:00 (midnight) to 23:59:59")
    return time(hour, minute, second, int((parts[4] or "").ljust(6, "0")[:6]))


def format_time_of_day(clock: time) -> str:
    return clock.isoformat("auto" if clock.second or clock.microsecond else "minutes")


def floor_to(instant: datetime, unit: timedelta, zone: ZoneInfo) -> datetime:
    """Round an instant down to a whole number of units on the local clock, and return it in UTC.

    Units under a day count from local midnight. Days count from a Monday, so that `7d` gives whole weeks.
    """
    if unit <= timedelta(0):
        raise BadValue("a unit to round to must be longer than zero, such as 1m, 1h or 1d")
    instant = instant.astimezone(UTC)
    local = instant.astimezone(zone)
    if span(unit) % DAY == 0:
        first = local.toordinal() - (local.toordinal() - 1) % unit.days
        return at_local(date.fromordinal(first), time(), zone)
    wall = local.replace(tzinfo=None)
    origin = datetime.combine(wall if span(unit) < DAY else date.min, time())
    whole = wall - (wall - origin) % unit
    second_pass = whole.replace(tzinfo=zone, fold=1).astimezone(UTC)
    first_pass = at_local(whole.date(), whole.time(), zone)
    return second_pass if first_pass < second_pass <= instant else first_pass


def _normalize(text: str) -> str:
    cleaned = tidy(text, "a date or time").lower()
    if compact := _COMPACT.fullmatch(cleaned):
        year, month, day, hour, minute, second, offset = compact.groups("")
        return f"{year}-{month}-{day}" + (f"t{hour}:{minute}:{second or '00'}{offset}" if hour else "")
    return year_first(cleaned) or cleaned


def _instant(text: str, now: datetime, zone: ZoneInfo, end_of_day: bool) -> datetime:
    if stamp := _STAMP.fullmatch(text):
        day, clock = _date(stamp), stamp[4]
        if stamp[5]:
            offset = timedelta(hours=int(stamp[7] or 0), minutes=int(stamp[8] or 0))
            fixed = timezone(-offset if stamp[6] == "-" else offset)
            return datetime.combine(day, parse_time_of_day(clock), fixed).astimezone(UTC)
    elif relative := _RELATIVE.fullmatch(text):
        return _shifted(now.astimezone(UTC), relative[1], zone)
    elif (word := text.partition(" ")[0]) in _DAY_WORDS:
        day, clock = now.astimezone(zone).date() + timedelta(_DAY_WORDS[word]), text.partition(" ")[2]
    elif _TIME.fullmatch(text):
        day, clock = now.astimezone(zone).date(), text
    else:
        raise BadValue(f"{shown(text)} is not a date or time. {_EXAMPLES}")
    if clock:
        return at_local(day, parse_time_of_day(clock), zone)
    if end_of_day:
        return at_local(day + timedelta(1), time(), zone) - timedelta(microseconds=1)
    return at_local(day, time(), zone)


def _date(stamp: re.Match[str]) -> date:
    year, month, day = map(int, stamp.group(1, 2, 3))
    if not FIRST_YEAR <= year <= LAST_YEAR:
        raise BadValue(f"{shown(stamp[0])} is out of range: years run from {FIRST_YEAR} to {LAST_YEAR}")
    if not 1 <= month <= 12:
        raise BadValue(f"{shown(stamp[0])} is not a date: months run from 1 to 12. Write year, month, day.")
    if not 1 <= day <= (days := monthrange(year, month)[1]):
        raise BadValue(f"{shown(stamp[0])} is not a date: the days of that month run from 1 to {days}")
    return date(year, month, day)


def _shifted(instant: datetime, shifts: str, zone: ZoneInfo) -> datetime:
    """Apply offsets such as `-2d+1h`. Days and larger units keep the local time; smaller ones are elapsed time."""
    for mark, amounts in re.findall(r"([+-])([^+-]+)", shifts):
        sign = -1 if mark == "-" else 1
        parts = terms(amounts.strip())
        if not parts or any(unit not in UNITS and (unit not in MONTH_UNITS or n % 1) for n, unit in parts):
            raise BadValue(
                f"{shown(mark + amounts)} is not a distance from now. Write a sign, a number and a unit "
                "(s, m, h, d, w, or whole mo and y), such as *-90m or *-2mo."
            )
        months = sum(int(n) * MONTH_UNITS.get(unit, 0) for n, unit in parts)
        lengths = [(round(n * UNITS[unit]), UNITS[unit]) for n, unit in parts if unit in UNITS]
        days = sum(length // DAY for length, unit in lengths if unit >= DAY)
        if months or days:
            local = instant.astimezone(zone)
            day = _months_later(local.date(), sign * months) + timedelta(sign * days)
            instant = at_local(day, local.time(), zone)
        instant += sign * timedelta(microseconds=sum(length for length, _ in lengths) - days * DAY)
    return instant


def _months_later(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    if not FIRST_YEAR <= year <= LAST_YEAR:
        raise OverflowError
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))
