"""Times, lengths and amounts as people read them. Times are the machine's local ones."""

import json
import shlex
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from duly.cli.output.terminal import width

_MOST_NAMED = 10


def moment(at: datetime | None) -> str:
    """In full, for a sentence or a detail."""
    return at.astimezone().strftime("%Y-%m-%d %H:%M:%S %Z") if at else ""


class Clock:
    """Times for a table: short on a terminal, and all of one form in a pipe."""

    def __init__(self) -> None:
        self._today = date.today() if width() else None

    def __call__(self, at: datetime | None) -> str:
        if at is None:
            return ""
        local = at.astimezone()
        if self._today is None:
            return local.strftime("%Y-%m-%d %H:%M:%S")
        if local.date() == self._today:
            return local.strftime("%H:%M:%S")
        return local.strftime("%b %d %H:%M" if abs(local.date() - self._today).days < 180 else "%Y-%m-%d %H:%M")

    def span(self, start: datetime | None, end: datetime | None) -> str:
        return f"{self(start)} → {self(end)}" if start or end else ""


def length(seconds: float | None) -> str:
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


def seconds_since(at: datetime) -> float:
    return datetime.now().timestamp() - at.timestamp()


def with_distance(at: datetime | None) -> str:
    if at is None:
        return ""
    past = round(seconds_since(at))
    return f"{moment(at)} ({f'{length(past)} ago' if past > 0 else f'in {length(-past)}' if past else 'now'})"


def size(count: int | None) -> str:
    from rich.filesize import decimal

    return "" if count is None else decimal(count)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def joined(*parts: str | None, by: str = ", ") -> str:
    return by.join(part for part in parts if part)


def as_json(value: Any) -> str:
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def typed(*words: object) -> str:
    """A command that can be pasted, whatever the names in it."""
    return f"`duly {shlex.join(map(str, words))}`"
