from collections.abc import Mapping
from typing import Any

from duly.store import timetables
from duly.store.transaction import Tx


def holds_steps(tx: Tx, run_id: int, extras: Mapping[str, Any]) -> bool:
    """Whether the timetable that started this run keeps its later steps waiting."""
    origin = extras.get("timetable")
    state = timetables.get(tx, origin["name"]) if origin else None
    if origin is None or state is None or not state.holds_steps:
        return False
    # A run from before a stop is on its own, and one that was started by hand during this suspension is meant to go.
    return bool(origin["period"] >= state.first_period_id and origin.get("despite") != state.suspended_at)
