"""What tasks share: connections and locks."""

import json
from collections.abc import Iterable
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from duly.model.validation.fields import ANY_CASE, Definition
from duly.model.validation.names import Name


class ConnectionSpec(Definition):
    """A database that actions use. The short form is just the URL."""

    url: str = Field(min_length=1)
    """A SQLAlchemy URL. `${env:…}` and `${file:…}` are resolved where it is used."""


class LockSpec(Definition):
    """A named resource that only a limited number of runs can use at once."""

    capacity: int = Field(default=1, ge=1, le=100_000)
    """How many runs may share it."""


class LockUse(Definition):
    """A lock that a run takes before it starts. The short form is just the name."""

    name: Name
    """The lock."""
    mode: Annotated[Literal["shared", "exclusive"], ANY_CASE] = "shared"
    """`shared` uses one unit of the lock's capacity, and `exclusive` uses all of it."""
    if_busy: Annotated[Literal["wait", "skip"], ANY_CASE] = "wait"
    """Whether the run waits for the lock or is skipped."""


class RequiredLock(NamedTuple):
    """A lock that a run needs, as the store records it."""

    lock: str
    mode: str = "shared"
    if_busy: str = "wait"

    @property
    def exclusive(self) -> bool:
        return self.mode == "exclusive"


def project_lock(project: str) -> str:
    """Name the lock behind a serial project. No user's name holds a colon."""
    return f"project:{project}"


def task_lock(task: str) -> str:
    """Name the lock that counts a task's runs, by itself and as a step. Its capacity is the task's `concurrency`."""
    return f"task:{task}"


def required_locks_of(locks: Iterable[LockUse]) -> str | None:
    return encode_locks(RequiredLock(use.name, use.mode, use.if_busy) for use in locks)


def encode_locks(locks: Iterable[RequiredLock]) -> str | None:
    """Encode locks as canonical text."""
    # Where a lock is named twice, the exclusive use wins.
    by_lock = {use.lock: use for use in sorted(locks, key=lambda use: (use.lock, use.exclusive))}
    return json.dumps(list(by_lock.values()), separators=(",", ":")) if by_lock else None


@lru_cache(4096)
def decode_locks(text: str | None) -> tuple[RequiredLock, ...]:
    return tuple(RequiredLock(*use) for use in json.loads(text)) if text else ()


@lru_cache(4096)
def reserved_locks(text: str | None) -> tuple[str, ...]:
    """Return the locks that a run waits to have to itself."""
    return tuple(each.lock for each in decode_locks(text) if each.exclusive and each.if_busy == "wait")
