"""What the worker hands to `execute`: the run's values, a way to be stopped, and a way to report."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from duly.execution.project_access import UNLIMITED, ProjectAccess
from duly.execution.tracing import SpanFacts
from duly.model.runs.outcome import LogLine, Measures
from duly.model.runs.positions import Position
from duly.timing.instants import Micros

if TYPE_CHECKING:
    from opentelemetry.trace import Span

STALE = "stale"
"""The reason for a stop when the attempt has passed to another worker. It ends even an undo."""

# One lock for all: stopping is rare, and a lock for each of many thousand runs a second is not free.
_STOP_LOCK = threading.Lock()


class Stop:
    """A request to end a job early. The first reason is kept."""

    __slots__ = ("_listeners", "reason")

    def __init__(self) -> None:
        self.reason: str | None = None
        self._listeners: list[Callable[[], None]] = []

    def request(self, reason: str) -> None:
        with _STOP_LOCK:
            if self.reason is not None:
                return
            self.reason = reason
            listeners = list(self._listeners)
        for listener in listeners:
            listener()

    @contextmanager
    def calling(self, listener: Callable[[], None]) -> Iterator[None]:
        """Call `listener`, which must not block, if a stop is or was requested. It may come just after the block."""
        with _STOP_LOCK:
            self._listeners.append(listener)
            already = self.reason is not None
        if already:
            listener()
        try:
            yield
        finally:
            with _STOP_LOCK:
                self._listeners.remove(listener)


class Reporter(Protocol):
    """Takes a job's log, measures and notes to the store. Safe in any thread."""

    def log(self, lines: Sequence[LogLine]) -> None:
        """Queue lines without blocking. They are stored as they are, so mask and cap them first."""

    def measure(self, measures: Measures) -> None:
        """Queue the run's totals so far, without blocking."""

    def save_note(self, key: str, value: Any) -> None:
        """Commit a JSON value for later attempts of this run, and wait for that. None removes it."""


@dataclass(slots=True)
class Job:
    """The input of one attempt."""

    task: str
    run_id: int
    attempt: int
    due_at: Micros
    nominal_at: Micros
    params: Mapping[str, Any]
    timezone: str
    connections: Mapping[str, str]
    """URLs by name, with their secrets not yet resolved."""
    stop: Stop
    reporter: Reporter
    business_date: str
    window: tuple[Micros, Micros] | None = None
    lookback: Micros = 0
    """The part of the window that lies before the watermark."""
    positions: Mapping[str, Micros] | None = None
    """Those that follow the watermark. An absent key has the watermark's value."""
    acquire_positions: Callable[[], Mapping[str, Position] | int] = dict
    """Returns all positions, which are then this attempt's alone; or the id of the run that is using them."""
    notes: Mapping[str, Any] | None = None
    previous_result: Any = None
    """Of the task's last successful run."""
    cause: Mapping[str, Any] | None = None
    """The event that triggered the run: `type`, `task`, `run_id`, `result`, and `results` by task."""
    item: str | None = None
    """The path of the file that started the run."""
    queued_by: str | None = None
    """The W3C `traceparent` of the code that queued the run."""
    span: "Span | None" = None
    """The attempt's, where the program has set OpenTelemetry up."""
    access: ProjectAccess = UNLIMITED

    @property
    def span_facts(self) -> SpanFacts:
        return SpanFacts(self.task, self.run_id, self.attempt, self.queued_by)
