"""How a change that must first process a backlog asks for that, so that no transaction grows with one."""

from collections.abc import Callable

from duly.store.transaction import Tx

Batch = Callable[[Tx], bool]
"""Processes a part of a backlog, and returns whether any is left."""


class CatchUpNeeded(Exception):
    """Rolls a change back. Its caller commits `batch` until nothing is left, and then makes the change again."""

    def __init__(self, batch: Batch) -> None:
        super().__init__("There is a backlog to process first.")
        self.batch = batch
