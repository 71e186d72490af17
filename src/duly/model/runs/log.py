"""The two lines that frame each attempt's log. They are derived from the run's row, not stored with every run.

A line of the log as it is read, whether it was stored or is told by a run's row.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from duly.errors import BadValue
from duly.model.runs.state import LEVELS, Level
from duly.timing.instants import Micros


def started_line(attempt: int) -> str:
    return "Started" if attempt <= 1 else f"Started attempt {attempt}"


def ended_line(state: str, reason: str | None, message: str | None, duration: Micros | None) -> tuple[Level, str]:
    """`duration` is None for a run that never started."""
    took = f"{round((duration or 0) / 1000)} ms"
    if state == "succeeded":
        return "info", f"Completed in {took}"
    levels: dict[str, Level] = {"failed": "error", "missed": "warning"}
    head = state.capitalize() if duration is None else f"{state.capitalize()} after {took}"
    return levels.get(state, "notice"), f"{head} ({reason})" + (f": {message}" if message else "")


OPENING, OUTPUT, CLOSING = range(3)


class Place(NamedTuple):
    """Where a line stands among all others. A derived line keeps its place when a retry stores it."""

    at: Micros
    run_id: int
    claim: int
    rank: int
    number: int
    """The id of a line of output, and the instant of an opening or closing one."""

    def key(self, one_run: bool) -> tuple[int, ...]:
        """Within a run the order of writing counts: its instants are reckoned back from when they were stored."""
        return self[2:] if one_run else self

    def cursor(self) -> str:
        return "_".join(map(str, self))

    @classmethod
    def parse(cls, cursor: str) -> "Place":
        if not re.fullmatch(r"([0-9]{1,18}_){2}[0-9]{1,9}_[0-2]_[0-9]{1,18}", cursor):
            raise BadValue(f"{cursor[:100]!r} is not a cursor. Pass the `cursor` of a line of the log.")
        return cls(*map(int, cursor.split("_")))


class LogEntry(NamedTuple):
    place: Place
    level: str
    task: str
    attempt: int
    text: str
    step: str | None = None
    item: str | None = None


@dataclass(frozen=True, slots=True)
class LogFilter:
    task: str | None = None
    run: int | None = None
    projects: Collection[str] | None = None
    step: str | None = None
    since: Micros | None = None
    until: Micros | None = None
    levels: Collection[str] = LEVELS
    text: str = ""
    """In lower case."""

    @property
    def is_broad(self) -> bool:
        return self.task is None and self.run is None

    def admits(self, entry: LogEntry) -> bool:
        """For a line that is known to be of the right task, run and project."""
        return (
            entry.level in self.levels
            and self.step in (None, entry.step)
            and (self.since is None or entry.place.at >= self.since)
            and (self.until is None or entry.place.at <= self.until)
            and self.text in entry.text.lower()
        )


def opening(run: Any) -> LogEntry:
    place = Place(run.started_at, run.id, run.claims, OPENING, run.started_at)
    return LogEntry(place, "info", run.task, run.attempt, started_line(run.attempt))


def closing(run: Any) -> LogEntry:
    duration = None if run.started_at is None else run.ended_at - run.started_at
    level, text = ended_line(run.state, run.reason, run.message, duration)
    if run.errors and run.state != "failed":  # they show in the Errors trend, so they need an error line
        level, text = "error", f"{text}; counted {run.errors} error{'s' * (run.errors != 1)}"
    return LogEntry(Place(run.ended_at, run.id, run.claims, CLOSING, run.ended_at), level, run.task, run.attempt, text)


def frame(run: Any) -> Iterator[LogEntry]:
    """What the row tells of its latest attempt so far."""
    if run.started_at is not None:
        yield opening(run)
    if run.ended_at is not None:
        yield closing(run)


def words_beyond(text: str, usual: str) -> list[str]:
    """The words of a search that no part of `usual` can match."""
    return [word for word in re.findall(r"[^\W\d_]+", text) if word not in usual.lower()]
