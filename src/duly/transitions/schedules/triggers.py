"""Turning events and boots into runs. The subscriber's row is locked, so one scheduler takes each."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from duly.model.schedules.spec import EventSpec
from duly.store import nodes
from duly.store.definitions import tasks
from duly.store.runs import events
from duly.store.runs.new_runs import Pending, RunTrigger, pending
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros, span
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs import routing
from duly.transitions.runs.enqueue import SkippedOccurrence, Span, enqueue, record_skipped
from duly.transitions.schedules.fire import closed_day, make_way


def deliver_events(tx: Tx, now: Micros, limit: int) -> int:
    """Tell how many subscribers were served."""
    if not (names := events.subscribers_with_news(tx, limit)):
        return 0
    busy = tasks.named(tx, names).keys() - tasks.take_free(tx, names).keys()
    deliver_to(tx, now, names - busy)
    return len(names - busy)


def deliver_to(tx: Tx, now: Micros, names: Collection[str]) -> None:
    if not names:
        return
    rows = tasks.named(tx, names, lock=True)
    by_subscriber: dict[str, list[Row]] = defaultdict(list)
    for event in events.waiting_for(tx, names):
        by_subscriber[event.subscriber].append(event)
    kept: list[int] = []
    for name, waiting in sorted(by_subscriber.items()):
        if (row := rows.get(name)) and row.kind == "event" and (spec := parsed.schedule(row.rule).event):
            causes, left = _group(spec, waiting)
            kept += [event.id for event in left]
            for group in causes:
                occasion = RunTrigger("event", f"e{group[-1].id:x}", *[group[-1].at] * 3)
                _start(tx, now, row, occasion, {"cause": _cause(group)})
    events.park(tx, kept)
    events.remove(tx, {event.id for waiting in by_subscriber.values() for event in waiting}.difference(kept))


def _group(spec: EventSpec, waiting: Sequence[Row]) -> tuple[list[list[Row]], list[Row]]:
    """The events behind each run, and those that still wait for the rest of `all`."""
    if not spec.all:
        return [[event] for event in waiting], []
    groups = []
    latest: dict[str, Row] = {}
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


def _cause(group: Sequence[Row]) -> dict[str, Any]:
    last = group[-1]
    return {
        "type": last.type,
        "task": last.task,
        "run_id": last.run_id,
        "result": last.result,
        "runs": {event.task: event.run_id for event in group},
        "results": {event.task: event.result for event in group},
    }


def notice_boots(tx: Tx, now: Micros) -> None:
    """A task with no `host` runs once for each boot of each machine whose worker could take it."""
    known = catalog.current(tx)
    if not known.startup_tasks:
        return
    seen = events.boots_seen(tx)
    workers = nodes.alive(tx, now)
    for row in known.startup_tasks:
        timeline = parsed.timeline(row.name, row.rule, row.anchor, known.calendars)
        if now < timeline.start or (timeline.end is not None and now > timeline.end):
            continue
        for node in routing.eligible_workers(tx, workers, row.category, row.host, row.name if row.registered else None):
            boot = (row.name, node.host, node.boot_id)
            # A boot during a pause is not made up.
            if boot not in seen and node.booted_at >= (row.resumed_at or 0) and events.note_boot(tx, *boot):
                occasion = RunTrigger("schedule", f"b{node.host}/{node.boot_id}", now, now, now)
                _start(tx, now, row, occasion, {}, host=node.host)


def _start(
    tx: Tx, now: Micros, row: Row, occasion: RunTrigger, extras: dict[str, Any], host: str | None = None
) -> None:
    spec, route = parsed.schedule(row.rule), tasks.run_template(row)
    calendars = catalog.current(tx).calendars
    timeline = parsed.timeline(row.name, row.rule, row.anchor, calendars)
    if timeline.is_closed(occasion.due_at):
        closed = Span(occasion.due_at, occasion.due_at)
        message = closed_day(spec, timeline, calendars, closed)
        record_skipped(tx, now, [SkippedOccurrence(route, occasion, "skipped", "calendar", message)])
        return
    occasion = occasion._replace(due_at=occasion.due_at + timeline.delay(occasion.due_at))
    if host:  # each machine's run is its own affair
        enqueue(tx, now, route._replace(host=host, in_line=row.windowed), occasion)
    elif skip := make_way(tx, now, route, occasion, spec, pending(tx, [row.name]).get(row.name, Pending())):
        record_skipped(tx, now, [skip])
    else:
        enqueue(tx, now, route, occasion, extras=extras)
