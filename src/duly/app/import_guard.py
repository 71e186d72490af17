"""Keeps a program's scheduler off while Duly itself imports the program, in a warm child or for `serve --app`.

Standard library only, since every warm child pays for what this module imports.
"""

import os
import sys
from contextvars import ContextVar
from types import FrameType

from duly.errors import Refused
from duly.execution.actions.python.call import ScriptEnds
from duly.execution.process.posix import MARK

_SCRIPT = "__duly_main__"
loading_app = ContextVar("loading_app", default=False)


def must_stay_off() -> bool:
    return loading_app.get() or in_warm_child()


def end_script_here() -> None:
    """End a script that a child loads for its functions, so that its work is not done a second time."""
    if in_warm_child() and (top := _top_level()) and top.f_globals["__name__"] == _SCRIPT:
        raise ScriptEnds


def refuse_on_import(what: str) -> None:
    """Refuse a call at the top level of a module that Duly imports: unlike a script, it cannot be left half run."""
    end_script_here()
    if must_stay_off() and (top := _top_level()):
        raise Refused(
            f"{top.f_code.co_filename}:{top.f_lineno}: Duly imports this module to find its tasks, "
            f"so {what} cannot be at its top level. Put it under `if __name__ == '__main__':`."
        )


def in_warm_child() -> bool:
    return "duly.execution.child.main" in sys.modules and MARK in os.environ


def _top_level() -> FrameType | None:
    """Find the frame of the module whose import has led to this call."""
    frame = sys._getframe()
    while frame.f_back:
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__":
            return frame
        frame = frame.f_back
    return None
