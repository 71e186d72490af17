"""What a report holds."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from duly.timing.instants import Micros

Kind = Literal["failed", "missed", "late", "approval", "blocked", "warning", "overruled"]


@dataclass(slots=True)
class Item:
    """One finding about one task."""

    kind: Kind
    task: str | None
    text: str
    """Sentences that begin with what they are about."""
    command: str | None = None
    run_id: int | None = None
    count: int = 1
    """The runs or occurrences that it stands for."""
    affected: list[str] = field(default_factory=list)
    """The other tasks whose work is not done for the same cause."""
    consequences: list[str] = field(default_factory=list)
    """What else has come of it, such as a missed deadline."""


class Findings(NamedTuple):
    since: Micros
    until: Micros
    needs_attention: list[Item]
    warnings: list[Item]
    overruled: list[Item]
    counts: dict[str, int]
    """By state: the occurrences that ended within the span, and the runs that are running or due now."""
    counts_complete: bool
    """False if retention may have deleted runs of the span."""
