"""One pass over parsed values: it keeps text as it was typed, and finds what the databases cannot hold."""

import math
import re
from collections.abc import Mapping
from datetime import date, time
from typing import Any

from duly.formats import limits
from duly.formats.document import Spelled, Unreadable
from duly.model.bundle import KeyPath
from duly.model.validation.fields import Definition
from duly.timing.text import shown

# Below these keys every value ends as text, so `1.10` must stay `1.10`; below the others, values are the user's own.
_TEXT_KEYS = frozenset({"command", "env", "cwd", "user", "host", "folder", "headers", "stdin", "description"})
_FREE_KEYS = frozenset({"params", "items", "options", "json", "args", "settings"})
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def _takes_text(key: str, path: KeyPath) -> bool | None:
    if key in _TEXT_KEYS or (key == "params" and path[2:][-1:] == ("http",)):
        return True
    return False if key in _FREE_KEYS else None


class Settler:
    """Copies values, and gathers their faults."""

    def __init__(self, *, dates_as_text: bool) -> None:
        self.dates_as_text = dates_as_text
        self.faults: list[tuple[KeyPath, str]] = []

    def settle(self, value: Any, path: KeyPath, as_text: bool | None = None) -> Any:
        """`as_text` is None until a key on the way has decided it."""
        if isinstance(value, Mapping):
            return self._mapping(value, path, as_text)
        if isinstance(value, str):
            self._check_text(value, path)
        elif isinstance(value, list | tuple):
            if len(path) >= limits.DEEPEST:
                raise Unreadable(limits.TOO_DEEP, path=path[:3])
            return [self.settle(item, (*path, index), as_text) for index, item in enumerate(value)]
        elif isinstance(value, Spelled):
            return value.text if as_text else self.settle(value.value, path)
        elif isinstance(value, float) and not math.isfinite(value):
            self.faults.append((path, f"the number {value} cannot be stored. If it is meant as text, put it in quotes"))
            return 0
        elif isinstance(value, int) and value.bit_length() > 1000:
            self.faults.append((path, "the number has hundreds of digits. Put it in quotes"))
            return 0
        elif isinstance(value, date | time) and self.dates_as_text:
            return value.isoformat()
        elif isinstance(value, Definition):
            self.settle(value.to_data(), path)
        return value

    def _mapping(self, mapping: Mapping[Any, Any], path: KeyPath, as_text: bool | None) -> dict[str, Any]:
        if len(path) >= limits.DEEPEST:
            raise Unreadable(limits.TOO_DEEP, path=path[:3])
        settled = {}
        for key, value in mapping.items():
            if not isinstance(key, str):
                self.faults.append((path, f"a key must be text, not {shown(key)}"))
            elif not key.isprintable() and not self._check_text(key, path):
                continue
            elif type(value) is str and value.isprintable():
                settled[key] = value
            else:
                settled[key] = self.settle(value, (*path, key), _takes_text(key, path) if as_text is None else as_text)
        return settled

    def _check_text(self, text: str, path: KeyPath) -> bool:
        if found := _UNSTORABLE.search(text):
            what = "a NUL character" if found[0] == "\0" else "half of a character (a lone surrogate)"
            self.faults.append((path, f"{shown(text)} holds {what}, which cannot be stored. Remove it"))
        return not found
