import os
import shutil
import time

import pytest


def wait_for(condition, what="the condition", timeout=60):
    """Poll until `condition()` is truthy, and return that value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"timed out after {timeout} s waiting for {what}")
        time.sleep(0.02)
    return value


def need(found, what):
    """Skip where a program is absent, except in CI, which must have installed it."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is not installed")
    return found


def need_program(name):
    """Return its path. Debian keeps servers off an ordinary user's PATH."""
    return need(shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin"), name)
