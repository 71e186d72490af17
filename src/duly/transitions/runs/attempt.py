from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from duly.model.runs.outcome import Outcome
from duly.model.tasks.task import Task
from duly.store.runs.queue import ClaimedRun
from duly.timing.instants import Micros


@dataclass(slots=True)
class Claim:
    """A run in a worker's hands, with all that its job needs from the store."""

    order: ClaimedRun
    task: Task
    extras: Mapping[str, Any]
    positions: Mapping[str, Micros] | None = None
    notes: Mapping[str, Any] | None = None
    holds_locks: bool = False

    @property
    def checks_conditions(self) -> bool:
        if not self.task.when or self.order.attempt > 1:
            return False
        return not (self.extras.get("force") or self.extras.get("unconditional"))

    @property
    def is_live(self) -> bool:
        """Drafts and backfills raise no events, and leave the task's standing and watermark alone."""
        return "draft" not in self.extras and self.order.origin != "backfill"


class Ended(NamedTuple):
    """An attempt whose end has been accepted."""

    claim: Claim
    outcome: Outcome
    started_at: Micros
    ended_at: Micros
