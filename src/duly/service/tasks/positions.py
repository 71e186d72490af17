"""Showing a task's positions, and moving one by hand."""

import json
import re
from contextlib import suppress
from datetime import datetime
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import PlainSerializer

from duly.errors import BadValue, NeedsConfirmation, NotFound, Refused
from duly.model.runs.positions import MAX_KEY, Position, decode, encode
from duly.service.context import ServiceContext, instant
from duly.store.runs import positions, task_status
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.text import abridged, format_position
from duly.timing.instants import from_micros
from duly.timing.text import did_you_mean
from duly.transitions.runs.positions import next_version

_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:$|[T ]\d)")
PositionValue = Annotated[
    Any,
    PlainSerializer(
        lambda value: value.isoformat(timespec="microseconds") if isinstance(value, datetime) else value,
        when_used="json",
    ),
]
"""An instant, or any JSON value."""


def positions_of(tx: Tx, task: str) -> dict[str, Any]:
    return _values(positions.of_task(tx, task))


def move_position(
    ctx: ServiceContext, tx: Tx, row: TaskRecord, key: str | None, to: Any, *, skip_data: bool, reason: str | None
) -> dict[str, Any]:
    """Move a position, and audit that. Without `key` it is the task's only one. Returns where it stood."""
    task_status.get(tx, row.name, lock=True)
    stored = positions.of_task(tx, row.name)
    values = _values(stored)
    key = _only_key(row, list(stored)) if key is None else key
    if key not in stored and not skip_data:
        raise NeedsConfirmation(
            f"{row.name} has no position {key!r}.{did_you_mean(key, stored)} "
            "Setting a new one skips the data before it permanently. To confirm, add --skip-data."
        )
    if len(key) > MAX_KEY or not key.isprintable():
        raise BadValue(f"The key of a position is plain text of at most {MAX_KEY} characters.")
    before = values.get(key)
    target = _like(before, to, key, tx, row)
    encoded = encode(key, target)
    detail = f"{key} from {format_position(before) if key in values else 'the start'} to {format_position(target)}"
    skips = key not in values or _is_after(target, before)
    if skips and not skip_data:
        raise NeedsConfirmation(f"Moving {detail} would skip data permanently. To confirm, add --skip-data.")
    if row.windowed and isinstance(encoded, int):
        positions.save(tx, row.name, {key: next_version(stored.get(key), None)})
        task_status.move_position(tx, row.name, key, encoded)
    else:
        positions.save(tx, row.name, {key: next_version(stored.get(key), encoded)})
    ctx.audit(tx, "skip data" if skips else "rewind", "task", row.name, row.project, detail, reason=reason)
    return {key: before}


def reset_positions(
    ctx: ServiceContext, tx: Tx, row: TaskRecord, key: str | None, *, reason: str | None
) -> dict[str, Any]:
    """Forget one position or all, and audit that. Returns where they stood."""
    task_status.get(tx, row.name, lock=True)
    stored = positions.of_task(tx, row.name)
    if key is not None and key not in stored:
        raise NotFound(f"{row.name} has no position {key!r}.{did_you_mean(key, stored)}")
    chosen = {
        name: each
        for name, each in stored.items()
        if key in (None, name) and not (row.windowed and isinstance(each["value"], int))
    }
    if not chosen:
        advice = " Those that are times follow the watermark: move them with --set TIME." if row.windowed else ""
        raise Refused(f"{row.name} has no position to reset.{advice}")
    positions.save(tx, row.name, {name: next_version(each, None) for name, each in chosen.items()})
    detail = f"{'all positions' if key is None else key} to the start"
    ctx.audit(tx, "rewind", "task", row.name, row.project, detail, reason=reason)
    return _values(chosen)


def _values(stored: dict[str, Position]) -> dict[str, Any]:
    return {key: decode(each["value"]) for key, each in stored.items() if each["value"] is not None}


def _only_key(row: TaskRecord, keys: list[str]) -> str:
    if len(keys) != 1:
        known = f"has the positions {abridged(keys, 10)}" if keys else "has no window and no position yet"
        raise Refused(f"{row.name} {known}. Name one with --position KEY.")
    return keys[0]


def _like(before: Any, to: Any, key: str, tx: Tx, row: TaskRecord) -> Any:
    """Return `to` as the kind of value that the position holds, since a command line can give only text."""
    if isinstance(before, datetime) and isinstance(to, str | datetime):
        return from_micros(instant(to, tx.now, row.timezone))
    if isinstance(before, str) and isinstance(to, str) and _ISO_TIME.match(before) and not _ISO_TIME.match(to):
        with suppress(BadValue):  # a time that is kept as text, as a cursor's is, may be moved to '*-2d' too
            return from_micros(instant(to, tx.now, row.timezone)).astimezone(ZoneInfo(row.timezone)).isoformat(" ")
    value = _parse(to) if isinstance(to, str) and not isinstance(before, str) else to
    if before is not None and _kind(value) != _kind(before):
        raise BadValue(
            f"The position {key!r} holds {_kind(before)}, {format_position(before)}, so it cannot be {to!r}."
        )
    return value


def _parse(text: str) -> Any:
    """Read text as JSON, unless it is none or would be rounded."""

    def exact(digits: str) -> float:
        if Decimal(repr(float(digits))) != Decimal(digits):
            raise ValueError(digits)
        return float(digits)

    try:
        return json.loads(text, parse_float=exact)
    except (ValueError, ArithmeticError, RecursionError):
        return text


def _kind(value: Any) -> str:
    kinds: dict[type, str] = {bool: "a boolean", int: "a number", float: "a number", str: "text", dict: "a mapping"}
    return (
        "a time" if isinstance(value, datetime) else kinds.get(type(value), "a list") if value is not None else "null"
    )


def _is_after(target: Any, before: Any) -> bool:
    """Return whether a move goes forward. Values that have no order, such as mappings, are taken on trust."""
    try:
        if isinstance(target, str) and isinstance(before, str):
            new, old = Decimal(target), Decimal(before)
            # A source that pads its numbers may sort them as text, where "100" comes after "00100".
            is_padded = (str(new), str(old)) != (target, before)
            return new > old or (is_padded and target > before)
    except InvalidOperation:
        pass
    try:
        return bool(target > before)
    except TypeError:
        return False
