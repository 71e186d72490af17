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
    "QueuedRun",
    "Refused",
    "RunDetail",
    "RunKeys",
    "RunView",
    "Schedule",
    "Scheduler",
    "Settings",
    "Skip",
    "Stale",
    "StartedRun",
    "StoreUnavailable",
    "TaskDetail",
    "TaskKeys",
    "TaskView",
    "Window",
    "__version__",
]

# Loaded on first use, so that a job which only names Context, and a command which needs no store, start at once.
_MODULES = {
    "Action": "duly.model.actions.plugins",
    "Actor": "duly.model.permissions",
    "Applied": "duly.service.definitions.diff",
    "Context": "duly.execution.context",
    "QueuedRun": "duly.service.runs.start",
    "RunDetail": "duly.service.runs.queries",
    "RunKeys": "duly.service.runs.start",
    "RunView": "duly.service.runs.queries",
    "Schedule": "duly.app.schedule",
    "Settings": "duly.model.settings",
    "StartedRun": "duly.service.runs.start",
    "TaskDetail": "duly.service.tasks.show",
    "TaskKeys": "duly.app.registry",
    "TaskView": "duly.service.tasks.list",
    "Window": "duly.execution.context",
}

if TYPE_CHECKING:
    from duly import testing as testing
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
        Skip,
        Stale,
        StoreUnavailable,
    )
    from duly.execution.context import Context, Window
    from duly.model.actions.plugins import Action
    from duly.model.permissions import Actor
    from duly.model.settings import Settings
    from duly.service.definitions.diff import Applied
    from duly.service.runs.queries import RunDetail, RunView
    from duly.service.runs.start import QueuedRun, RunKeys, StartedRun
    from duly.service.tasks.list import TaskView
    from duly.service.tasks.show import TaskDetail
else:  # a type checker that saw __getattr__ would accept any misspelt name

    def __getattr__(name: str) -> object:
        if name == "testing":
            return import_module("duly.testing")
        if name not in __all__:
            raise AttributeError(f"module 'duly' has no attribute {name!r}")
        if name == "Scheduler":
            return import_module("duly.app.lazy_scheduler").scheduler_class()
        return getattr(import_module(_MODULES.get(name, "duly.errors")), name)


def __dir__() -> list[str]:
    return __all__
