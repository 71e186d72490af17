"""A claimed run, and how a run ended."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from duly.model.runs.outcome import Outcome
from duly.model.tasks.projects import ProjectLimits
from duly.model.tasks.task import Task
from duly.store.alerts.monitoring import PendingRun
from duly.store.runs.queue import ClaimedRun
from duly.store.tables.runs import RunRecord
from duly.timing.instants import Micros

AnyRun = ClaimedRun | PendingRun | RunRecord


def is_live(run: AnyRun) -> bool:
    """Return False for drafts and backfills, which raise no events and leave the task's status and watermark alone."""
    return not run.draft and run.origin != "backfill"


@dataclass(slots=True)
class Claim:
    """A run that a worker has claimed, with all that its job needs from the store."""

    run: ClaimedRun
    task: Task
    positions: Mapping[str, Micros] | None = None
    notes: Mapping[str, Any] | None = None
    holds_locks: bool = False
    limits: ProjectLimits | None = None
    """Of the project that its revision names, as they are at the claim."""

    @property
    def checks_conditions(self) -> bool:
        if not self.task.when or self.run.attempt > 1:
            return False
        return not (self.run.force or self.run.options.ignore_conditions)


class RunEnd(NamedTuple):
    """How a run or one of its attempts ended. Without `claim` and `started_at`, it ended while it was queued."""

    run: AnyRun
    outcome: Outcome
    ended_at: Micros
    started_at: Micros | None = None
    claim: Claim | None = None
    alerted: bool = False
    """The cause has been reported as a breach, so the end itself raises no second alert."""

    @property
    def duration(self) -> Micros:
        return 0 if self.started_at is None else self.ended_at - self.started_at

    @property
    def run_outcome(self) -> Outcome:
        """The outcome with the measures of the whole run. `outcome` has only this attempt's, as the trends need."""
        if not (earlier := self.run.options.earlier_measures) or not (own := self.outcome.measures):
            return self.outcome
        return replace(self.outcome, measures=own.plus(earlier))
