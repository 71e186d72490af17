"""A Context for calling a function directly, with no scheduler and no store."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from duly.errors import BadValue
from duly.execution.attempt import AttemptState
from duly.execution.context import Context
from duly.execution.job import Job, Stop
from duly.execution.process.parent_handler import ChildRequestHandler
from duly.execution.scope import Scope
from duly.model.runs import positions as position_values
from duly.model.runs.business_date import local_date
from duly.model.runs.outcome import LogLine, Measures
from duly.model.runs.positions import Position
from duly.model.secrets import verbatim
from duly.model.tasks.task import Task
from duly.timing.instants import Micros

_OUTPUT_LIMIT = 2**31


class _Recorder:
    """Keeps what a worker would store."""

    def __init__(self) -> None:
        self.lines: list[LogLine] = []
        self.measures = Measures()

    def log(self, lines: Sequence[LogLine]) -> None:
        self.lines += lines

    def measure(self, measures: Measures) -> None:
        self.measures = measures

    def save_note(self, key: str, value: Any) -> None:
        """The attempt keeps its own copy."""


class _NeverWaits(ChildRequestHandler):
    __slots__ = ()

    def wait_for_stop(self, seconds: float) -> bool:
        return self.scope.halted() is not None


class FakeContext(Context):
    """A Context that keeps what the function reports, for the test to look at. Its `sleep` returns at once."""

    def __init__(self, scope: Scope, recorder: _Recorder) -> None:
        super().__init__(scope.info(), _NeverWaits(scope))
        self._scope, self._recorder = scope, recorder

    @property
    def logged(self) -> list[tuple[str, str]]:
        """The level and the text of each line that went to `log`."""
        return [(line.level, line.text) for line in self._recorder.lines]

    @property
    def counts(self) -> dict[str, int]:
        """The totals of `count`, as `read`, `written` and `errors`."""
        totals = self._recorder.measures
        return {"read": totals.rows_read or 0, "written": totals.rows_written or 0, "errors": totals.errors or 0}

    def cancel(self) -> None:
        """Make `cancelled` true from now on."""
        self._scope.stop.request("cancelled")


def context(
    *,
    params: Mapping[str, Any] | None = None,
    window: tuple[datetime | str, datetime | str] | None = None,
    task: str = "test",
    run_id: int = 1,
    attempt: int = 1,
    due_at: datetime | str | None = None,
    business_date: date | str | None = None,
    timezone: str = "UTC",
    item: Any = None,
    previous_result: Any = None,
    cause: Mapping[str, Any] | None = None,
    results: Mapping[str, Any] | None = None,
    positions: Mapping[str, Any] | None = None,
    connections: Mapping[str, str] | None = None,
    folder: str | Path = ".",
) -> FakeContext:
    """Make a Context to pass to a function. A time is an aware datetime, or text that is read in `timezone`.

    `due_at` is by default the window's end, or now. `connections` maps names to URLs.
    """
    from duly.service.context import business_date_of, instant

    now = instant(datetime.now(UTC), 0)
    span: tuple[Micros, Micros] | None = None
    if window is not None:
        start, end = window
        span = instant(start, now, timezone), instant(end, now, timezone)
        if span[0] >= span[1]:
            raise BadValue(f"The window's start, {start}, must be before its end, {end}.")
    due = instant(due_at, now, timezone) if due_at else span[1] if span else now
    day = (
        business_date_of(business_date, now, timezone)
        if business_date
        else local_date(span[0] if span else due, timezone)
    )
    stored = {
        key: Position(value=position_values.encode(key, value), version=1) for key, value in (positions or {}).items()
    }
    recorder = _Recorder()
    job = Job(
        task,
        run_id,
        attempt,
        due,
        due,
        verbatim(dict(params or {})),
        timezone,
        connections or {},
        Stop(),
        recorder,
        day,
    )
    job.window, job.previous_result, job.cause, job.acquire_positions = span, previous_result, cause, lambda: stored
    scope = Scope.of(
        Task(python="tests:function", folder=str(Path(folder).absolute())), AttemptState(job, _OUTPUT_LIMIT)
    )
    scope.item, scope.results = item, results
    return FakeContext(scope, recorder)
