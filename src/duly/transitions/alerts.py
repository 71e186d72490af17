"""Raising alerts, in the transaction of their cause."""

from collections.abc import Sequence

from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.claim import Ended


def on_ended(tx: Tx, now: Micros, ended: Sequence[Ended]) -> None:
    """Runs that have ended for good, after their standings were updated."""


def on_unrun(tx: Tx, now: Micros, run_id: int) -> None:
    """A row that was written as missed, or as failed before it could start."""
