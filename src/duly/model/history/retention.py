"""Which of a task's ended runs have been kept long enough."""

from dataclasses import dataclass
from typing import Protocol, Self

from duly.model.settings import Settings
from duly.timing.instants import DAY, Micros, span

FAILURES = ("failed", "missed")
# Longer than any period of a timetable that is still open, which shows these runs.
TIMETABLE_RUNS_STAY = 35 * DAY


class RetentionRule(Protocol):
    def group(self, state: str) -> str:
        """The runs of one group are counted together."""

    def dooms(self, state: str, ended_at: Micros, newer: int) -> bool:
        """`newer` is how many later runs its group has."""


@dataclass(frozen=True, slots=True)
class Retention:
    """A run goes when it is too old or one too many."""

    keep: int
    runs_before: Micros
    failures_before: Micros

    @classmethod
    def at(cls, now: Micros, settings: Settings) -> Self:
        failures_for = max(settings.keep_failures_for, settings.keep_runs_for)
        return cls(settings.keep_runs, now - span(settings.keep_runs_for), now - span(failures_for))

    @property
    def crowded(self) -> int:
        """Counting a task's runs means reading them all, so that is done once for a tenth of them, not for each."""
        return self.keep + self.keep // 10

    def group(self, state: str) -> str:
        return "failures" if state in FAILURES else "others"

    def dooms(self, state: str, ended_at: Micros, newer: int) -> bool:
        return newer >= self.keep or ended_at <= (self.failures_before if state in FAILURES else self.runs_before)


@dataclass(frozen=True, slots=True)
class Purge:
    """By hand, a run goes only when it is both old enough and not among those to keep."""

    keep: int
    before: Micros

    def group(self, state: str) -> str:
        return "all"

    def dooms(self, state: str, ended_at: Micros, newer: int) -> bool:
        return newer >= self.keep and ended_at <= self.before
