"""The optional details of a run. They are stored as JSON, so what SQL filters on is a column instead."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, NotRequired, Self, TypedDict

from duly.model.runs.overrides import Override
from duly.text import either, format_instant
from duly.timing.instants import Micros


class Cause(TypedDict):
    """The event, breach, file or webhook that started a run, as the job sees it."""

    type: str
    task: str | None
    run_id: int | None
    result: NotRequired[Any]
    runs: NotRequired[dict[str, int | None]]
    results: NotRequired[dict[str, Any]]
    window: NotRequired[dict[str, str]]
    """The `start` and `end` of that run's window, if it had one."""
    windows: NotRequired[dict[str, dict[str, str]]]
    expectation: NotRequired[str]
    message: NotRequired[str]
    path: NotRequired[str]
    """With `size` and `modified_at`: the file that arrived."""
    size: NotRequired[int]
    modified_at: NotRequired[str]
    body: NotRequired[Any]
    """With `event` and `delivery`: what a webhook was sent."""
    event: NotRequired[str | None]
    delivery: NotRequired[str | None]


class FileOrigin(NamedTuple):
    """The file that started a run. Its path is not stored, since the glob may hold a secret."""

    glob: str
    name: str
    """Its path below the glob's fixed part."""
    stamp: str
    digest: str


class TimetableOrigin(NamedTuple):
    """The timetable entry that started a run."""

    name: str
    entry: str
    period: int
    ignores_suspension: Micros | None = None
    """When the suspension began during which a person started this run."""


class WindowBasis(NamedTuple):
    """What a run's window was computed from."""

    watermark: Micros
    moves: int
    """How often the watermark had been moved by hand."""
    start: Micros
    """With `goal`: the whole span that the window is a chunk of."""
    goal: Micros


class ConditionWait(NamedTuple):
    """A run's wait for a condition to hold."""

    since: Micros
    until: Micros
    unmet: str


class ApprovalWait(NamedTuple):
    """A run's wait at an `approve` step."""

    step: str
    message: str | None
    by: Sequence[str]
    not_starter: bool
    since: Micros
    until: Micros | None

    @property
    def answerers(self) -> str:
        return either(self.by) or "an operator"

    def describe(self, timezone: str) -> str:
        """Return the words that complete "It waits for"."""
        until = f", until {format_instant(self.until, timezone, short=True)}" if self.until else ""
        return f"{self.answerers} to approve the step {self.step}{until}"

    def has_expired(self, now: Micros) -> bool:
        return self.until is not None and self.until <= now


class StopRequest(NamedTuple):
    """How a running run is to end once its worker has stopped the job."""

    state: Literal["cancelled", "failed"]
    reason: str
    message: str


class RunOptions(NamedTuple):
    """How a run was started, and what it carries from one attempt to the next."""

    started_by: str | None = None
    literal_params: bool = False
    """A person gave the parameters, so `${env:…}` in them stays text."""
    ignore_conditions: bool = False
    fixed_date: bool = False
    """A person gave the business date, so a window does not change it."""
    subtask_revisions: Mapping[str, int] | None = None
    """The pinned revisions of the tasks that are this run's steps."""
    cause: Cause | None = None
    timetable: TimetableOrigin | None = None
    file: FileOrigin | None = None
    item: str | None = None
    """The file that a person named, in starting a task that has a `file` trigger."""
    window: WindowBasis | None = None
    backfill_id: int | None = None
    first_chunk_id: int | None = None
    """For the later chunks of a long window: the run of the first."""
    condition_wait: ConditionWait | None = None
    undo_only: bool = False
    """The next attempt only undoes what a lost worker left of an atomic run."""
    recoveries: int = 0
    """How often the run was taken over from a lost worker."""
    retried_at: Micros | None = None
    earlier_measures: Mapping[str, int] | None = None
    """The totals of the earlier attempts, if the next one continues their work."""
    traceparent: str | None = None
    """Of the span in which the run was queued."""
    approval: ApprovalWait | None = None
    overrides: Sequence[Override] = ()

    @property
    def starters(self) -> set[str | None]:
        """Whoever started the run by hand, or has overruled anything in it."""
        return {self.started_by, *(each["by"] for each in self.overrides)}

    def with_override(self, override: Override) -> Self:
        return self._replace(overrides=[*self.overrides, override])

    def to_data(self) -> dict[str, Any] | None:
        """Return the options that are set as JSON values, or None if there are none."""
        given = {name: value for name, value in self._asdict().items() if value}
        return {name: value._asdict() if name in _NESTED else value for name, value in given.items()} or None

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        values = {name: _NESTED[name](**value) if name in _NESTED else value for name, value in data.items()}
        return cls(**values)


_NESTED: dict[str, Any] = {
    "timetable": TimetableOrigin,
    "window": WindowBasis,
    "condition_wait": ConditionWait,
    "file": FileOrigin,
    "approval": ApprovalWait,
}

NO_OPTIONS = RunOptions()
