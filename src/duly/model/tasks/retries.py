"""A task's retry policy, with exponential backoff."""

from datetime import timedelta
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from duly.errors import BadValue
from duly.model.actions.command import read_exit_code
from duly.model.runs.outcome import Outcome
from duly.model.validation.fields import Definition, Duration, one_or_many, or_just
from duly.timing.text import did_you_mean, listed, shown

REASONS = (
    "exit_code", "exception", "crashed", "could_not_start", "timeout", "bad_result", "worker_lost", "not_recorded",
    "connection", "connection_lost", "sql", "http", "files", "celery", "file_gone", "file_changed",
    "step_failed", "items_failed", "undo_failed",
    "max_runtime", "min_runtime", "start_within", "finish_by", "rows_written", "max_memory",
)  # fmt: skip
"""The reasons for which an attempt fails."""


def _code_or_reason(value: Any) -> int | str:
    if not isinstance(value, str) or value.strip().isdecimal():
        return read_exit_code(value)
    if (reason := value.strip().lower()) not in REASONS:
        hint = did_you_mean(reason, REASONS) or f" The reasons are {listed(REASONS)}"
        raise BadValue(f"{shown(value)} is neither an exit code nor the reason of a failure.{hint}")
    return reason


_Failures = Annotated[tuple[Annotated[int | str, BeforeValidator(_code_or_reason)], ...], Field(min_length=1)]


class Retries(Definition):
    """How a failed run or step is retried. The short form is just the count."""

    count: int = Field(default=0, ge=0, le=1_000_000)
    """The number of attempts after the first."""
    delay: Duration = timedelta(seconds=10)
    """The wait before the first retry. It doubles each time."""
    max_delay: Duration | None = None
    """The longest wait. By default one hour, or `delay` if that is longer."""
    on: Annotated[_Failures, one_or_many(int | str)] | None = None
    """Retry only for these exit codes and reasons, such as `[75, timeout, worker_lost]`. By default for all."""

    def allows(self, outcome: Outcome, failures: int) -> bool:
        """Return whether this outcome, the last of so many failures, is tried again.

        A retry repeats every failed step or item, so each of them must have failed in a way that `on` lists.
        """
        if outcome.state != "failed" or failures > self.count:
            return False
        return self.on is None or not any(labels.isdisjoint(self.on) for labels in outcome.failure_labels())

    def delay_after(self, failures: int) -> timedelta:
        longest = max(self.delay, timedelta(hours=1)) if self.max_delay is None else self.max_delay
        # In float seconds and with a capped exponent, since timedelta overflows long before max_delay applies.
        seconds = self.delay.total_seconds() * 2.0 ** min(failures - 1, 60)
        return timedelta(seconds=min(seconds, longest.total_seconds()))


RetriesField = Annotated[Retries, or_just("count", Retries | int)]
