"""The states of runs and tasks, and the other fixed words that are stored and shown."""

from enum import StrEnum
from typing import Literal, get_args


class RunState(StrEnum):
    """The state of a run."""

    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"
    MISSED = "missed"


PENDING = (RunState.QUEUED, RunState.RUNNING)
ENDED = tuple(state for state in RunState if state not in PENDING)
UNSUCCESSFUL = tuple(state for state in ENDED if state != RunState.SUCCEEDED)
RETRYABLE = UNSUCCESSFUL
FAILURES = (RunState.FAILED, RunState.MISSED)

# Only an external task's run becomes `missed`. Any other missed occurrence is written in that state.
# A mark is not a transition: it overrules one ended state with another.
TRANSITIONS: dict[RunState, tuple[RunState, ...]] = {
    RunState.QUEUED: (RunState.RUNNING, RunState.FAILED, RunState.CANCELLED, RunState.SKIPPED, RunState.MISSED),
    RunState.RUNNING: (RunState.QUEUED, RunState.SUCCEEDED, RunState.FAILED, RunState.CANCELLED, RunState.SKIPPED),
    **dict.fromkeys(ENDED, (RunState.QUEUED,)),
}

TaskState = Literal["unscheduled", "scheduled", "running", "paused", "completed", "error"]
Level = Literal["error", "warning", "notice", "info", "debug", "trace"]
Origin = Literal[
    "schedule", "event", "timetable", "hand", "catch_up", "backfill", "reaction", "file", "webhook", "ping"
]
Kind = Literal["calendar", "connection", "channel", "lock", "project", "task", "timetable"]
Role = Literal["scheduler", "worker", "web"]

LEVELS: tuple[Level, ...] = get_args(Level)
USUAL_LEVELS: tuple[Level, ...] = ("error", "warning", "notice", "info")


def check_transition(old: RunState, new: RunState) -> None:
    """Raise if a run may not go from one state to the other. That is a bug in Duly, never the user's mistake."""
    if new not in TRANSITIONS[old]:
        raise RuntimeError(f"A run cannot go from {old} to {new}.")
