"""Distinguishes the user's own modules from libraries."""

import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

_STANDARD_LIBRARY = str(Path(os.__file__).parent)
_DULY = str(Path(__file__).parents[2]) + os.sep


def is_library(path: str) -> bool:
    return path.startswith((_STANDARD_LIBRARY, _DULY, "<frozen ")) or "-packages/" in path


def is_own(name: str, path: str, package: str) -> bool:
    """Return whether a module is the user's. `package` holds the job's function, and may be installed."""
    return name.partition(".")[0] == package or not is_library(path)


def own_namespaces(package: str) -> list[dict[str, Any]]:
    """List the globals of the user's modules that are imported from files."""
    found = {
        name: object.__getattribute__(module, "__dict__")  # a lazy module would load on a plain access
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType)
    }
    paths = {name: namespace.get("__file__") for name, namespace in found.items()}
    return [found[name] for name, path in paths.items() if isinstance(path, str) and is_own(name, path, package)]


def own_files(package: str) -> list[str]:
    return [namespace["__file__"] for namespace in own_namespaces(package)]
