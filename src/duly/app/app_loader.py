"""A program as Duly itself imports it, in a warm child or for `serve --app`. Its scheduler must stay off there.

Standard library only, since every warm child pays for what this module imports.
"""

import importlib
import os
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any, Self

from duly.errors import BadValue, Refused
from duly.execution.actions.python.call import ScriptEnds
from duly.execution.process.posix import MARK

if TYPE_CHECKING:
    from duly.app.scheduler import Scheduler

_SCRIPT = "__duly_main__"
_loading_app = ContextVar("loading_app", default=False)


def load_program(reference: str) -> "Scheduler":
    """The Scheduler named by `module:name`, not started."""
    from duly.app.scheduler import Scheduler

    written, _, attribute = reference.partition(":")
    module_name = written.removesuffix(".py").removeprefix("./").replace("/", ".")
    if not all(module_name.split(".")):
        raise BadValue(f"--app {reference} names no module. Write module:scheduler, as seen from the working folder.")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.insert(0, here)
    token = _loading_app.set(True)
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise  # from an import inside the program, which only the traceback can point at
        raise BadValue(f"--app {reference} cannot be imported from {here}: {error}. Write module:scheduler.") from None
    finally:
        _loading_app.reset(token)
    found = getattr(module, attribute or "scheduler", None)
    if not isinstance(found, Scheduler):
        known = [name for name, value in vars(module).items() if isinstance(value, Scheduler)]
        mend = f"Write --app {module_name}:{known[0]}." if known else "That module makes none."
        raise BadValue(f"--app {reference} is not a duly.Scheduler. {mend}")
    return found


def must_stay_off() -> bool:
    return _loading_app.get() or _in_warm_child()


def end_script_here() -> None:
    """A child loads a script for its functions, and must not do the script's work a second time."""
    if _in_warm_child() and (top := _top_level()) and top.f_globals["__name__"] == _SCRIPT:
        raise ScriptEnds


def refuse_on_import(what: str) -> None:
    """Unlike a script, a module cannot be left half imported."""
    end_script_here()
    if must_stay_off() and (top := _top_level()):
        raise Refused(
            f"{top.f_code.co_filename}:{top.f_lineno}: Duly imports this module to find its tasks, so {what} "
            "cannot stand at its top level. Put it under `if __name__ == '__main__':`."
        )


def scheduler_class() -> type:
    if _in_warm_child():
        return LazyScheduler
    from duly.app.scheduler import Scheduler

    return Scheduler


class LazyScheduler:
    """`duly.Scheduler` in a warm child. The real one, and the store's libraries, load only if a job uses it."""

    is_running = False

    def __init__(self, url: str | None = None, **settings: Any) -> None:
        self._url, self._given = url, settings

    def __init_subclass__(cls) -> None:
        from duly.app.scheduler import Scheduler

        cls.__bases__ = tuple(Scheduler if base is LazyScheduler else base for base in cls.__bases__)

    def task(self, function: Callable[..., Any] | None = None, /, **_: Any) -> Callable[..., Any]:
        return self.task if function is None else function

    def start(self) -> Self:
        end_script_here()
        return self

    def stop(self, timeout: float | None = None) -> bool:
        return True

    def serve(self) -> None:
        refuse_on_import("serve()")

    def __enter__(self) -> Self:
        refuse_on_import("`with scheduler`")
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.stop()

    @cached_property
    def _real(self) -> "Scheduler":
        from duly.app.scheduler import Scheduler

        return Scheduler(self._url, **self._given)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        # These may come before a script's decorators, and a repeat of them changes nothing.
        if name not in ("apply", "apply_changed", "define", "settings"):
            end_script_here()
        return getattr(self._real, name)


def _in_warm_child() -> bool:
    return "duly.execution.child.main" in sys.modules and MARK in os.environ


def _top_level() -> FrameType | None:
    """The module whose import has led to this call."""
    frame = sys._getframe()
    while frame.f_back:
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__":
            return frame
        frame = frame.f_back
    return None
