"""Ends a warm child, and finishes the files that its jobs have kept open."""

import atexit
import gc
import io
import os
import socket
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress

_PLAIN_FILES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedReader, io.BufferedRandom, io.FileIO)
_NEED_NO_CLOSING = (io.StringIO, io.BytesIO, socket.socket)
_OWN_DESCRIPTORS = 5  # the three standard streams, the worker's socket, and the listing itself


def has_finalizers() -> bool:
    """Return whether an object that is not frozen may write something when it is deleted, as a gzip file does."""
    kinds = set(map(type, gc.get_objects())).difference(_PLAIN_FILES, _NEED_NO_CLOSING)
    return any(hasattr(kind, "__del__") and not str(kind.__module__).startswith("duly.") for kind in kinds)


def exit_quickly() -> None:
    """Exit without Python's teardown, which costs a fork five times its start. Returns if anything needs that."""
    if threading.active_count() > 1:
        return
    atexit._run_exitfuncs()
    if not has_finalizers():
        files = _flush_files()
        if len(set(map(int, os.listdir("/proc/self/fd"))) - files) <= _OWN_DESCRIPTORS:  # noqa: PTH208
            os._exit(0)
    gc.unfreeze()  # or the teardown would skip what the template has imported


def finalize_modules(names: Iterable[str]) -> None:
    """Delete modules, and so finalize what they hold, while the libraries that this needs are still whole."""
    gc.unfreeze()
    _flush_files()
    # The collector might otherwise close a file before the gzip or zip object that writes to it.
    vars(sys)["_duly_files"] = [each for each in gc.get_objects() if _is_on_a_descriptor(each)]
    for name in names:
        sys.modules.pop(name, None)
    gc.collect()


def _is_on_a_descriptor(file: object) -> bool:
    while type(file) in _PLAIN_FILES and type(file) is not io.FileIO:
        file = getattr(file, "buffer" if type(file) is io.TextIOWrapper else "raw", None)
    return type(file) is io.FileIO


def _flush_files() -> set[int]:
    """Flush the plain files that are not frozen, and return their descriptors."""
    flushed = set()
    for each in gc.get_objects():
        if type(each) in _PLAIN_FILES:
            with suppress(OSError, ValueError):  # it is closed, or else the teardown reports the error
                each.flush()
                flushed.add(each.fileno())
    return flushed - {0, 1, 2}
