"""A run's log as it is read. Each attempt's opening and closing lines are derived from the run's row, not stored."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from duly.errors import BadValue
from duly.model.permissions import EVERYTHING, Visibility
from duly.model.runs.overrides import MARKED
from duly.model.runs.state import LEVELS, Level, RunState
from duly.text import plural
from duly.timing.instants import Micros

OPENING, OUTPUT, CLOSING = range(3)


class LogPosition(NamedTuple):
    """Where a line stands among all others. A derived line keeps its position when a retry stores it."""

    at: Micros
    run_id: int
    fencing_token: int
    rank: int
    number: int
    """The id of a line of output, and the instant of an opening or closing one."""

    def key(self, one_run: bool) -> tuple[int, ...]:
        """Return the sort key. Within a run the order of writing counts, as its instants are only estimated."""
        return (self.fencing_token, self.rank, self.number) if one_run else self

    def cursor(self) -> str:
        return "_".join(map(str, self))

    @classmethod
    def parse(cls, cursor: str) -> "LogPosition":
        if not re.fullmatch(r"([0-9]{1,18}_){2}[0-9]{1,9}_[0-2]_[0-9]{1,18}", cursor):
            raise BadValue(f"{cursor[:100]!r} is not a cursor. Pass the `cursor` of a line of the log.")
        return cls(*map(int, cursor.split("_")))


class LogEntry(NamedTuple):
    position: LogPosition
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
    visible: Visibility = EVERYTHING
    step: str | None = None
    since: Micros | None = None
    until: Micros | None = None
    levels: Collection[str] = LEVELS
    text: str = ""
    """In lower case."""

    @property
    def is_broad(self) -> bool:
        return self.task is None and self.run is None

    def matches(self, entry: LogEntry) -> bool:
        """Test a line that is known to be of the right task, run and project."""
        return (
            entry.level in self.levels
            and self.step in (None, entry.step)
            and (self.since is None or entry.position.at >= self.since)
            and (self.until is None or entry.position.at <= self.until)
            and self.text in entry.text.lower()
        )


class AttemptSummary(NamedTuple):
    """The columns of a run from which its latest attempt's opening and closing lines are derived."""

    id: int
    task: str
    fencing_token: int
    attempt: int
    state: RunState
    reason: str | None
    message: str | None
    errors: int | None
    started_at: Micros | None
    ended_at: Micros | None

    def lines(self) -> Iterator[LogEntry]:
        """Yield the opening line if the attempt has started, and the closing one if it has ended."""
        if self.started_at is not None:
            yield self._line(self.started_at, OPENING, "info", started_line(self.attempt))
        if self.ended_at is not None and self.reason != MARKED:  # a mark stores the line of the real end
            duration = None if self.started_at is None else self.ended_at - self.started_at
            level, text = ended_line(self.state, self.reason, self.message, duration)
            if self.errors and self.state != RunState.FAILED:  # they show in the Errors trend, so they need such a line
                level, text = "error", f"{text}; counted {plural(self.errors, 'error')}"
            yield self._line(self.ended_at, CLOSING, level, text)

    def _line(self, at: Micros, rank: int, level: str, text: str) -> LogEntry:
        return LogEntry(LogPosition(at, self.id, self.fencing_token, rank, at), level, self.task, self.attempt, text)


def started_line(attempt: int) -> str:
    return "Started" if attempt <= 1 else f"Started attempt {attempt}"


def ended_line(state: RunState, reason: str | None, message: str | None, duration: Micros | None) -> tuple[Level, str]:
    """Return a closing line's level and text. `duration` is None for a run that never started."""
    took = f"{round((duration or 0) / 1000)} ms"
    if reason == "approval":
        return "notice", f"Stopped after {took}. {message}"
    if state == RunState.SUCCEEDED:
        return "info", f"Completed in {took}"
    levels: dict[RunState, Level] = {RunState.FAILED: "error", RunState.MISSED: "warning"}
    head = state.capitalize() if duration is None else f"{state.capitalize()} after {took}"
    return levels.get(state, "notice"), f"{head} ({reason})" + (f": {message}" if message else "")
