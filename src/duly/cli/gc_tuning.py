"""A command's process is mostly imports, which leave no garbage. Looking for some would take a quarter of its time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_USUAL = gc.get_threshold()
_SELDOM = 300_000


@contextmanager
def short_lived() -> Iterator[None]:
    gc.set_threshold(_SELDOM)
    try:
        yield
    finally:
        gc.freeze()  # spares the collection at exit


def long_lived() -> None:
    """For a command that stays, or runs jobs."""
    gc.freeze()
    gc.set_threshold(*_USUAL)
