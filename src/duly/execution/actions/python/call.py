"""Finds and calls a user's function, in a thread or a child. Standard library only."""

import importlib
import inspect
import json
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from duly.errors import Skip

SKIP = "skip"
"""The `reason` of a Failure that stands for `duly.Skip`."""
_INTERNAL_FRAMES = (str(Path(__file__).parents[2]), str(Path(importlib.__file__).parent), "<frozen importlib")
_REFRESHING = threading.Lock()  # two threads in invalidate_caches would both delete the same entry


class Failure(NamedTuple):
    """Why a call failed, in plain values that a child can send to its worker."""

    reason: str
    message: str
    trace: str | None = None
    exit_code: int | None = None
    retry_after: int | None = None
    exception: list[Any] | None = None
    """A child's exception and its causes, as `failure_log.describe` gives them."""


class FunctionCall(NamedTuple):
    """A worker's request to a child, in plain values."""

    function: str
    middleware: tuple[str, ...]
    traceparent: str | None
    span_facts: tuple[Any, ...]
    worker_has_sentry: bool
    fine_codes: tuple[int, ...] = ()
    """The exit codes that are not a failure."""
    is_shared: bool = False
    """Another task may get the child next, so it must end if the call has changed anything in it."""


class ScriptEnds(BaseException):
    """Ends a child's loading of the program's script, at the line where the program starts its work."""


class Callee:
    """A function, with what its signature asks for."""

    __slots__ = ("_names", "_takes_any", "function", "wants_context")

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # some built-in functions have no signature
            parameters = []
        self._names = {each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}
        self._takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
        self.wants_context = "ctx" in self._names

    def keywords(self, params: Mapping[str, Any], item: Any) -> dict[str, Any]:
        """Return the keywords that the function accepts. The steps of a task share their parameters."""
        keywords = {name: value for name, value in params.items() if self._takes_any or name in self._names}
        if item is not None and "item" in self._names:
            keywords["item"] = item
        return keywords


def find_function(reference: str) -> Callable[..., Any]:
    module_name, _, name = reference.partition(":")
    if module_name not in sys.modules:
        with _REFRESHING:
            importlib.invalidate_caches()  # the file may be newer than this process
    module = importlib.import_module(module_name)
    try:
        function: Any = reduce(getattr, name.split("."), module)
    except AttributeError:
        raise ImportError(f"{module!r} has no function {name!r}") from None
    if not callable(function):
        raise TypeError(f"{reference} is not a function, but a {type(function).__name__}")
    return function  # type: ignore[no-any-return]


def reference_of(function: Callable[..., Any]) -> str:
    """Name a function as `module:name`."""
    kind = type(function)
    module = getattr(function, "__module__", None) or kind.__module__
    name: str = getattr(function, "__qualname__", kind.__qualname__)
    return f"{module}:{name.replace('<lambda>', 'lambda')}"


def why_not_importable(function: Callable[..., Any]) -> str | None:
    """Return why a child process could not find the function by its module and name, or None."""
    name = getattr(function, "__qualname__", None)
    module = sys.modules.get(getattr(function, "__module__", None) or "")
    if name is None or (inspect.ismethod(function) and not inspect.isclass(function.__self__)):
        return "it belongs to an object that exists only in this process"
    if "<lambda>" in name:
        return "it is a lambda"
    if "<locals>" in name:
        return "it is defined inside another function"
    if module is None:
        return "its module cannot be imported by name"
    if module.__name__ == "__main__" and not Path(getattr(module, "__file__", None) or "").is_file():
        return "it is defined in an interactive session, not in a file"
    return None


def run_awaitable(awaitable: Awaitable[Any], should_stop: Callable[[], Any] | None = None) -> Any:
    """Run an awaitable in a new event loop, and cancel it once `should_stop` returns true."""
    import asyncio

    async def main() -> Any:
        task = asyncio.ensure_future(awaitable)
        while should_stop and not task.done():
            await asyncio.wait([task], timeout=0.1)
            if should_stop():
                task.cancel()
                break
        return await task

    return asyncio.run(main())


def failure_of(error: BaseException) -> Failure | None:
    """Describe an exception, without Duly's own frames. Returns None for `sys.exit(0)`."""
    if isinstance(error, Skip):
        return Failure(SKIP, str(error) or "nothing to do")
    if isinstance(error, SystemExit):
        if not error.code:
            return None
        if isinstance(error.code, int):
            return Failure("exit_code", f"exit code {error.code}", exit_code=error.code % 256 or 1)
        return Failure("exit_code", f"exit code 1: {error.code}", exit_code=1)
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_INTERNAL_FRAMES):
        frames = frames.tb_next
    report = traceback.TracebackException(type(error), error, frames)
    text = str(report)
    return Failure("exception", type(error).__name__ + (f": {text}" if text else ""), "".join(report.format()))


def encode_result(value: Any, limit: int) -> str:
    """Return compact JSON of at most `limit` bytes. The ValueError says what is wrong with the value."""
    try:
        text = json.dumps(value, allow_nan=False, ensure_ascii=False, separators=(",", ":"))
    except Exception as error:  # a subclass of dict or list may raise anything
        raise ValueError(f"is not JSON ({error})") from None
    if len(text) > limit or len(text.encode(errors="replace")) > limit:
        raise ValueError(f"is larger than {limit // 1024} KiB")
    return text
