"""Notices what a function has changed in a warm child that many tasks share. Standard library only."""

import builtins
import contextvars
import gc
import itertools
import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import PurePath
from types import FrameType, FunctionType, ModuleType
from typing import Any

from duly.execution.child.dict_versions import DictVersions, has_versions
from duly.execution.child.modules import is_library

_IMMUTABLE_TYPE = 1 << 8
_ABSENT = object()
_UNTRACKED = (dict, tuple)  # the collector skips those that hold only plain values
# These are checked in other ways, or only cache what they are asked.
_NOT_DATA = (type, ModuleType, FrameType, logging.Logger, logging.Handler, PurePath)
_MAX_VALUES = 100_000
Namespace = dict[str, Any]


class InterpreterState:
    """A snapshot of Python's settings, and of what the names in all modules and their classes are bound to.

    In the user's own modules it also covers what the containers and objects behind those names hold.
    """

    def __init__(self, module: str) -> None:
        has_versions()  # its imports must come before the snapshot
        if tempfile := sys.modules.get("tempfile"):
            with suppress(OSError):
                tempfile.gettempdir()  # its first use would look like a change
        self._module = module
        self._settings = _interpreter_settings()
        self._warning_filters = list(warnings.filters)
        self._own_modules = self._find_own_modules()
        self._own_data = _containers(self._own_modules)
        self._own_values = gc.get_referents(*self._own_data or ())
        self._take_namespaces()

    def hand_over(self) -> bool:
        """Prepare for a call by another task. Returns False if something has changed that it must not see."""
        if _interpreter_settings() != self._settings or _has_subprocess():
            return False
        if self._own_data is None or not _holds(self._own_data, self._own_values):
            return False
        if not self._has_same_names():
            if self._find_own_modules() != self._own_modules or self._is_patched():
                return False
            self._take_namespaces()
        # These two are reset instead, as mere imports and draws change them.
        if warnings.filters != self._warning_filters:
            warnings.resetwarnings()
            warnings.filters[:] = self._warning_filters  # type: ignore[index]
        for name in ("random", "numpy.random"):
            if seed := getattr(sys.modules.get(name), "seed", None):
                seed(int.from_bytes(os.urandom(16)) if name == "random" else None)
        return True

    def _has_same_names(self) -> bool:
        if self._versions.are_unchanged():
            return True
        if is_same := _holds([sys.modules, *self._namespaces], self._values):
            self._versions.remember()
        return is_same

    def _take_namespaces(self) -> None:
        self._modules = sys.modules.copy()
        self._namespaces = [each for name, module in self._modules.items() for each in _namespaces(name, module)]
        self._copies = [namespace.copy() for namespace in self._namespaces]
        self._values = gc.get_referents(sys.modules, *self._namespaces)
        self._versions = DictVersions([sys.modules, *self._namespaces])

    def _find_own_modules(self) -> set[str]:
        package = self._module.partition(".")[0]
        return {
            name
            for name, module in sys.modules.items()
            for namespace in itertools.islice(_namespaces(name, module), 1)
            if name.partition(".")[0] == package
            or (name != "duly" and namespace.get("__file__") and not is_library(namespace["__file__"]))
        }

    def _is_patched(self) -> bool:
        if any(sys.modules.get(name) is not module for name, module in self._modules.items()):
            return True
        for now, before in zip(self._namespaces, self._copies, strict=True):
            for name in now.keys() | before.keys():
                old, new = before.get(name, _ABSENT), now.get(name, _ABSENT)
                if old is not new and (callable(old) or _is_setting(name, old, new, now)):
                    return True
        # There is no snapshot of a module that the function itself has imported, but the function's code shows in it.
        return any(
            _origin(value) in self._own_modules or _origin(value) == "unittest.mock"
            for name in sys.modules.keys() - self._modules.keys()
            for namespace in _namespaces(name, sys.modules[name])
            for value in namespace.values()
        )


def _holds(containers: list[Any], values: list[Any]) -> bool:
    """Compare all values in one go, which is the only way that is fast enough for each call."""
    try:
        return gc.get_referents(*containers) == values
    except Exception:  # the `__eq__` of a new value, such as an array
        return False


def _containers(modules: set[str]) -> list[Any] | None:
    """List the modules' namespaces, and the objects within that hold others. Returns None if they are too many."""
    found: dict[int, Any] = {}
    pending: list[Any] = [each for name in modules for each in _namespaces(name, sys.modules[name])]
    # Python notes there which warnings it has shown.
    registries = [vars(sys.modules[name]).setdefault("__warningregistry__", {}) for name in modules]
    skipped = set(map(id, (vars(builtins), sys.modules, *registries)))
    budget = _MAX_VALUES
    while pending:
        value = pending.pop()
        kind = type(value)
        if id(value) in found or id(value) in skipped or issubclass(kind, _NOT_DATA):
            continue
        if kind is FunctionType:
            skipped.add(id(value))
            if value.__module__ in modules:
                pending += (value.__defaults__, value.__kwdefaults__, value.__closure__, vars(value))
        elif not str(kind.__module__).startswith("duly.") and (gc.is_tracked(value) or kind in _UNTRACKED):
            with suppress(Exception):  # Python creates it on first use, which would look like a change
                object.__getattribute__(value, "__dict__")
            found[id(value)] = value
            pending += (inner := gc.get_referents(value))
            if (budget := budget - len(inner)) < 0:
                return None
    return list(found.values())


def _is_setting(name: str, old: object, new: object, namespace: Namespace) -> bool:
    """Distinguish a changed setting from a private cache, and from a name that an import has added."""
    if namespace is vars(builtins):
        return True
    return not name.startswith("_") and not (
        old is _ABSENT and (isinstance(new, ModuleType) or "__getattr__" in namespace)
    )


def _namespaces(name: str, module: object) -> Iterator[Namespace]:
    """Yield the dictionaries of a module and of the public classes that it defines."""
    if not issubclass(type(module), ModuleType) or name.startswith(("_frozen", "duly.", "importlib.")):
        return
    namespace = object.__getattribute__(module, "__dict__")  # a lazy module would load on a plain access
    yield namespace
    for key, value in namespace.copy().items():
        is_open_class = issubclass(type(value), type) and not value.__flags__ & _IMMUTABLE_TYPE
        if is_open_class and not str(key).startswith("_") and vars(value).get("__module__") == name:
            yield from gc.get_referents(vars(value))  # the dictionary behind the read-only view


def _origin(value: Any) -> str | None:
    kind = type(value)
    return getattr(value if kind is FunctionType or issubclass(kind, type) else kind, "__module__", None)


def _interpreter_settings() -> tuple[Any, ...]:
    socket, decimal = sys.modules.get("socket"), sys.modules.get("decimal")
    return (
        list(sys.path),
        list(sys.argv),
        _c_environment(),
        (sys.getrecursionlimit(), sys.getswitchinterval(), sys.get_int_max_str_digits()),
        (sys.gettrace(), sys.getprofile(), gc.isenabled(), gc.get_threshold()),
        [thread for thread in threading.enumerate() if not thread.name.startswith("duly-")],
        {key: value for key, value in contextvars.copy_context().items() if key.name != "decimal_context"},
        socket and socket.getdefaulttimeout(),
        decimal and _decimal_settings(decimal),
        _library_settings(),
        [(stream.encoding, stream.errors) for stream in (sys.stdout, sys.stderr)],
        list(map(os.get_blocking, (0, 1, 2))),
        logging.root.manager.disable,
        logging.getLogRecordFactory(),
        logging.getLoggerClass(),
        list(_logger_settings()),
    )


def _c_environment() -> list[bytes]:
    """Return the variables as the C library has them: `os.putenv` changes them behind `os.environ`."""
    return list(itertools.takewhile(bool, _environ()))


@cache
def _environ() -> Any:
    try:
        import ctypes

        return ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    except (ImportError, OSError, ValueError):  # a build without ctypes, or a static one
        return ()


def _decimal_settings(decimal: ModuleType) -> tuple[Any, ...] | None:
    """Return None for the defaults, so that to import the module is not a change."""
    settings = {(it.prec, it.rounding, sum(it.traps.values())) for it in (decimal.getcontext(), decimal.DefaultContext)}
    return None if settings == {(28, decimal.ROUND_HALF_EVEN, 3)} else tuple(settings)


def _library_settings() -> tuple[Any, ...]:
    """Return the settings that the standard library keeps out of sight. Each is None unless it has been changed."""
    csv, sqlite, urllib = map(sys.modules.get, ("csv", "sqlite3", "urllib.request"))
    converters = (*sqlite.adapters.values(), *sqlite.converters.values()) if sqlite else ()
    return (
        csv.field_size_limit() if csv and csv.field_size_limit() != 128 * 1024 else None,
        [each for each in converters if getattr(each, "__module__", None) != "sqlite3.dbapi2"] or None,
        getattr(urllib, "_opener", None),
    )


def _logger_settings() -> Iterator[tuple[Any, ...]]:
    for logger in (logging.root, *logging.root.manager.loggerDict.values()):
        if isinstance(logger, logging.Logger):
            handlers = [
                (each, each.level, each.formatter, *each.filters)
                for each in logger.handlers
                if not isinstance(each, logging.NullHandler)
            ]
            settings = (logger.level, logger.disabled, not logger.propagate, handlers, list(logger.filters))
            if any(settings):
                yield logger, settings


def _has_subprocess() -> bool:
    """Return whether a process was left behind, which would write to the next call's log."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except (ChildProcessError, AttributeError):  # macOS has `waitid` only from Python 3.13
        return False
    return True
