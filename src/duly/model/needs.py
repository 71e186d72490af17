"""A run's locks as one piece of text, so that all runs that need the same can be passed over at once."""

import json
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from duly.model.resources import LockUse


class Need(NamedTuple):
    lock: str
    mode: str = "shared"
    if_busy: str = "wait"

    @property
    def exclusive(self) -> bool:
        return self.mode == "exclusive"


def project_lock(project: str) -> str:
    """The lock behind a serial project. No user's name holds a colon."""
    return f"project:{project}"


def task_lock(task: str) -> str:
    """The lock that keeps a task from running both by itself and as a step."""
    return f"task:{task}"


def needs_of(locks: Iterable[LockUse]) -> str | None:
    return pack(Need(use.name, use.mode, use.if_busy) for use in locks)


def pack(needs: Iterable[Need]) -> str | None:
    """Where a lock is named twice, the exclusive use stands."""
    by_lock = {need.lock: need for need in sorted(needs, key=lambda need: (need.lock, need.exclusive))}
    return json.dumps(list(by_lock.values()), separators=(",", ":")) if by_lock else None


@lru_cache(4096)
def unpack(text: str | None) -> tuple[Need, ...]:
    return tuple(Need(*need) for need in json.loads(text)) if text else ()
