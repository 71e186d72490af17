"""Formatting for the command line alone. Times are the machine's local ones."""

import json
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from duly.cli.output.terminal import width
from duly.text import command_line, format_elapsed, format_instant

_MOST_NAMED = 10


class Clock:
    """Formats times for a table: short on a terminal, and all of one form in a pipe."""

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


def seconds_since(at: datetime) -> float:
    return datetime.now().timestamp() - at.timestamp()


def with_distance(at: datetime | None) -> str:
    """Write an instant, and how long ago or ahead it is."""
    if at is None:
        return ""
    past = round(seconds_since(at))
    distance = f"{format_elapsed(past)} ago" if past > 0 else f"in {format_elapsed(-past)}" if past else "now"
    return f"{format_instant(at)} ({distance})"


def size(count: int | None) -> str:
    from rich.filesize import decimal

    return "" if count is None else decimal(count)


def listed(names: Sequence[str]) -> str:
    """Join the first few names, and count the rest."""
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def joined(*parts: str | None, by: str = ", ") -> str:
    return by.join(part for part in parts if part)


def json_text(value: Any) -> str:
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def backticked(*words: object) -> str:
    """Write a command that can be pasted, whatever the names in it, between backticks."""
    return f"`{command_line(*words)}`"
