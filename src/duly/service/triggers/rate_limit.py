"""The limit on how many runs a task gets from webhooks or pings."""

from math import ceil

from duly.errors import Refused
from duly.store.transaction import Tx
from duly.store.triggers import rate
from duly.timing.instants import MINUTE, SECOND

RUNS_PER_MINUTE = 600


class TooManyRequests(Refused):
    """A task has had as many webhooks or pings as it takes in a minute."""

    def __init__(self, seconds: int) -> None:
        super().__init__(f"A task takes {RUNS_PER_MINUTE} of these a minute. Send it again in {seconds} s.")
        self.seconds = seconds


def check_rate(tx: Tx, task: str, origin: str) -> None:
    """Raise if the last minute is full. It is counted in the store, so the limit holds across nodes."""
    # Another node's transaction may have begun after this one and committed before it.
    if oldest := rate.nth_latest(tx, task, origin, tx.now - MINUTE + 1, tx.now + MINUTE, RUNS_PER_MINUTE):
        raise TooManyRequests(ceil((oldest + MINUTE - tx.now) / SECOND))
