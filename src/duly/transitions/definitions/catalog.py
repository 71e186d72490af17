"""A cache of the shared definitions, which is loaded again only after one has changed."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from duly.model.alerts.notify import ChannelSpec
from duly.model.bundle import MODELS
from duly.model.schedules.calendar import CalendarSpec
from duly.model.tasks.projects import ProjectLimits
from duly.model.tasks.resources import RequiredLock, decode_locks, encode_locks, task_lock
from duly.model.timetables.spec import TimetableSpec
from duly.store import meta
from duly.store.definitions import shared_definitions, tasks, timed_pauses
from duly.store.tables.definitions import TaskRecord, TimedPauseRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import parsed
from duly.transitions.definitions.stored_timetable import StoredTimetable

log = logging.getLogger(__name__)


class Subscriber(NamedTuple):
    task: str
    start: Micros
    end: Micros | None


class SubtaskPins(NamedTuple):
    """The locks and revisions that a run needs because its task has other tasks as steps, or is such a step."""

    required_locks: str | None
    revisions: dict[str, int]


@dataclass
class Catalog:
    generation: str | None = None
    calendars: dict[str, CalendarSpec] = field(default_factory=dict)
    channels: dict[str, ChannelSpec] = field(default_factory=dict)
    stored_timetables: dict[str, StoredTimetable] = field(default_factory=dict)
    connections: dict[str, str] = field(default_factory=dict)
    capacities: dict[str, int] = field(default_factory=dict)
    serial_projects: set[str] = field(default_factory=set)
    concurrent_tasks: dict[str, int] = field(default_factory=dict)
    """The tasks that have `concurrency`, with its value."""
    limits: dict[str, ProjectLimits] = field(default_factory=dict)
    """Of the projects that have any."""
    subscribers: dict[tuple[str, str], list[Subscriber]] = field(default_factory=dict)
    """By the event's type and task."""
    untimed_tasks: dict[str | None, list[TaskRecord]] = field(default_factory=dict)
    """By kind of schedule, without the paused ones."""
    external: dict[str, Micros] = field(default_factory=dict)
    """The tasks whose job runs elsewhere, with how long after its due time each may report."""
    subtask_pins: dict[str, SubtaskPins] = field(default_factory=dict)
    timed_pauses: dict[str, list[TimedPauseRecord]] = field(default_factory=dict)

    @cached_property
    def timetables(self) -> dict[str, TimetableSpec]:
        """The timetables that can be read, with all their entries. The loops use `stored_timetables`."""
        return {name: stored.whole for name, stored in self.stored_timetables.items() if stored.whole}

    def has_timed_pause(self, task: str, at: Micros) -> bool:
        return any(pause.covers(at) for pause in self.timed_pauses.get(task, ()))


def current(tx: Tx) -> Catalog:
    """Return the catalog. Ask after locking the rows that you will change: an earlier one may predate them."""
    if "catalog" not in tx.memo and meta.new_generation in tx.before_commit:
        tx.memo["catalog"] = _load(tx, None)  # no other transaction may see what this one has not committed
    elif "catalog" not in tx.memo:
        at_generation(tx, meta.generation(tx))
    catalog: Catalog = tx.memo["catalog"]
    return catalog


def at_generation(tx: Tx, generation: str | None) -> None:
    """Choose the transaction's catalog by a generation that it has just read, which saves `current` a statement."""
    if "catalog" not in tx.memo and meta.new_generation not in tx.before_commit:
        known = tx.cache.get("catalog")
        if known is None or known.generation != generation:
            known = tx.cache["catalog"] = _load(tx, generation)
        tx.memo["catalog"] = known


def changed(tx: Tx) -> None:
    """Invalidate the catalog on every node."""
    tx.before_commit.add(meta.new_generation)
    tx.memo.pop("catalog", None)
    tx.signal("definitions")
    tx.signal("schedule")
    tx.signal("work")


def _load(tx: Tx, generation: str | None) -> Catalog:
    specs: dict[str, dict[str, Any]] = defaultdict(dict)
    limits: dict[str, ProjectLimits] = {}
    before = tx.cache["catalog"].stored_timetables if "catalog" in tx.cache else {}
    for row in shared_definitions.everything(tx):
        if row.kind == "timetable":
            stored = StoredTimetable(row.name, row.body)
            specs[row.kind][row.name] = before[row.name] if stored.is_same(before.get(row.name)) else stored
            continue
        try:
            specs[row.kind][row.name] = MODELS[row.kind].model_validate(row.body)
        except ValueError:  # only the tasks that use it may suffer
            log.exception("The %s %r can no longer be read", row.kind, row.name)
            if row.kind == "project":
                limits[row.name] = ProjectLimits.unreadable(row.name)
    limits |= {name: found for name, spec in specs["project"].items() if (found := ProjectLimits.of(name, spec))}
    catalog = Catalog(
        generation,
        calendars=specs["calendar"],
        channels=specs["channel"],
        stored_timetables=specs["timetable"],
        connections={name: spec.url for name, spec in specs["connection"].items()},
        capacities={name: spec.capacity for name, spec in specs["lock"].items()},
        serial_projects={name for name, spec in specs["project"].items() if spec.serial},
        concurrent_tasks=tasks.concurrency(tx),
        limits=limits,
        external=tasks.external(tx),
        subtask_pins=_subtask_pins(tx),
        timed_pauses=timed_pauses.by_task(tx),
    )
    catalog.capacities |= {task_lock(name): most for name, most in catalog.concurrent_tasks.items()}
    for task in tasks.untimed(tx):
        try:
            _subscribe(catalog, task)
        except (ValueError, LookupError):
            log.exception("The schedule of %r can no longer be read", task.name)
    return catalog


def _subscribe(catalog: Catalog, task: TaskRecord) -> None:
    event, timeline = parsed.schedule_of(task).event, parsed.timeline_of(task, catalog.calendars)
    if task.paused_at is None:
        catalog.untimed_tasks.setdefault(task.kind, []).append(task)
    if event is None:
        return
    for upstream in event.tasks:
        subscriber = Subscriber(task.name, timeline.start, timeline.end)
        catalog.subscribers.setdefault((event.type, upstream), []).append(subscriber)


def _subtask_pins(tx: Tx) -> dict[str, SubtaskPins]:
    steps: dict[str, set[str]] = defaultdict(set)
    for link in shared_definitions.links_between_tasks(tx, "step"):
        steps[link.owner].add(link.target)
    subtasks = set().union(*steps.values())
    rows = tasks.named(tx, subtasks | steps.keys())
    subtask_pins = {}
    for name in rows:
        inside = reachable(steps, name) & rows.keys()
        locks = [lock for member in (name, *inside) for lock in decode_locks(rows[member].required_locks)]
        counted = (rows[member] for member in inside | ({name} & subtasks))
        locks += [RequiredLock(task_lock(row.name)) for row in counted if row.serial or row.concurrency]
        subtask_pins[name] = SubtaskPins(
            encode_locks(locks), {member: rows[member].revision or 0 for member in sorted(inside)}
        )
    return subtask_pins


def reachable(edges: dict[str, set[str]], start: str) -> set[str]:
    """Return the nodes of a graph that can be reached from `start`."""
    found: set[str] = set()
    ahead = set(edges.get(start, ()))
    while ahead:
        found |= ahead
        ahead = {target for name in ahead for target in edges.get(name, ())} - found
    return found
