"""Reads dates and times, and checks them against the columns that hold them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, tzinfo
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from duly.execution.actions.copy.timestamps import EPOCH_SECONDS
from duly.execution.actions.copy.values.types import DATES, ClockChange, Loss, Notation, ValueType

_FLAGS = re.IGNORECASE | re.ASCII
_OFFSET = r"Z|UTC|[+-]\d\d(?::?\d\d(?::\d\d)?)?"
_STAMP = re.compile(
    rf"(\d{{4}})[-/](\d\d?)[-/](\d\d?)(?:[T ]+(\d\d?)(?::(\d\d)(?::(\d\d)(?:[.,](\d+))?)?)? ?({_OFFSET})?)?", _FLAGS
)
_COMPACT_DATE = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)", _FLAGS)
_DAY_NUMBER = re.compile(r"\d{5}(?:[.,]\d+)?")
_SECONDS = re.compile(r"(\d{9,11})(?:\.(\d+))?", _FLAGS)
_TIME = re.compile(rf"(-?)(\d{{1,3}}):([0-5]\d)(?::([0-5]\d)(?:[.,](\d+))?)? ?({_OFFSET})?", _FLAGS)
_FAR = re.compile(r"(?:\d{5,}|\d{4}(?=.* BC))-\d\d-\d\d( [\d:]{8}(?:\.(\d+))?([+-][\d:]+)?)?( BC)?")
_ZERO_DATE = re.compile(r"(?:0000-\d\d-\d\d|\d{4}-00-\d\d|\d{4}-\d\d-00)(?: ([\d:]{8})(?:\.(\d+))?(?:\+00)?)?")
_INTERVAL = re.compile(r"(?:([+-]?\d+) days? ?)?(?:([+-]?)(\d+):(\d\d):(\d\d(?:\.\d+)?))?")
_NAMED_MONTH = re.compile(r"(?:(\d\d?)[ -]([a-z]{3,9})\.?[ -]|([a-z]{3,9})\.? (\d\d?),? )(\d{4})", _FLAGS)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, None)}
_CLOCK_AT_END = re.compile(rf" (\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?(?:[ \u202f]?([ap])m)? ?({_OFFSET})?$", _FLAGS)
_BEYOND_MICROSECONDS = re.compile(r"(?::\d\d\.\d{6}0*[1-9])|\.\d{6}0*[1-9]\d*\s*s", _FLAGS)
DAY_AND_MONTH = re.compile(r"\s*\d\d?[./-]\d\d?[./-](?:\d{4}|\d\d)(?:$|[ T,])")
# February 29th is left to the slow way, which knows the leap years.
DATE_PATTERN = (
    r"[1-9]\d{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
)
_CLOCK_PATTERN = r"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d"


class Moment(NamedTuple):
    """A time in whole seconds and the digits after them, of which there may be more than Python holds."""

    at: datetime
    fraction: str

    def text(self, separator: str = " ") -> str:
        whole = self.at.isoformat(separator)
        return f"{whole[:19]}.{self.fraction}{whole[19:]}" if self.fraction else whole


@lru_cache(maxsize=4096)
def _by_format(text: str, date_format: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(text, date_format)
    return None


@lru_cache(maxsize=4096)
def _with_named_month(text: str) -> datetime | None:
    """Read a day such as 14 Mar 2027. strptime would use the locale."""
    if not (found := _NAMED_MONTH.fullmatch(text)) or not (month := _MONTHS.get((found[2] or found[3]).lower())):
        return None
    return datetime(int(found[5]), month, int(found[1] or found[4]))


def _zone(offset: str | None) -> tzinfo | None:
    return time.fromisoformat("00:00" + offset.upper().replace("UTC", "Z")).tzinfo if offset else None


def _as_people_write(text: str, date_format: str | None) -> Moment | None:
    """Read a day in the file's format or with a named month, and the time of day that may follow it."""
    clock = _CLOCK_AT_END.search(text) if ":" in text else None
    written = text[: clock.start()].rstrip(", ") if clock else text
    if (day := (date_format and _by_format(written, date_format)) or _with_named_month(written)) and clock:
        hour, minute, second, fraction, half, offset = clock.groups()
        if half and not 1 <= int(hour) <= 12:
            raise ValueError(hour)
        hours = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
        at = datetime(day.year, day.month, day.day, hours, int(minute), int(second or 0), 0, _zone(offset))
        return Moment(at, (fraction or "").rstrip("0"))
    whole = _by_format(text, date_format) if clock and date_format else day
    return Moment(whole.replace(microsecond=0), f"{whole.microsecond:06}".rstrip("0")) if whole else None


def parse(text: str, notation: Notation | None = None) -> Moment:
    text = text.strip()
    try:
        date_format = notation.date_format if notation else None
        if (date_format or not text[:4].isdigit()) and (moment := _as_people_write(text, date_format)):
            return moment
        if found := _STAMP.fullmatch(text):
            year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
            at = datetime(year, month, day, hour, minute, second, 0, _zone(found[8]))
            return Moment(at, (found[7] or "").rstrip("0"))
        if found := _COMPACT_DATE.fullmatch(text):
            return Moment(datetime(int(found[1]), int(found[2]), int(found[3])), "")
    except ValueError:
        raise Loss("there is no such day or time", fix="Correct the value, or make the column text") from None
    if not notation and (found := _SECONDS.fullmatch(text)) and EPOCH_SECONDS[0] <= int(found[1]) < EPOCH_SECONDS[1]:
        return Moment(datetime.fromtimestamp(int(found[1]), UTC), (found[2] or "").rstrip("0"))
    if notation and _DAY_NUMBER.fullmatch(text):
        raise Loss("it looks like a spreadsheet's count of days", fix="Format the cells as dates, and save it again")
    if date_format:
        raise Loss(f"it is not a date like {date_format}", fix="Correct the value, or csv's 'date_format'")
    reason = "day and month are never guessed" if DAY_AND_MONTH.match(text) else "it is not an ISO 8601 date"
    example = "such as csv: {date_format: '%d/%m/%Y'}"
    raise Loss(reason, fix=f"Give the file's format, {example}" if notation else "Write it like 2027-01-05 06:30:00")


def _outside_calendar(text: str, source: ValueType, target: ValueType) -> str | None:
    """Return an infinite, far or zero date if the target has it, or None for any other text."""
    scale = 6 if target.scale is None else target.scale
    if text in ("infinity", "-infinity"):
        holds = target.system == "postgresql"
    elif found := _FAR.fullmatch(text):
        is_alike = target.kind == ("timestamptz" if found[3] else "timestamp") or not found[1]
        holds = target.system == "postgresql" and is_alike and len(found[2] or "") <= scale
    elif found := _ZERO_DATE.fullmatch(text):
        has_time = (found[1] or "").strip("0:") or (found[2] or "").strip("0")
        holds = target.system == "mysql" and (not has_time or source == target)
        text = text.removesuffix("+00")
    else:
        return None
    if not holds:
        raise Loss(f"{target} has no such date", None, fix="Leave it out with 'query', or make the column text")
    return text


def to_date_or_timestamp(
    text: str, source: ValueType, target: ValueType, notation: Notation | None, zone: ZoneInfo
) -> str:
    if (special := _outside_calendar(text, source, target)) is not None:
        return special
    at, fraction = parse(text, notation)
    clock_change = None
    try:
        if at.tzinfo and target.kind != "timestamptz":
            local = at.astimezone(zone)
            if local.utcoffset() != local.replace(fold=1).utcoffset():
                clock_change = f"that hour occurs twice in {zone.key}, and {target} has no offset to distinguish them"
            at = local.replace(tzinfo=None)
        elif not at.tzinfo and target.kind == "timestamptz":
            first, second = at.replace(tzinfo=zone), at.replace(tzinfo=zone, fold=1)
            at = max(first, second, key=lambda each: -(each.utcoffset() or timedelta()))
            if at is first and first.utcoffset() != second.utcoffset():
                clock_change = f"the clocks of {zone.key} skip that time"
        if at.tzinfo and (target.system == "mysql" or (at.utcoffset() or timedelta()).seconds % 60):
            at = at.astimezone(UTC).replace(tzinfo=None if target.system == "mysql" else UTC)
    except OverflowError:
        raise Loss(f"it is out of the range of {target}") from None
    if target.seconds and int(at.replace(tzinfo=UTC).timestamp()) not in target.seconds:
        raise Loss(f"it is out of the range of {target}", fix="Make the column datetime")
    if target.kind == "date":
        if at.time() != time() or fraction:
            raise Loss(f"{target} would drop the time of day", at.date().isoformat(), fix="Make the column a timestamp")
        return at.date().isoformat()
    scale = 6 if target.scale is None else target.scale
    kept = Moment(at, fraction[:scale]).text()
    if len(fraction) > scale:
        raise Loss(f"{target} keeps {scale} digits of a second", kept)
    if clock_change:
        raise ClockChange(clock_change, kept, fix="Use the same kind of timestamp on both sides, or the zone UTC")
    return kept


def to_time(text: str, source: ValueType, target: ValueType) -> str:
    if source.kind in DATES:
        raise Loss(f"{target} would drop the date", text[11:19] or "00:00:00", fix="Make the column a timestamp")
    if not (found := _TIME.fullmatch(text.strip())):
        raise Loss("it is not a time of day", fix="Write it like 06:30:00, or make the column text")
    sign, hours, fraction = found[1], int(found[2]), (found[5] or "").rstrip("0")
    clock = f"{sign}{hours:02}:{found[3]}:{found[4] or '00'}"
    if target.system == "mysql":
        fits = hours <= 838
    else:
        fits = not sign and (hours < 24 or (target.system == "postgresql" and clock == "24:00:00" and not fraction))
    if not fits:
        raise Loss(f"it is out of the range of {target}", fix="Make the column an interval, or text")
    scale = 6 if target.scale is None else target.scale
    kept = f"{clock}.{fraction[:scale]}".rstrip(".") + ((found[6] or "") if target.zoned else "")
    if found[6] and not target.zoned:
        raise Loss(f"{target} would drop the offset", kept)
    if len(fraction) > scale:
        raise Loss(f"{target} keeps {scale} digits of a second", kept)
    return kept


def fitting_pattern(target: ValueType) -> str | None:
    """Return a pattern for values that fit as they are. It need not match all that do."""
    scale = 6 if target.scale is None else target.scale
    clock = _CLOCK_PATTERN + (rf"(?:\.\d{{1,{scale}}})?" if scale else "")
    if target.kind == "timestamptz":
        offset = r"(?:Z|[+-](?:0\d|1[0-4])(?::[0-5]\d)?)"
        return None if target.system == "mysql" else f"{DATE_PATTERN}[ T]{clock}{offset}"
    return {"date": DATE_PATTERN, "time": clock, "timestamp": f"{DATE_PATTERN}[ T]{clock}"}[target.kind]


def iso_timestamp(text: str, zone: ZoneInfo, separator: str) -> str:
    """Spell a timestamp as Python does, in the task's zone. One that Python has no form for stays as it is."""
    try:
        at = datetime.fromisoformat(text)
        if text[20:27].isdigit() and len(text) > 26:  # nanoseconds
            at, fraction = parse(text)
            return Moment(at.astimezone(zone) if at.tzinfo else at, fraction and fraction.ljust(6, "0")).text(separator)
        return (at.astimezone(zone) if at.tzinfo else at).isoformat(separator)
    except (ValueError, OverflowError):
        return text


def iso_time(text: str) -> str:
    if not (found := _TIME.fullmatch(text)):
        return text
    fraction, offset = (found[5] or "").rstrip("0"), found[6] or ""
    clock = f"{found[1]}{found[2]}:{found[3]}:{found[4] or '00'}"
    return clock + (f".{fraction:0<6}" if fraction else "") + (f"{offset}:00" if len(offset) == 3 else offset)


def interval_seconds(text: str) -> str | None:
    """Return an interval in seconds, or None if it has months, whose length varies."""
    if not (found := _INTERVAL.fullmatch(text)):
        return None
    clock = int(found[3] or 0) * 3600 + int(found[4] or 0) * 60 + Decimal(found[5] or 0)
    seconds = int(found[1] or 0) * 86400 + (-clock if found[2] == "-" else clock)
    return repr(float(seconds)) if Decimal(repr(float(seconds))) == seconds else f"{seconds:f}"


def to_interval(text: str, target: ValueType) -> str:
    """Check an interval for PostgreSQL, which rounds to microseconds as it reads one."""
    if _BEYOND_MICROSECONDS.search(text):
        raise Loss(f"{target} keeps 6 digits of a second", text, fix="Make the column text")
    return text


def to_seconds(text: str, target: ValueType) -> str:
    """Return an interval, or a number of seconds, for a column that counts units of a second."""
    found = text if re.fullmatch(r"-?\d{1,20}(\.\d*)?(e-\d\d?)?", text, _FLAGS) else text and interval_seconds(text)
    if not found or abs(count := Decimal(found).scaleb(target.scale or 0)) >= 2**63:
        raise Loss(f"it is no number of seconds in the range of {target}")
    if count != int(count):
        raise Loss(f"{target} keeps {target.scale} digits of a second", found)
    return found


def duration_text(count: int, digits: int) -> str:
    """Spell a count of 10**-digits seconds as hours, minutes and seconds."""
    seconds, fraction = divmod(abs(count), 10**digits)
    clock = f"{'-' * (count < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}.{fraction:0{digits}}".rstrip("0") if fraction else clock
