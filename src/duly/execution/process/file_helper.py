"""Reads files with another account's rights, in helper processes: all threads of a process share one account."""

import atexit
import inspect
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from duly.errors import BadValue
from duly.execution.process import posix
from duly.execution.process.orphan_reaper import BOOT

T = TypeVar("T")
_MAX_IDLE = 4
_EXIT_SECONDS = 1.0
_lock = threading.Lock()
_idle: list[subprocess.Popen[bytes]] = []


def call_as(account: posix.Account, function: Callable[..., T], *arguments: Any) -> T:
    """Call a function of Duly's with the account's rights. It may raise OSError and BadValue.

    The function is at the top of its module and imports nothing more. Values go as JSON, so tuples become lists.
    """
    module = inspect.getmodule(function)
    assert module is not None
    request = json.dumps([account.switch, module.__name__, function.__name__, arguments]).encode() + b"\n"
    helper = _take()
    try:
        assert helper.stdin is not None
        assert helper.stdout is not None
        with suppress(BrokenPipeError):
            helper.stdin.write(request)
            helper.stdin.flush()
        if not (reply := helper.stdout.readline()).endswith(b"\n"):
            raise BadValue(f"the process that reads files as {account.variables['USER']} has ended")
    except BaseException:
        _end(helper)
        raise
    _give_back(helper)
    kind, value = json.loads(reply)
    if kind == "value":
        return cast(T, value)
    raise OSError(*value) if kind == "os" else BadValue(value)


def _take() -> subprocess.Popen[bytes]:
    with _lock:
        while _idle:
            if (helper := _idle.pop()).poll() is None:
                return helper
            _end(helper)
    # It starts as root and with the node's variables, so it loads whatever the node can. No job's code runs in it.
    variables = {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_", "LC_", "LANG"))}
    argv = [sys.executable, BOOT, "file_helper"]
    return subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd="/", env=variables, start_new_session=True
    )


def _give_back(helper: subprocess.Popen[bytes]) -> None:
    with _lock:
        if len(_idle) < _MAX_IDLE:
            _idle.append(helper)
            return
    _end(helper)


def _end(helper: subprocess.Popen[bytes]) -> None:
    helper.kill()
    with suppress(subprocess.TimeoutExpired, OSError):  # it may hang on a mount
        helper.communicate(timeout=_EXIT_SECONDS)


@atexit.register
def end_idle_helpers() -> None:
    with _lock:
        while _idle:
            _end(_idle.pop())


os.register_at_fork(after_in_child=_idle.clear)  # two processes on one pipe would mix up their answers
