from typing import Literal

from duly.model.states import Origin
from duly.service.views import Instant, View


class ForecastRun(View):
    task: str
    project: str
    state: Literal["runs", "running", "skipped", "missed", "failed", "blocked"]
    """`running` is under way already. `blocked` does not get to start within the span."""
    origin: Origin
    due_at: Instant
    nominal_at: Instant
    """Before calendar moves and jitter."""
    starts_at: Instant | None
    ends_at: Instant | None
    measured: bool
    """Whether the duration comes from the task's history."""
    count: int
    """The occurrences that a skipped or missed row stands for."""
    reason: str | None
    """Why it is skipped, or what it waits for, as a keyword."""
    note: str | None
    """The same in words, with its cause and any calendar move."""
    conditional: bool
    """It, or a run that sets it off, depends on a file or a command that cannot be foreseen."""
    after: str | None
    """The task whose event sets it off."""
    timetable: str | None
    run_id: int | None
    """For a run that is queued or running already."""


class ForecastSummary(View):
    """A task whose runs are not listed one by one."""

    task: str
    project: str
    schedule: str | None
    count: int | None
    """Its occurrences within the span, where they can be counted."""
    first_at: Instant | None
    note: str


class Forecast(View):
    since: Instant
    until: Instant
    """Earlier than was asked for if the forecast had to be cut off."""
    complete: bool
    """Whether every run of the span is listed."""
    runs: list[ForecastRun]
    summaries: list[ForecastSummary]
    notes: list[str]
    """What was assumed, and what was left out."""
