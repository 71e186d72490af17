"""What a queued run can be blocked by. It is stored in `runs.blocked_by`, and names whom to wake when it ends."""

from enum import StrEnum

from duly.timing.instants import MINUTE

LONGEST_SLEEP = 10 * MINUTE
"""An idle worker polls the queue at least this often, so a run that is due much later need not wake it."""


class Blocker(StrEnum):
    """A kind of blocker. Those that have a subject are stored as `kind:subject`."""

    DUE = "due"
    """Its due time is ahead. It does not block the later runs of its task."""
    DELAY = "delay"
    """A retry, or the next check of a condition. It keeps its place in its task's line."""
    PAUSE = "pause"
    HOLD = "hold"
    """A pause that holds all runs of its task, also those that a person or a program has queued."""
    TURN = "turn"
    """Another serial run of its task is running, or is ahead in line."""
    LOCK = "lock"
    EXCLUSIVE = "exclusive"
    """A lock that it needs to itself."""
    APPROVAL = "approval"
    """A person's answer to an `approve` step. It keeps its place in its task's line."""
    PING = "ping"
    """Its job runs elsewhere. No claim ever takes it, and `not_before` is the deadline of its report."""

    def of(self, subject: str) -> str:
        return f"{self}:{subject}"


TIMED = (Blocker.DUE, Blocker.DELAY)


def parse_blocker(stored: str) -> tuple[Blocker, str]:
    """Split a stored blocker into its kind and its subject: a task, a lock or nothing."""
    kind, _, subject = stored.partition(":")
    return Blocker(kind), subject
