"""Rules that decide which of a task's ended runs to delete."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, Self

from duly.model.runs.state import FAILURES, RunState
from duly.model.settings import Settings
from duly.timing.instants import DAY, Micros, span

# Longer than any period of a timetable that is still open, which shows these runs.
TIMETABLE_RUNS_STAY = 35 * DAY


class RetentionRule(Protocol):
    """Decides whether to delete a run."""

    def of(self, task: str) -> "RetentionRule":
        """Return the rule for one task's runs."""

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
    own: Mapping[str, "Retention"] = field(default_factory=dict)
    """The rules of the tasks that have their own."""

    @classmethod
    def at(cls, now: Micros, settings: Settings, own: Mapping[str, tuple[int | None, Micros | None]]) -> Self:
        """`own` has each task's `keep_runs` and `keep_runs_for`, which replace the settings."""

        def limits(keep: int | None, keep_for: Micros | None) -> tuple[int, Micros, Micros]:
            keep_for = keep_for or span(settings.keep_runs_for)
            return keep or settings.keep_runs, now - keep_for, now - max(keep_for, span(settings.keep_failures_for))

        return cls(*limits(None, None), {task: cls(*limits(*given)) for task, given in own.items()})

    def of(self, task: str) -> "Retention":
        return self.own.get(task, self)

    def group(self, state: str) -> str:
        return state

    def dooms(self, state: str, ended_at: Micros, newer: int) -> bool:
        return newer >= self.keep or ended_at <= (self.failures_before if state in FAILURES else self.runs_before)


@dataclass(frozen=True, slots=True)
class Purge:
    """The manual rule: delete a run only when it is both old enough and beyond the number to keep."""

    keep: int
    before: Micros

    def of(self, task: str) -> Self:
        return self

    def group(self, state: str) -> str:
        return "not run" if state in (RunState.SKIPPED, RunState.MISSED) else "run"

    def dooms(self, state: str, ended_at: Micros, newer: int) -> bool:
        return newer >= self.keep and ended_at <= self.before
