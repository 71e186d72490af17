"""What a program that embeds Duly gives to its worker: its functions, its middleware and its event loop."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


class DeclaredTask(NamedTuple):
    """A declared function, and how this version of the program calls it. A run's revision may name another."""

    function: Callable[..., Any]
    reference: str
    isolation: str = "process"
    setup: str | None = None
    interpreter: str | None = None


@dataclass(frozen=True, slots=True)
class Program:
    tasks: Mapping[str, DeclaredTask] = field(default_factory=dict)
    middleware: Sequence[Callable[..., Any]] = ()
    """The outermost comes first."""
    loop: "AbstractEventLoop | None" = None

    @property
    def loop_tasks(self) -> list[str]:
        return [name for name, task in self.tasks.items() if task.isolation == "loop"]

    @property
    def runnable(self) -> list[str]:
        """The tasks whose runs this process can take."""
        return [name for name, task in self.tasks.items() if self.loop or task.isolation != "loop"]


NO_PROGRAM = Program()
