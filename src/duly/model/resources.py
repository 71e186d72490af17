"""What tasks share: connections, locks and projects."""

from typing import Annotated, Literal

from pydantic import Field

from duly.model.base import Definition
from duly.model.names import Name
from duly.model.shorthand import ANY_CASE


class ConnectionSpec(Definition):
    """A database that actions use. A bare URL will do."""

    url: str = Field(min_length=1)
    """A SQLAlchemy URL. `${env:…}` and `${file:…}` are resolved where it is used."""


class LockSpec(Definition):
    """A named thing that only so many runs may use at a time."""

    capacity: int = Field(default=1, ge=1, le=100_000)
    """How many runs may share it."""


class LockUse(Definition):
    """A lock that a run takes before it starts. A bare name will do."""

    name: Name
    """The lock."""
    mode: Annotated[Literal["shared", "exclusive"], ANY_CASE] = "shared"
    """`shared` takes one place of the capacity, and `exclusive` takes them all."""
    if_busy: Annotated[Literal["wait", "skip"], ANY_CASE] = "wait"
    """Whether the run waits for the lock or is skipped."""


class ProjectSpec(Definition):
    """A group of tasks."""

    serial: bool = False
    """Run one task at a time, by priority, then by due time, then by name."""
    description: str | None = None
    """What the project is for."""
