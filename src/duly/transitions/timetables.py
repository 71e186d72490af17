from collections.abc import Collection

from duly.store.transaction import Tx
from duly.timing.instants import Micros


def advance(tx: Tx, now: Micros) -> Micros | None:
    """Start what is due, turn periods around, and tell when to look next."""
    return None


def on_saved(tx: Tx, now: Micros, names: Collection[str]) -> None:
    """These timetables were added, changed or removed. The catalog already shows it."""
