"""Showing a run's steps in the order of their definition. The store keeps the order in which they started."""

from collections.abc import Sequence
from dataclasses import replace

from duly.errors import Refused
from duly.model.runs.outcome import Part
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx


def steps_in_order(tx: Tx, run: RunRecord, parts: Sequence[Part]) -> list[Part]:
    """Return the parts that are steps, each followed by the steps within it."""
    steps = [explained(part) for part in parts if part.step and not part.item]
    if not steps:
        return []
    from duly.service.runs.pinned import pinned  # it loads the worker

    try:
        placed = pinned(tx, run).steps
    except Refused:  # the revision is gone or unreadable, and the run must still show
        return steps
    places: dict[str, tuple[int, ...]] = {}
    for index, each in enumerate(placed):
        places[each.path] = (*(places[each.parent.path] if each.parent else ()), index)
    return sorted(steps, key=lambda part: places.get(part.step, (len(placed),)))


def explained(part: Part) -> Part:
    """A step that never started has the reason with which the run ended, which would read as its own."""
    if (part.state, part.reason, part.message) == ("skipped", "step_failed", None):
        return replace(part, message="Not run, since another step failed.")
    return part
