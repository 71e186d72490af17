"""Tells the user's own modules from libraries."""

import os
import sys
from pathlib import Path
from types import ModuleType

_STANDARD_LIBRARY = str(Path(os.__file__).parent)
_DULY = str(Path(__file__).parents[2]) + os.sep


def is_library(path: str) -> bool:
    return path.startswith((_STANDARD_LIBRARY, _DULY, "<frozen ")) or "-packages/" in path


def is_own(name: str, path: str, package: str) -> bool:
    """Return whether a module is the user's. `package` holds the job's function, and may be installed."""
    return name.partition(".")[0] == package or not is_library(path)


def own_modules(package: str) -> dict[str, str]:
    """Return the file of each of the user's modules that is imported, by the module's name."""
    paths = {
        name: object.__getattribute__(module, "__dict__").get("__file__")  # a lazy module would load on a plain access
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), ModuleType)
    }
    return {name: path for name, path in paths.items() if isinstance(path, str) and is_own(name, path, package)}
