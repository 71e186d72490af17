"""How durations, instants, counts and commands are written for people, the same in every interface."""

import json
import shlex
from collections.abc import Sequence
from datetime import date, datetime

from duly.timing.instants import SECOND, Micros, from_micros
from duly.timing.zones import zone


def format_elapsed(seconds: float | None) -> str:
    """Write a measured duration in at most two units: `40ms`, `1.5s`, `2m5s`, `3d`."""
    if seconds is None:
        return ""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 59.95:
        return f"{seconds:.1f}".removesuffix(".0") + "s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (rest, "s")]
    first = next(index for index, (amount, _) in enumerate(parts) if amount)
    return "".join(f"{amount}{unit}" for amount, unit in parts[first : first + 2] if amount)


def format_micros(elapsed: Micros) -> str:
    """Write a measured duration that is given in microseconds."""
    return format_elapsed(elapsed / SECOND)


def format_instant(at: datetime | Micros | None, timezone: str | None = None, *, short: bool = False) -> str:
    """Write an instant with its zone, by default the machine's. `short` leaves out seconds that are zero."""
    if at is None:
        return ""
    local = _in_zone(at if isinstance(at, datetime) else from_micros(at), timezone)
    return local.strftime("%Y-%m-%d %H:%M %Z" if short and not local.second else "%Y-%m-%d %H:%M:%S %Z")


def format_in_table(at: datetime | None, today: date | None) -> str:
    """Write an instant in the machine's zone, without naming it. Given `today`, it leaves out what that makes plain."""
    if at is None:
        return ""
    local = _in_zone(at)
    if today is None:
        return local.strftime("%Y-%m-%d %H:%M:%S")
    if local.date() == today:
        return local.strftime("%H:%M:%S")
    return local.strftime("%b %d %H:%M" if abs(local.date() - today).days < 180 else "%Y-%m-%d %H:%M")


def local_zone_name(at: datetime) -> str:
    """Return the short name of the machine's zone at an instant, such as `CEST`."""
    return _in_zone(at).strftime("%Z")


def _in_zone(at: datetime, timezone: str | None = None) -> datetime:
    local_zone = zone(timezone) if timezone else None
    try:
        return at.astimezone(local_zone)
    except (OverflowError, ValueError):  # a job's position may be `datetime.min` or `max`, which only UTC can show
        return at


def format_span(start: datetime | Micros | None, end: datetime | Micros | None) -> str:
    return f"{format_instant(start)} → {format_instant(end)}" if end else ""


def format_position(value: object) -> str:
    """Write a position: an instant, or a JSON value."""
    return format_instant(value) if isinstance(value, datetime) else json.dumps(value, ensure_ascii=False)


def format_relative(ahead: int) -> str:
    """Write a number of seconds from now: `in 5m`, `2h ago`, `now`."""
    return f"in {format_elapsed(ahead)}" if ahead > 0 else f"{format_elapsed(-ahead)} ago" if ahead else "now"


def plural(count: int, noun: str, many: str | None = None) -> str:
    """Write a count with its noun: `1 run`, `1,200 runs`."""
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def either(names: Sequence[str]) -> str:
    """Write `ann, bo or cy`."""
    return " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def sentence(text: str) -> str:
    """End a text with a full stop, unless it has its own mark."""
    return text if text.endswith((".", "?", "!")) else f"{text}."


def command_line(*words: object) -> str:
    """Write a `duly` command that can be pasted into a shell."""
    return shlex.join(["duly", *map(str, words)])


def abridged(names: Sequence[str], most: int, *, at_least: bool = False) -> str:
    """Write the first names of a list, and count the rest: `a, b and 3 more`."""
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {'at least ' * at_least}{rest:,} more" if rest > 0 else "")


def error_words(error: BaseException) -> str:
    """Put an exception into words for a person: without its class or number where its message says enough."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if callable(listed := getattr(error, "errors", None)):  # pydantic's own text has several lines and a link
        return "; ".join(": ".join([*map(str, each["loc"][:1]), each["msg"]]) for each in listed())
    if isinstance(error, KeyError):
        return f"{error} is missing"
    return str(error).rstrip(".") or type(error).__name__
