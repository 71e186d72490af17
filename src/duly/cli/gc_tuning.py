"""Tuning the garbage collector.

A command's process is mostly imports, which leave no garbage. Collecting it would take a quarter of its time.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_DEFAULT_THRESHOLDS = gc.get_threshold()
_HIGH_THRESHOLD = 300_000


@contextmanager
def short_lived() -> Iterator[None]:
    """Collect seldom while the block lasts."""
    gc.set_threshold(_HIGH_THRESHOLD)
    try:
        yield
    finally:
        gc.freeze()  # avoids the collection at exit


def long_lived() -> None:
    """Restore normal collection, for a command that keeps running or runs jobs."""
    gc.freeze()
    gc.set_threshold(*_DEFAULT_THRESHOLDS)
