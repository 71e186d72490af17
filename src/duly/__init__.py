"""Duly runs work when it is due and accounts for every occurrence."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from duly.version import __version__

if TYPE_CHECKING:
    from duly.actions.context import Context
    from duly.app.schedule import Schedule
    from duly.app.scheduler import Scheduler
    from duly.errors import BadValue, DulyError, InvalidDefinition, NotFound, Refused, StoreUnavailable
    from duly.model.plugins import Action

__all__ = [
    "Action",
    "BadValue",
    "Context",
    "DulyError",
    "InvalidDefinition",
    "NotFound",
    "Refused",
    "Schedule",
    "Scheduler",
    "StoreUnavailable",
    "__version__",
]

# Loaded on first use, so that a job which only names Context, and a command which needs no store, start at once.
_HOMES = {
    "Action": "duly.model.plugins",
    "Context": "duly.actions.context",
    "Schedule": "duly.app.schedule",
    "Scheduler": "duly.app.scheduler",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'duly' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "duly.errors")), name)


def __dir__() -> list[str]:
    return __all__
