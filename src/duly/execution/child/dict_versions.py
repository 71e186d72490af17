"""Finds out that dictionaries are unchanged without reading their items. Standard library only.

Until 3.14, CPython gives a dictionary a new version number with each change (PEP 509). It lies right after the
object's header and its length.
"""

import struct
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

_OFFSET = object.__basicsize__ + struct.calcsize("n")


class DictVersions:
    """Remembers the versions of some dictionaries. Where Python has none, they always count as changed."""

    def __init__(self, dicts: Sequence[dict[Any, Any]]) -> None:
        self._dicts = dicts  # the views do not keep them alive
        self._views = list(map(_view, dicts)) if has_versions() else None
        self.remember()

    def remember(self) -> None:
        self._versions = b"".join(self._views or ())

    def are_unchanged(self) -> bool:
        return self._views is not None and b"".join(self._views) == self._versions


@cache
def has_versions() -> bool:
    """Try it on this interpreter, which may also lack ctypes."""
    probe = {"key": 0}
    try:
        view = _view(probe) if sys.implementation.name == "cpython" else b""
    except ImportError:
        return False
    before = bytes(view)
    probe["key"] = 1
    return bytes(view) != before


def _view(mapping: dict[Any, Any]) -> Any:
    import ctypes

    return ctypes.c_uint64.from_address(id(mapping) + _OFFSET)
