"""Parsed definitions that are yet to be saved, with their sources and errors."""

from collections.abc import Callable
from dataclasses import dataclass, field

from duly.errors import Problem
from duly.model.alerts.notify import ChannelSpec
from duly.model.runs.state import Kind as Kind
from duly.model.schedules.calendar import CalendarSpec
from duly.model.tasks.projects import ProjectSpec
from duly.model.tasks.resources import ConnectionSpec, LockSpec
from duly.model.tasks.task import Task
from duly.model.timetables.spec import TimetableSpec
from duly.model.validation.fields import Definition

KeyPath = tuple[str | int, ...]

# In the order of a task file. Each kind's section there is its name with an "s".
MODELS: dict[Kind, type[Definition]] = {
    "calendar": CalendarSpec,
    "connection": ConnectionSpec,
    "channel": ChannelSpec,
    "lock": LockSpec,
    "project": ProjectSpec,
    "task": Task,
    "timetable": TimetableSpec,
}


@dataclass(frozen=True, slots=True)
class Source:
    """Where a set of definitions came from."""

    key: str
    """What the store records: `file:/absolute/path`, `program`, `import` or `web`."""
    label: str | None = None
    """The file as the user named it, for messages."""
    digest: str | None = None
    """Of a file's bytes and the variables given to it, so that a restart can skip what it has applied."""
    line_of: Callable[[KeyPath], int | None] | None = None
    """The line of a key, or of the nearest key above it. It may be slow the first time."""

    def problem(self, path: KeyPath, message: str) -> Problem:
        return Problem(message, ".".join(map(str, path)), self.label, self.line_of(path) if self.line_of else None)


@dataclass(frozen=True, slots=True)
class Entry:
    """One valid definition and its source."""

    kind: Kind
    name: str
    spec: Definition
    source: Source

    def problem(self, message: str, *keys: str | int) -> Problem:
        return self.source.problem((f"{self.kind}s", self.name, *keys), message)


@dataclass(slots=True)
class Bundle:
    """Definitions and their errors. Errors are collected, so that those which need the store are reported too."""

    sources: list[Source] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    broken: set[tuple[Kind, str]] = field(default_factory=set)
    """Named but not valid. A reference to one of these causes no second error."""
    folders: list[str] = field(default_factory=list)
    """Those that were read whole. A file that is gone from one still counts as a source, which defines nothing."""
    unread: dict[str, str] = field(default_factory=dict)
    """The paths within those folders that are there and gave no task file, each with the reason."""
    skipped: set[tuple[Kind, str]] = field(default_factory=set)
    """Defined by a file that has not changed since it was applied: neither saved again nor pruned."""
