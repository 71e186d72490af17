"""Normalizes parsed values: keeps text as it was typed, and finds what the databases cannot store."""

import math
import re
from collections.abc import Callable, Mapping
from datetime import date, time
from typing import Any

from duly.errors import BadValue
from duly.formats import limits
from duly.formats.document import RawScalar, Unreadable
from duly.model.bundle import KeyPath
from duly.model.secrets import REFERENCE
from duly.model.validation.fields import Definition
from duly.timing.text import shown

# Below these keys every value ends as text, so `1.10` must stay `1.10`; below the others, values are the user's own.
_TEXT_KEYS = frozenset({"command", "env", "cwd", "user", "host", "folder", "headers", "stdin", "description", "inputs"})
_FREE_KEYS = frozenset({"params", "items", "options", "json", "args", "settings"})
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def _takes_text(key: str, path: KeyPath) -> bool | None:
    if key in _TEXT_KEYS or (key == "params" and path[2:][-1:] == ("http",)):
        return True
    return False if key in _FREE_KEYS else None


class ValueNormalizer:
    """Copies parsed values in their normal form, and collects their errors."""

    def __init__(self, *, dates_as_text: bool) -> None:
        self.dates_as_text = dates_as_text
        self.errors: list[tuple[KeyPath, str]] = []
        self.secrets: list[tuple[KeyPath, str]] = []
        """The first reference to a secret in each text that has one."""
        self.fill: Callable[[str, KeyPath], Any] | None = None
        """Replaces the variables in a text."""

    def normalize(self, value: Any, path: KeyPath, as_text: bool | None = None) -> Any:
        """Return a normalized copy. `as_text` is None until a key on the path has decided it."""
        if len(path) >= limits.MAX_DEPTH and isinstance(value, Mapping | list | tuple):
            raise Unreadable(limits.TOO_DEEP, path=path[:3])
        if isinstance(value, Mapping):
            return self._mapping(value, path, as_text)
        if isinstance(value, str):
            if self.fill and "${var:" in value:
                return self._filled(value, path, as_text)
            self._check_text(value, path)
            if "${" in value and (found := next((each for each in REFERENCE.finditer(value) if each[1]), None)):
                self.secrets.append((path, found[0]))
        elif isinstance(value, list | tuple):
            return [self.normalize(item, (*path, index), as_text) for index, item in enumerate(value)]
        elif isinstance(value, RawScalar):
            is_left_out = value.value is None and "inputs" in path[:3]
            return value.text if as_text and not is_left_out else self.normalize(value.value, path)
        elif isinstance(value, float) and not math.isfinite(value):
            self.errors.append((path, f"the number {value} cannot be stored. If it is meant as text, put it in quotes"))
            return 0
        elif isinstance(value, int) and value.bit_length() > 1000:
            self.errors.append((path, "the number has hundreds of digits. Put it in quotes"))
            return 0
        elif isinstance(value, date | time) and self.dates_as_text:
            return value.isoformat()
        elif isinstance(value, Definition):
            normalized = self.normalize(data := value.to_data(), path)
            return value if normalized == data else normalized  # it differs if it held variables
        return value

    def _filled(self, text: str, path: KeyPath, as_text: bool | None) -> Any:
        """Return a text's value, as if its variables' values were written in their place."""
        fill, self.fill = self.fill, None
        assert fill is not None
        try:
            return self.normalize(fill(text, path), path, as_text)
        except BadValue as error:
            self.errors.append((path, str(error)))
            return text
        except Unreadable as error:
            raise Unreadable(str(error), path=error.path or path) from None
        finally:
            self.fill = fill

    def _mapping(self, mapping: Mapping[Any, Any], path: KeyPath, as_text: bool | None) -> dict[str, Any]:
        normalized = {}
        for written, value in mapping.items():
            key = str(written) if type(written) is int and path[-1] == "exit_codes" and as_text is None else written
            if not isinstance(key, str):
                self.errors.append((path, f"a key must be text, not {shown(key)}"))
            elif not key.isprintable() and not self._check_text(key, path):
                continue
            elif type(value) is str and value.isprintable() and "${" not in value:
                normalized[key] = value
            else:
                is_text = _takes_text(key, path) if as_text is None else as_text
                normalized[key] = self.normalize(value, (*path, key), is_text)
        return normalized

    def _check_text(self, text: str, path: KeyPath) -> bool:
        if found := _UNSTORABLE.search(text):
            what = "a NUL character" if found[0] == "\0" else "half of a character (a lone surrogate)"
            self.errors.append((path, f"{shown(text)} holds {what}, which cannot be stored. Remove it"))
        return not found
