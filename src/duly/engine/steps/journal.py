from collections.abc import Mapping, Sequence
from typing import Protocol

from duly.model.outcome import Measures, Outcome, Part
from duly.model.task import Task


class Fenced(Exception):
    """The attempt is no longer this worker's. Whoever catches it does nothing more for the run, not even an undo."""


class Journal(Protocol):
    """An attempt's durable records. Safe in any thread. A write waits out an outage, or raises Fenced."""

    def began(self) -> None:
        """The conditions hold and the work starts. Needed only where conditions were checked."""

    def parts(self) -> list[Part]:
        """What this run has recorded so far, earlier attempts included, by position."""

    def record(self, parts: Sequence[Part]) -> None:
        """Insert or replace, in one transaction."""

    def held(self) -> bool:
        """Whether later steps must wait, as under a suspended timetable. It asks the store."""

    def veto(self, measures: Measures | None) -> Outcome | None:
        """The failure of work that is done, but has broken an expectation whose reaction is `fail`."""

    def bundled(self) -> Mapping[str, Task]:
        """The pinned revisions of the tasks that `task:` steps name, at any depth."""
