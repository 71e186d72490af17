"""What a program that embeds Duly gives to its worker: its functions, its middleware and its event loop."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from duly.model.tasks.signature import Signature


class DeclaredTask(NamedTuple):
    """A declared function, and how this version of the program calls it. A run's revision may name another."""

    function: Callable[..., Any]
    reference: str
    isolation: str = "process"
    setup: str | None = None
    interpreter: str | None = None
    signature: "Signature | None" = None

    def dropped(self, params: Iterable[str], queued_for: "Signature | None") -> list[str]:
        """Return the parameters that another version's function takes, and this one does not."""
        if self.signature is None or queued_for is None:
            return []
        return [name for name in params if queued_for.takes(name) and not self.signature.takes(name)]


@dataclass(frozen=True, slots=True)
class Program:
    tasks: Mapping[str, DeclaredTask] = field(default_factory=dict)
    middleware: Sequence[Callable[..., Any]] = ()
    """The outermost comes first."""
    loop: "AbstractEventLoop | None" = None

    @property
    def loop_tasks(self) -> list[str]:
        return [name for name, task in self.tasks.items() if task.isolation == "loop"]

    def lost_tasks(self) -> list[str]:
        """Return the tasks that this process can no longer run, because their loop has been closed."""
        return self.loop_tasks if self.loop and self.loop.is_closed() else []

    @property
    def runnable(self) -> list[str]:
        """The tasks whose runs this process can take."""
        return [name for name, task in self.tasks.items() if self.loop or task.isolation != "loop"]


NO_PROGRAM = Program()
