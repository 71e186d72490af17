"""Walking a schedule's coming occurrences."""

from collections.abc import Iterator

from duly.timing.instants import Micros
from duly.timing.timeline import Slot, Timeline


def open_slots(timeline: Timeline, after: Micros) -> Iterator[Slot]:
    """Yield the occurrences later than `after` that the calendar lets run."""
    while slot := timeline.next_open(after):
        yield slot
        after = slot.at
