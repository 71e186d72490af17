"""The tasks that a program declares with the decorator."""

import inspect
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from duly.app.schedule import Schedule
from duly.app.task_names import only_name
from duly.errors import BadValue, InvalidDefinition
from duly.execution.actions.python.call import reference_of, why_not_importable
from duly.execution.actions.python.middleware import is_async
from duly.execution.program import DeclaredTask, Program
from duly.formats.task_files import read_data
from duly.model.bundle import Bundle, Source
from duly.model.tasks.signature import Signature
from duly.model.tasks.task import Task
from duly.timing.text import shown

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

log = logging.getLogger(__name__)
SOURCE = Source("program")


class TaskKeys(TypedDict, total=False):
    """The keys of a task file that go with a Python function."""

    schedule: str | Schedule | Mapping[str, Any] | None
    description: str | None
    params: Mapping[str, Any]
    inputs: Mapping[str, str | Mapping[str, Any]]
    env: Mapping[str, str]
    cwd: str
    timeout: str | float | timedelta
    retries: int | Mapping[str, Any]
    exit_codes: Mapping[int, Literal["succeeded", "warning", "skipped", "failed"]]
    isolation: Literal["process", "thread", "loop"]
    interpreter: str
    setup: str
    timezone: str
    project: str
    category: str
    host: str
    priority: int
    concurrency: int
    keep_runs: int
    keep_runs_for: str | float | timedelta
    when: Mapping[str, Any] | Sequence[Mapping[str, Any]]
    locks: str | Sequence[str | Mapping[str, Any]]
    window: bool | Mapping[str, Any]
    for_each: str | Sequence[Any] | Mapping[str, Any]
    atomic: bool
    undo: Mapping[str, Any]
    expect: Mapping[str, Any]
    notify: str | Sequence[str] | Mapping[str, Any]


class Registry:
    """The declared functions and middleware, and the tasks' definitions as a bundle."""

    def __init__(self) -> None:
        self.functions: dict[str, Callable[..., Any]] = {}
        self._tasks: dict[str, DeclaredTask] = {}
        self._names: dict[int, list[str]] = {}
        """By the function's id, since a callable need not be hashable."""
        self._middleware: list[Callable[..., Any]] = []
        self._bundle = Bundle([SOURCE])

    def add(self, function: Callable[..., Any], name: str | None, keys: TaskKeys) -> None:
        """Declare a function as a task. A mistake is raised here, where the traceback points at the decorator."""
        if not callable(function):
            raise BadValue(f"{shown(function)} is not a function. Name each key, as in task(schedule='every 10s').")
        label = getattr(function, "__name__", "<unnamed>") if name is None else name
        if name is None and label.startswith("<"):
            raise BadValue(f"{function!r} has no name of its own. Give the task one with name=.")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise BadValue(f"The task {label!r} has a `yield`, so calling it would do nothing. Let it return instead.")
        _check_positional(function, label)
        _check_isolation(function, label, str(keys.get("isolation", "process")).strip().lower(), self._middleware)
        data: dict[str, Any] = {"description": _summary(function), **keys}
        data |= {"python": reference_of(function), "registered": True}
        data["signature"] = Signature.of(function, has_items="for_each" in keys)
        part = read_data(with_plain_schedules({"tasks": {label: data}}), SOURCE)
        if part.problems:
            raise InvalidDefinition(part.problems)
        task = next(entry for entry in part.entries if entry.kind == "task")
        if task.name in self.functions:
            raise BadValue(f"There is a task {task.name!r} already. Give this one another with name=.")
        self.functions[task.name] = function
        self._names.setdefault(id(function), []).append(task.name)
        spec = task.spec
        assert isinstance(spec, Task)
        self._tasks[task.name] = DeclaredTask(
            function, data["python"], spec.isolation, spec.setup, spec.interpreter, spec.signature
        )
        self._bundle.entries += part.entries

    def name_of(self, task: str | Callable[..., Any]) -> str:
        """Return the name of a declared function's task. A name stays as it is."""
        if isinstance(task, str):
            return task
        if not callable(task):
            raise BadValue(f"{shown(task)} is not a task. Give a declared function, or a task's name.")
        # Each mention of a bound method makes a new object.
        names = self._names.get(id(task)) or [name for name, function in self.functions.items() if function == task]
        return only_name(task, names)

    def add_middleware(self, function: Callable[..., Any]) -> None:
        try:
            inspect.signature(function).bind("ctx", "call")
        except (TypeError, ValueError):
            raise BadValue(f"{shown(function)} is not a middleware. Write a function of (ctx, call).") from None
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise BadValue(f"The middleware {reference_of(function)} has a `yield`. Let it return call() instead.")
        if in_child := next((name for name, task in self._tasks.items() if task.isolation == "process"), None):
            _check_middleware_in_child(function, in_child)
        self._middleware.append(function)

    def program(self, loop: "AbstractEventLoop | None" = None) -> Program:
        """Return what has been declared so far, for a worker."""
        return Program(dict(self._tasks), tuple(self._middleware), loop)

    def bundle(self) -> Bundle:
        return self._bundle


def _check_positional(function: Callable[..., Any], task: str) -> None:
    """Warn, and do not refuse: the program's other tasks must keep working."""
    with suppress(TypeError, ValueError):  # some built-in functions have no signature
        for each in inspect.signature(function, follow_wrapped=False).parameters.values():
            if each.kind is each.POSITIONAL_ONLY and each.default is each.empty:
                log.warning(
                    "Each run of %r will fail: parameters are passed by name, and %r is positional-only.",
                    task,
                    each.name,
                )


def _check_isolation(
    function: Callable[..., Any], task: str, isolation: str, middleware: Sequence[Callable[..., Any]]
) -> None:
    if isolation == "loop" and not is_async(function):
        raise BadValue(
            f"The task {task!r} is not async, so it would block the program's loop. "
            "Write `async def`, or pass isolation='thread'."
        )
    if isolation == "thread" and is_async(function):
        log.warning(
            "The async task %r has isolation='thread', so it gets an event loop of its own and must not use the "
            "program's async pools or clients. Pass isolation='loop' to run it on the program's loop.",
            task,
        )
    if isolation != "process":
        return
    if cause := why_not_importable(function):
        raise BadValue(
            f"A child process cannot import the task {task!r}: {cause}. "
            f"Move it to the top of a module, or pass isolation={'loop' if is_async(function) else 'thread'!r}."
        )
    for each in middleware:
        _check_middleware_in_child(each, task)


def _check_middleware_in_child(middleware: Callable[..., Any], task: str) -> None:
    if cause := why_not_importable(middleware):
        raise BadValue(
            f"The task {task!r} runs in a child process, which cannot import the middleware "
            f"{reference_of(middleware)}: {cause}. Move the middleware to the top of a module."
        )


def with_plain_schedules(definitions: Mapping[str, Any]) -> Mapping[str, Any]:
    """Replace each Schedule by its keys. A calendar that one holds becomes a definition named after the task."""
    if not isinstance(definitions, Mapping):
        return definitions
    tasks, calendars = definitions.get("tasks"), definitions.get("calendars") or {}
    if not isinstance(tasks, Mapping) or not isinstance(calendars, Mapping):
        return definitions  # the reader will say what is wrong
    tasks, calendars = dict(tasks), dict(calendars)
    for name, task in tasks.items():
        if isinstance(task, Mapping) and isinstance(schedule := task.get("schedule"), Schedule):
            keys = schedule.spec.to_data()
            if schedule.calendar:
                keys["calendar"] = f"{name} calendar"
                if calendars.setdefault(keys["calendar"], schedule.calendar) is not schedule.calendar:
                    raise BadValue(f"The calendar in the schedule of {name!r} needs the name {keys['calendar']!r}.")
            tasks[name] = {**task, "schedule": keys}
    return {**definitions, "tasks": tasks, "calendars": calendars}


def _summary(function: Callable[..., Any]) -> str | None:
    doc = function.__doc__ if inspect.isroutine(function) else None
    return (doc or "").strip().partition("\n")[0] or None
