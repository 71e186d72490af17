"""What `duly.Scheduler` stands for. Standard library only, since warm children import this."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Self

from duly.app.import_guard import end_script_here, in_warm_child, refuse_on_import
from duly.app.task_names import only_name


def scheduler_class() -> type:
    """Return the class that a program gets as `duly.Scheduler`."""
    return LazyScheduler if in_warm_child() else _real_class()


def _real_class() -> type:
    from duly.app.scheduler import Scheduler

    return Scheduler


class LazyScheduler:
    """`duly.Scheduler` in a warm child. The real one, and the store's libraries, load only if a job uses it."""

    is_running = False

    def __init__(self, url: str | None = None, **settings: Any) -> None:
        self._url, self._given = url, settings
        self._declared: list[tuple[Callable[..., Any], str]] = []

    def __init_subclass__(cls) -> None:
        cls.__bases__ = tuple(_real_class() if base is LazyScheduler else base for base in cls.__bases__)

    def task(
        self, function: Callable[..., Any] | None = None, /, *, name: str | None = None, **_: Any
    ) -> Callable[..., Any]:
        if function is None:
            return partial(self.task, name=name)
        self._declared.append((function, name or getattr(function, "__name__", "")))
        return function

    def run(self, task: object, **keywords: Any) -> Any:
        return self.__getattr__("run")(self._name_of(task), **keywords)

    def run_many(self, task: object, *given: Any, **keywords: Any) -> Any:
        return self.__getattr__("run_many")(self._name_of(task), *given, **keywords)

    def _name_of(self, task: object) -> object:
        """The real scheduler knows no functions here, so it is given names."""
        names = [name for function, name in self._declared if function == task]
        return only_name(task, names) if callable(task) else task

    def middleware(self, function: Callable[..., Any], /) -> Callable[..., Any]:
        return function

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
    def _real(self) -> Any:
        return _real_class()(self._url, **self._given)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        # These may come before a script's decorators, and a repeat of them changes nothing.
        if name not in ("apply", "apply_changed", "define", "settings"):
            end_script_here()
        return getattr(self._real, name)
