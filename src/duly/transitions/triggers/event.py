"""The `event` trigger. The subscriber's row is locked, so one scheduler delivers each event."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from duly.model.runs.options import Cause, RunOptions
from duly.model.schedules.kinds import EventSpec
from duly.store.definitions import tasks
from duly.store.dialects.base import LockTimeout
from duly.store.runs import events
from duly.store.runs.new_runs import RunTrigger
from duly.store.tables.coordination import EventRecord
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.timing.instants import DAY, Micros, iso, span
from duly.transitions.backlog import CatchUpNeeded
from duly.transitions.definitions import parsed
from duly.transitions.triggers.start import Occurrence, RunStarter

BATCH = 100
"""The subscribers of one transaction share this many events, so that one's backlog delays no other."""
KEEP_PARKED = 90 * DAY
"""How long an event waits for the others of its business date."""


def poll(tx: Tx, now: Micros, limit: int) -> bool:
    """Deliver a batch of new events to the subscribers that no other transaction has locked."""
    if not (names := events.subscribers_with_new_events(tx, min(limit, BATCH))):
        return False
    locked = tasks.try_lock(tx, names)
    free = names - (tasks.named(tx, names - locked).keys() - locked)
    return bool(free - _deliver(tx, now, free))


def deliver_all(tx: Tx, now: Micros, names: Collection[str]) -> None:
    """Deliver all events that wait for these locked tasks, before a change that would otherwise lose them."""

    def batch(tx: Tx) -> bool:
        tx.lock("definitions")
        behind = set(sorted(events.with_new_events(tx, names))[:BATCH])
        tasks.named(tx, behind, lock=True)
        return bool(behind - _deliver(tx, tx.now, behind))

    if not (waiting := events.with_new_events(tx, names)):
        return
    if _deliver(tx, now, waiting):
        raise LockTimeout
    if events.with_new_events(tx, waiting):
        raise CatchUpNeeded(batch)


def _deliver(tx: Tx, now: Micros, names: Collection[str]) -> set[str]:
    """Turn the oldest new events of these locked tasks into runs. Returns the tasks that had to be left out."""
    known = tasks.named(tx, names).values()
    subscribers = {task.name: task for task in known if task.untimed and parsed.schedule_of(task).event}
    starter = RunStarter(tx, now, subscribers.values())
    seen: set[int] = set()
    kept: set[int] = set()
    for name in sorted({*names} - starter.busy):
        waiting = events.oldest_new(tx, name, max(1, BATCH // len(names)))
        if (task := subscribers.get(name)) and (spec := parsed.schedule_of(task).event) and waiting:
            if spec.all:
                waiting = [*_parked_to_match(tx, now, task, spec, waiting), *waiting]
                groups, left = _match_all(spec, waiting)
                kept.update(event.id for event in left)
            else:
                groups = [[event] for event in waiting]
            starter.start(task, map(_occurrence, groups))
        seen.update(event.id for event in waiting)
    events.park(tx, kept)
    events.remove(tx, seen - kept)
    return starter.busy


def _parked_to_match(
    tx: Tx, now: Micros, task: TaskRecord, spec: EventSpec, new: Sequence[EventRecord]
) -> list[EventRecord]:
    """Return the parked events. While too few have come for a match, only those that the new ones supersede."""
    if spec.same_date:
        events.drop_parked(tx, task.name, now - max(KEEP_PARKED, span(spec.within) if spec.within else 0))
        return events.parked_for_dates(tx, task.name, {event.business_date or "" for event in new})
    may_match = events.count_parked(tx, task.name) + len(new) >= len(spec.tasks)
    return events.parked(tx, task.name, None if may_match else {event.task for event in new})


def _match_all(spec: EventSpec, waiting: Sequence[EventRecord]) -> tuple[list[list[EventRecord]], list[EventRecord]]:
    """Return the events behind each run, and those that still wait for the rest."""
    awaited = set(spec.tasks)
    groups = []
    by_date: dict[str | None, dict[str, EventRecord]] = defaultdict(dict)  # each by task, oldest first
    for event in waiting:
        if event.type != spec.type or event.task not in awaited:  # from before an edit
            continue
        latest = by_date[event.business_date if spec.same_date else None]
        latest.pop(event.task, None)
        latest[event.task] = event
        if len(latest) == len(awaited) and spec.within:
            for task in [task for task, seen in latest.items() if seen.at < event.at - span(spec.within)]:
                del latest[task]
        if len(latest) == len(awaited):
            groups.append(list(latest.values()))
            latest.clear()
    return groups, [event for latest in by_date.values() for event in latest.values()]


def _occurrence(group: Sequence[EventRecord]) -> Occurrence:
    last = group[-1]
    trigger = RunTrigger("event", f"e{last.id:x}", last.at, last.at, last.at, business_date=last.business_date)
    return Occurrence(trigger, RunOptions(cause=_cause(group)))


def _cause(group: Sequence[EventRecord]) -> Cause:
    last = group[-1]
    cause: Cause = {
        "type": last.type,
        "task": last.task,
        "run_id": last.run_id,
        "result": last.result,
        "runs": {event.task: event.run_id for event in group},
        "results": {event.task: event.result for event in group},
    }
    for event in group:
        if event.window_start is not None and event.window_end is not None:
            window = {"start": iso(event.window_start), "end": iso(event.window_end)}
            cause.setdefault("windows", {})[event.task] = window
            if event is last:
                cause["window"] = window
    return cause
