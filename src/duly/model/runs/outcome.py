"""What an attempt leaves behind."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from duly.model.runs.positions import Positions
from duly.model.runs.state import Level
from duly.model.tasks.approval import ApproveSpec
from duly.model.tasks.conditions import Condition
from duly.timing.instants import Micros

LARGEST_RESULT = 64 * 1024
MAX_MEASURE = 2**62
ROW_MEASURES = ("rows_read", "rows_written", "read_time", "write_time")
WARNING = "warning"
"""The reason of a success that has something to point out."""

FailureLabels = frozenset[str | int | None]
"""What `retries.on` may call one failure: its reason, its exit code, and the reasons of the steps around it."""


@dataclass(slots=True)
class Measures:
    rows_read: int | None = None
    rows_written: int | None = None
    read_time: Micros | None = None
    write_time: Micros | None = None
    errors: int | None = None
    cpu_time: Micros | None = None
    peak_memory: int | None = None
    progress: float | None = None
    """From 0 to 1."""

    def plus(self, earlier: Mapping[str, int] | None) -> "Measures":
        """Return these measures with those of earlier attempts: the higher peak of memory, and the sum of the rest."""
        total = replace(self)
        for name, amount in (earlier or {}).items():
            own = getattr(self, name) or 0
            setattr(total, name, max(own, amount) if name == "peak_memory" else min(own + amount, MAX_MEASURE))
        return total


@dataclass(slots=True)
class Outcome:
    state: Literal["succeeded", "failed", "cancelled", "skipped"] = "succeeded"
    reason: str | None = None
    message: str | None = None
    """One line for people, with secrets masked."""
    exit_code: int | None = None
    result: Any = None
    """JSON, of at most LARGEST_RESULT bytes."""
    measures: Measures | None = None
    positions: Positions | None = None
    """Committed with the outcome whatever its state, so it holds only what has really been read."""
    unmet: Condition | None = None
    """With `skipped`: the condition that did not hold."""
    retry_after: Micros | None = None
    """With `failed`: the least wait before a retry, as a server's Retry-After asks."""
    approval: tuple[str, ApproveSpec] | None = None
    """The step at which the attempt has stopped to ask. The state is `failed`, so that nothing takes it for done."""
    failed_parts: frozenset[FailureLabels] = frozenset()
    """With `step_failed` and `items_failed`: how those steps or items failed."""

    def failure_labels(self) -> frozenset[FailureLabels]:
        """Return the labels of each failure that is behind this one."""
        if self.failed_parts and self.reason in ("step_failed", "items_failed"):
            return frozenset(labels | {self.reason} for labels in self.failed_parts)
        return frozenset([frozenset([self.reason, self.exit_code] if self.reason == "exit_code" else [self.reason])])


class LogLine(NamedTuple):
    level: Level
    text: str
    step: str | None = None
    item: str | None = None


@dataclass(slots=True)
class Part:
    """The durable record of a step or an item. A run has one for each (step, item); '' stands for none."""

    step: str
    item: str
    state: Literal["waiting", "running", "succeeded", "failed", "cancelled", "skipped", "undone", "undo_failed"]
    attempt: int
    position: int = 0
    """The order in which parts began, over all attempts. Undoing goes the other way."""
    started_at: Micros | None = None
    ended_at: Micros | None = None
    reason: str | None = None
    message: str | None = None
    exit_code: int | None = None
    result: Any = None
    value: Any = None
    """The item itself, so that a retry or an undo needs no new listing."""
