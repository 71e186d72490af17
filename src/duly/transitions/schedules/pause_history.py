"""Whether a task was paused at some time, or is going to be."""

from typing import NamedTuple

from duly.store.admin import audit
from duly.store.definitions import timed_pauses
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.text import format_instant
from duly.timing.instants import Micros


class Pause(NamedTuple):
    """A pause of a task."""

    begins_at: Micros
    by: str | None
    reason: str | None
    until: Micros | None = None
    """Its set end, if it has one and is not over."""

    def describe(self, timezone: str) -> str:
        """Return words that follow the verb: `by ann at 22:00 until 02:00 (disk swap)`."""
        begins, ends = (format_instant(at, timezone, short=True) for at in (self.begins_at, self.until))
        times = f"from {begins} until {ends}" if ends else f"at {begins}"
        return f"by {self.by} {times}" + (f" ({self.reason.rstrip('.')})" if self.reason else "")


def pause_at(tx: Tx, task: TaskRecord, at: Micros) -> Pause | None:
    """Return the pause that covers an instant, in the past or ahead. A task that was never paused costs no query."""
    if task.paused_at is not None and task.paused_at <= at and (task.paused_until is None or at < task.paused_until):
        return Pause(task.paused_at, task.paused_by, task.pause_reason, task.paused_until)
    if task.pause_changes_at is not None and task.pause_changes_at <= at:
        covering = [each for each in timed_pauses.by_task(tx, [task.name]).get(task.name, ()) if each.covers(at)]
        longest = max(covering, key=lambda each: each.end, default=None)
        return longest and Pause(longest.begins_at, longest.paused_by, longest.reason, longest.ends_at)
    if at >= max(task.resumed_at or 0, task.paused_at or 0):
        return None
    found = audit.search(tx, name=task.name, kind="task", actions=("pause", "resume"), until=at, limit=1)
    if found and found[0].action == "pause" and found[0].at >= task.created_at:
        return Pause(found[0].at, found[0].actor, found[0].reason)
    return None


def pause_now(tx: Tx, task: TaskRecord, now: Micros) -> Pause | None:
    """Return the current pause, even if the clock has stepped back to before it."""
    return pause_at(tx, task, max(now, task.paused_at or 0, task.resumed_at or 0))


def is_paused_within(tx: Tx, task: TaskRecord, first: Micros, last: Micros) -> bool:
    """Return whether a pause covers any instant from `first` to `last`."""
    if pause_at(tx, task, first):
        return True
    beginnings = [task.paused_at or 0]
    if task.pause_changes_at is not None:
        beginnings += [each.begins_at for each in timed_pauses.by_task(tx, [task.name]).get(task.name, ())]
    if first < max(task.resumed_at or 0, task.paused_at or 0):
        beginnings += [at for at, action in audit.pauses_of(tx, task.name, first) if action == "pause"]
    return any(first <= at <= last for at in beginnings)
