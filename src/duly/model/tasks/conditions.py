"""The `when` conditions of a task."""

from datetime import timedelta
from typing import Self

from pydantic import model_validator

from duly.errors import BadValue
from duly.model.actions.spec import Command
from duly.model.validation.fields import Definition, PositiveDuration
from duly.model.validation.names import Name
from duly.timing.durations import format_duration


class Condition(Definition):
    """Something that must be true before a run starts."""

    file_exists: str | None = None
    """A glob that must match a file."""
    command: Command | None = None
    """A command that must exit with 0."""
    succeeded: Name | None = None
    """A task that must have succeeded."""
    within: PositiveDuration | None = None
    """How recent that success must be."""
    same_date: bool = False
    """Check the same business date: that task's latest ended run for the date must have succeeded."""
    wait: PositiveDuration | None = None
    """Keep checking for this long after the first check, then skip the run. Waiting uses no worker slot."""
    poll: PositiveDuration | None = None
    """The time between checks. By default a twentieth of `wait`, between 1s and 30s."""

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if sum(kind is not None for kind in (self.file_exists, self.command, self.succeeded)) != 1:
            raise BadValue("give exactly one of file_exists, command and succeeded; write several as a list")
        if (self.within or self.same_date) and not self.succeeded:
            raise BadValue(f"'{'within' if self.within else 'same_date'}' goes with 'succeeded'")
        return self

    @property
    def poll_interval(self) -> timedelta:
        return self.poll or min(max((self.wait or timedelta()) / 20, timedelta(seconds=1)), timedelta(seconds=30))

    def describe_unmet(self, business_date: str = "the same business date") -> str:
        if self.file_exists:
            return f"no file matches {self.file_exists}"
        if self.command:
            words = self.command if isinstance(self.command, str) else " ".join(self.command)
            return f"the command `{words}` does not exit with 0"
        within = f" within {format_duration(self.within)}" if self.within else ""
        day = f" for {business_date}" if self.same_date else ""
        return f"{self.succeeded} has not succeeded{day}{within}"
