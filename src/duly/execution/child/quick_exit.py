"""Ends a forked child without Python's teardown, which writes to every page and costs five times the fork."""

import atexit
import gc
import os
import threading
from types import FunctionType, ModuleType

from duly.execution.child.modules import own_namespaces

_OWN_DESCRIPTORS = 5  # the three standard streams, the worker's socket, and the listing itself


def exit_quickly(package: str) -> None:
    """Exit, or return if a thread or an open file still needs the teardown."""
    if threading.active_count() == 1:
        atexit._run_exitfuncs()
        if _has_open_files():
            _drop_own_data(package)
        if not _has_open_files():
            os._exit(0)
    gc.unfreeze()  # or the teardown would skip what the template has imported


def _has_open_files() -> bool:
    return len(os.listdir("/proc/self/fd")) > _OWN_DESCRIPTORS  # noqa: PTH208


def _drop_own_data(package: str) -> None:
    """Let go of what the user's modules hold, so that files and connections close. Finalizers still find all code."""
    for namespace in reversed(own_namespaces(package)):
        for name in reversed(list(namespace)):
            is_code = issubclass(type(namespace.get(name)), ModuleType | FunctionType | type)
            if not (is_code or name.startswith("__")):
                namespace[name] = None
    gc.collect()
