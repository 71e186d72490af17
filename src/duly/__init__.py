"""Duly runs work when it is due and accounts for every occurrence."""

from importlib import import_module
from typing import TYPE_CHECKING

from duly.version import __version__

__all__ = [
    "Action",
    "Actor",
    "Applied",
    "BadValue",
    "Context",
    "DulyError",
    "Forbidden",
    "InvalidDefinition",
    "NeedsConfirmation",
    "NotFound",
    "Problem",
    "Refused",
    "RunDetail",
    "RunView",
    "Schedule",
    "Scheduler",
    "Settings",
    "Stale",
    "StoreUnavailable",
    "TaskDetail",
    "TaskKeys",
    "TaskView",
    "Window",
    "__version__",
]

# Loaded on first use, so that a job which only names Context, and a command which needs no store, start at once.
_HOMES = {
    "Action": "duly.model.plugins",
    "Actor": "duly.model.access",
    "Applied": "duly.service.changes",
    "Context": "duly.actions.context",
    "RunDetail": "duly.service.run_views",
    "RunView": "duly.service.run_views",
    "Schedule": "duly.app.schedule",
    "Settings": "duly.model.settings",
    "TaskDetail": "duly.service.showing",
    "TaskKeys": "duly.app.registry",
    "TaskView": "duly.service.listing",
    "Window": "duly.actions.context",
}

if TYPE_CHECKING:
    from duly.actions.context import Context, Window
    from duly.app.registry import TaskKeys
    from duly.app.schedule import Schedule
    from duly.app.scheduler import Scheduler
    from duly.errors import (
        BadValue,
        DulyError,
        Forbidden,
        InvalidDefinition,
        NeedsConfirmation,
        NotFound,
        Problem,
        Refused,
        Stale,
        StoreUnavailable,
    )
    from duly.model.access import Actor
    from duly.model.plugins import Action
    from duly.model.settings import Settings
    from duly.service.changes import Applied
    from duly.service.listing import TaskView
    from duly.service.run_views import RunDetail, RunView
    from duly.service.showing import TaskDetail
else:  # a type checker that saw __getattr__ would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'duly' has no attribute {name!r}")
        if name == "Scheduler":
            return import_module("duly.app.programs").scheduler_class()
        return getattr(import_module(_HOMES.get(name, "duly.errors")), name)


def __dir__() -> list[str]:
    return __all__
