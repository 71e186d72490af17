from collections.abc import Mapping
from typing import Any

from duly.store.transaction import Tx


def holds_steps(tx: Tx, run_id: int, extras: Mapping[str, Any]) -> bool:
    """Whether the timetable that started this run keeps its later steps waiting."""
    return False
