"""Reads and sets positions for the actions of one attempt."""

import sys
import threading
import time
from collections.abc import Callable, Mapping

from duly.errors import BadValue
from duly.model.runs.positions import Position
from duly.model.runs.state import Level
from duly.timing.instants import Micros

POLL = 0.25


class AttemptPositions:
    """The task's positions as they stood when the attempt first asked for one. Safe in any thread."""

    def __init__(self, acquire: Callable[[], Mapping[str, Position] | int]) -> None:
        self._acquire = acquire
        self._stored: Mapping[str, Position] | None = None
        self._set_by: dict[tuple[str | None, str], tuple[str, Micros | None]] = {}
        self._lock = threading.Lock()

    def get(self, key: str, halted: Callable[[], object], log: Callable[[Level, str], None]) -> Position:
        """Return a position. The first call waits while another run of the task is using the positions."""
        announced = None
        while isinstance(found := self._load(), int):
            if halted() or _in_event_loop():
                raise BadValue(f"run {found} of this task is using its positions. Allow only one run at a time")
            if found != announced:
                log("notice", f"Waiting for run {found}, which is using this task's positions")
                announced = found
            time.sleep(POLL)
        return found.get(key) or Position(value=None, version=0)

    def refuse_shared(self, key: str, step: str | None, item: str | None, instant: Micros | None) -> None:
        """Refuse a key that another item has set: one of them would continue from the other's position.

        `instant` is the value if it follows the watermark. Items may agree on one, as released programs do.
        """
        if item is None:
            return
        first, agreed = self._set_by.setdefault((step, key), (item, instant))
        if first == item:
            self._set_by[step, key] = item, instant
        elif instant is None or instant != agreed:
            raise BadValue(f"the items {first} and {item} both set the position {key!r}. Pass scoped=True")

    def _load(self) -> Mapping[str, Position] | int:
        with self._lock:
            if self._stored is None:
                if isinstance(found := self._acquire(), int):
                    return found
                self._stored = found
            return self._stored


def _in_event_loop() -> bool:
    """Return whether waiting here would stop an event loop, on which the other run may be."""
    asyncio = sys.modules.get("asyncio")
    return asyncio is not None and asyncio.events._get_running_loop() is not None
