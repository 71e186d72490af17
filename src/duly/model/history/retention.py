"""Rules that decide which of a task's ended runs to delete."""

from dataclasses import dataclass
from typing import Protocol, Self

from duly.model.runs.state import FAILURES, RunState
from duly.model.settings import Settings
from duly.timing.instants import DAY, Micros, span

# Longer than any period of a timetable that is still open, which shows these runs.
TIMETABLE_RUNS_STAY = 35 * DAY


class RetentionRule(Protocol):
    """Decides whether to delete a run."""

    def group(self, state: str) -> str:
        """Return the group in which runs of this state are counted."""

    def dooms(self, state: str, ended_at: Micros, newer: int) -> bool:
        """Return whether to delete the run. `newer` is how many later runs its group has."""


@dataclass(frozen=True, slots=True)
class Retention:
    """The automatic rule: delete a run that is too old, or beyond the number to keep."""

    keep: int
    runs_before: Micros
    failures_before: Micros

    @classmethod
    def at(cls, now: Micros, settings: Settings) -> Self:
        failures_for = max(settings.keep_failures_for, settings.keep_runs_for)
        return cls(settings.keep_runs, now - span(settings.keep_runs_for), now - span(failures_for))

    @property
    def crowded(self) -> int:
        """The run count that triggers pruning. Counting reads every run, so it waits for a tenth more than `keep`."""
        return self.keep + self.keep // 10

    def group(self, state: str) -> str:
        return state

    def dooms(self, state: str, ended_at: Micros, newer: int) -> bool:
        return newer >= self.keep or ended_at <= (self.failures_before if state in FAILURES else self.runs_before)


@dataclass(frozen=True, slots=True)
class Purge:
    """The manual rule: delete a run only when it is both old enough and beyond the number to keep."""

    keep: int
    before: Micros

    def group(self, state: str) -> str:
        return "not run" if state in (RunState.SKIPPED, RunState.MISSED) else "run"

    def dooms(self, state: str, ended_at: Micros, newer: int) -> bool:
        return newer >= self.keep and ended_at <= self.before
