"""Formatting for the command line alone. Times are the machine's local ones."""

import json
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

from duly.cli.output.terminal import note, width
from duly.text import command_line, format_in_table, format_instant, format_relative, local_zone_name

_MAX_NAMED = 10


class Clock:
    """Formats times for a table: short on a terminal, and all of one form in a pipe."""

    def __init__(self) -> None:
        self._today = date.today() if width() else None
        self._zones: set[str] = set()

    def __call__(self, at: datetime | None) -> str:
        if at:
            self._zones.add(local_zone_name(at))
        return format_in_table(at, self._today)

    def span(self, start: datetime | None, end: datetime | None) -> str:
        return f"{self(start)} → {self(end)}" if start or end else ""

    def note_zone(self) -> None:
        """Name the zone of the times so far. It goes to standard error, so a pipe gets only the rows."""
        if self._zones:
            note(f"Times are in this machine's zone ({'/'.join(sorted(self._zones))}).")


def seconds_since(at: datetime) -> float:
    return datetime.now().timestamp() - at.timestamp()


def with_distance(at: datetime | None) -> str:
    """Write an instant, and how long ago or ahead it is."""
    return f"{format_instant(at)} ({format_relative(-round(seconds_since(at)))})" if at else ""


def with_aside(text: str | None, aside: str | None) -> str:
    """Write `text (aside)`, leaving out whichever is empty."""
    return joined(text, aside and f"({aside})", by=" ")


def size(count: int | None) -> str:
    from rich.filesize import decimal

    return "" if count is None else decimal(count)


def listed(names: Sequence[str]) -> str:
    """Join the first few names, and count the rest."""
    more = len(names) - _MAX_NAMED
    return ", ".join(names[:_MAX_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def joined(*parts: str | None, by: str = ", ") -> str:
    return by.join(part for part in parts if part)


def json_text(value: Any) -> str:
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def backticked(*words: object) -> str:
    """Write a command that can be pasted, whatever the names in it, between backticks."""
    return f"`{command_line(*words)}`"
