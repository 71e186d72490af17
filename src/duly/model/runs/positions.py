"""Positions that do not follow a watermark: any JSON value, or an instant in a task with no window."""

import json
from datetime import UTC, datetime
from typing import Any, NotRequired, TypedDict

from duly.errors import BadValue
from duly.timing.instants import Micros, from_micros, to_micros

MAX_KEY = 500
MAX_SIZE = 64 * 1024
MAX_DEPTH = 100
_EARLIEST, _LATEST = (to_micros(end.replace(tzinfo=UTC)) for end in (datetime.min, datetime.max))


class Position(TypedDict):
    """A stored position, or a run's change to one. It is a plain mapping, so that a note can hold it."""

    value: str | Micros | None
    """JSON text, or an instant. None once it has been reset."""
    version: int
    """How often it has been written. A change holds the version that it replaces."""
    basis: NotRequired[dict[str, Any]]
    """What a `copy` was reading and writing when it got there. A move by hand drops it."""


Positions = dict[str, Micros | Position]
"""What a run has read, by key. A bare instant belongs to a task with a window, and follows its watermark."""


def encode(key: str, value: Any) -> str | Micros:
    """Return a position's value as it is stored. One that would not come back the same is refused."""
    if isinstance(value, datetime) and value.utcoffset() is not None:
        if not _EARLIEST <= (instant := to_micros(value)) <= _LATEST:
            raise BadValue(f"the position of {key!r} must lie in the years 1 to 9999 in UTC, and {value} does not")
        return instant
    try:
        _check_containers(value, MAX_DEPTH)
        text = json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
        if len(text.encode()) > MAX_SIZE:
            raise ValueError(f"it is larger than {MAX_SIZE // 1024} KB")
    except (TypeError, ValueError) as error:
        raise BadValue(
            f"the position of {key!r} must be a JSON value or a datetime with a time zone: {error}"
        ) from None
    return text


def decode(value: str | Micros) -> Any:
    """Return a stored position's value. A store may hold an instant that lies just outside datetime's range."""
    return json.loads(value) if isinstance(value, str) else from_micros(min(max(value, _EARLIEST), _LATEST))


def _check_containers(value: Any, levels: int) -> None:
    if not isinstance(value, dict | list | tuple):
        return
    if not levels:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
        raise ValueError("the keys of a mapping must be text")
    for inner in value.values() if isinstance(value, dict) else value:
        _check_containers(inner, levels - 1)
