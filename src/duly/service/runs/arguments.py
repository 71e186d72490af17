"""Checks of what a caller gives to a run: its parameters and its key."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from duly.errors import BadValue
from duly.formats.limits import MAX_DEPTH
from duly.model.runs.outcome import LARGEST_RESULT
from duly.service.context import storable
from duly.timing.text import shown

MAX_KEY = 255
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, ensure_ascii=False).encode


def checked_key(key: object, is_required: bool = False) -> str | None:
    if key is None:
        if is_required:
            raise BadValue("`replace` needs the `key` of the run to replace.")
        return None
    if not isinstance(key, str) or not 0 < len(key) <= MAX_KEY:
        raise BadValue(f"A key is text of 1 to {MAX_KEY} characters, such as 'remind:42', and {shown(key)} is not.")
    return key if key.isascii() and key.isprintable() else storable(key, "The key")


def as_mapping(params: Any) -> dict[str, Any]:
    """Read parameters that are no mapping, as `dict` does."""
    try:
        return dict(params)
    except (TypeError, ValueError):
        raise BadValue(
            f"`params` gives values by name, such as {{'user': 42}}, and {shown(params)} does not."
        ) from None


def checked_params(params: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the parameters as plain JSON values, or raise BadValue."""
    checked: dict[str, Any] = json.loads(params_json(params) or "{}")
    return checked


def params_json(params: Mapping[str, Any] | None) -> str | None:
    """Return the parameters as JSON, or None if there are none. Raises BadValue."""
    try:
        text = _encode(params := dict(params or {}))
        size = len(text.encode())
    except (TypeError, ValueError, RecursionError) as error:
        raise BadValue(f"Parameters must be JSON values: {error}.") from None
    has_nul = "\\u0000" in text and "\\u0000" in text.replace("\\\\", "")  # an escaped backslash begins no escape
    if size > LARGEST_RESULT or has_nul:
        raise BadValue(f"Parameters may take {LARGEST_RESULT // 1024} KiB and hold no NUL. Pass a file's name instead.")
    if text.count("{") + text.count("[") >= MAX_DEPTH:
        level: list[Any] = [json.loads(text)]
        for _ in range(MAX_DEPTH):
            level = [inner for each in level if isinstance(each, dict | list) for inner in _members(each)]
        if level:
            raise BadValue(f"Parameters may be nested {MAX_DEPTH} deep. Flatten them, or pass a file's name instead.")
    for name in params:
        if name == "" or "=" in str(name):
            raise BadValue(f"{name!r} cannot name a parameter: it must not be empty or hold '='.")
    return text if params else None


def _members(value: dict[str, Any] | list[Any]) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value
