"""The `event` trigger. The subscriber's row is locked, so one scheduler delivers each event."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from duly.model.runs.options import Cause, RunOptions
from duly.model.schedules.kinds import EventSpec
from duly.store.definitions import tasks
from duly.store.runs import events
from duly.store.runs.new_runs import RunTrigger
from duly.store.tables.coordination import EventRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros, iso, span
from duly.transitions.definitions import parsed
from duly.transitions.triggers.start import start_run


def poll(tx: Tx, now: Micros, limit: int) -> bool:
    """Deliver new events to the subscribers that no other transaction has locked."""
    if not (names := events.subscribers_with_new_events(tx, limit)):
        return False
    busy = tasks.named(tx, names).keys() - tasks.try_lock(tx, names)
    deliver_to(tx, now, names - busy)
    return bool(names - busy)


def deliver_to(tx: Tx, now: Micros, names: Collection[str]) -> None:
    """Turn the events that wait for these tasks into runs."""
    if not names:
        return
    subscribers = tasks.named(tx, names, lock=True)
    by_subscriber: dict[str, list[EventRecord]] = defaultdict(list)
    for event in events.waiting_for(tx, names):
        by_subscriber[event.subscriber].append(event)
    kept: list[int] = []
    for name, waiting in sorted(by_subscriber.items()):
        if (task := subscribers.get(name)) and task.untimed and (spec := parsed.schedule_of(task).event):
            groups, left = _group(spec, waiting)
            kept += [event.id for event in left]
            for group in groups:
                last = group[-1]
                trigger = RunTrigger("event", f"e{last.id:x}", last.at, last.at, last.at)
                start_run(tx, now, task, trigger, RunOptions(cause=_cause(group)))
    events.park(tx, kept)
    events.remove(tx, {event.id for waiting in by_subscriber.values() for event in waiting}.difference(kept))


def _group(spec: EventSpec, waiting: Sequence[EventRecord]) -> tuple[list[list[EventRecord]], list[EventRecord]]:
    """Return the events behind each run, and those that still wait for the rest of `all`."""
    if not spec.all:
        return [[event] for event in waiting], []
    groups = []
    latest: dict[str, EventRecord] = {}
    for event in waiting:
        if event.type != spec.type or event.task not in spec.tasks:  # from before an edit
            continue
        oldest = event.at - span(spec.within) if spec.within else 0
        latest = {task: seen for task, seen in latest.items() if task != event.task and seen.at >= oldest}
        latest[event.task] = event
        if len(latest) == len(spec.tasks):
            groups.append(list(latest.values()))
            latest = {}
    return groups, list(latest.values())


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
