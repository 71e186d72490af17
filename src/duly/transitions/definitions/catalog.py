"""The shared definitions, as the rules need them. Read again only after one has changed."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from duly.model.alerts.notify import ChannelSpec
from duly.model.bundle import MODELS
from duly.model.schedules.calendar import CalendarSpec
from duly.model.tasks.resources import RequiredLock, decode_locks, encode_locks, task_lock
from duly.model.timetables.spec import TimetableSpec
from duly.store import meta
from duly.store.definitions import shared_definitions, tasks
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import parsed

log = logging.getLogger(__name__)


class Subscriber(NamedTuple):
    task: str
    start: Micros
    end: Micros | None


class SubtaskPins(NamedTuple):
    """What a run needs because its task is a package of other tasks, or a step of one."""

    needs: str | None
    pins: dict[str, int]


@dataclass(slots=True)
class Catalog:
    generation: str | None = None
    calendars: dict[str, CalendarSpec] = field(default_factory=dict)
    channels: dict[str, ChannelSpec] = field(default_factory=dict)
    timetables: dict[str, TimetableSpec] = field(default_factory=dict)
    connections: dict[str, str] = field(default_factory=dict)
    capacities: dict[str, int] = field(default_factory=dict)
    serial_projects: set[str] = field(default_factory=set)
    subscribers: dict[tuple[str, str], list[Subscriber]] = field(default_factory=dict)
    """By the event's type and task."""
    startup_tasks: list[Row] = field(default_factory=list)
    packings: dict[str, SubtaskPins] = field(default_factory=dict)


def current(tx: Tx) -> Catalog:
    """Ask after locking the rows that you will change: a catalog read earlier may predate them."""
    if "catalog" not in tx.memo:
        generation = meta.read(tx, "generation")
        known = tx.cache.get("catalog")
        if known is None or known.generation != generation:
            known = tx.cache["catalog"] = _load(tx, generation)
        tx.memo["catalog"] = known
    catalog: Catalog = tx.memo["catalog"]
    return catalog


def changed(tx: Tx) -> None:
    meta.new_generation(tx)
    tx.memo.pop("catalog", None)
    tx.signal("schedule")
    tx.signal("work")


def _load(tx: Tx, generation: str | None) -> Catalog:
    specs: dict[str, dict[str, Any]] = defaultdict(dict)
    for row in shared_definitions.everything(tx):
        try:
            specs[row.kind][row.name] = MODELS[row.kind].model_validate(row.body)
        except ValueError:  # only the tasks that use it may suffer
            log.exception("The %s %r can no longer be read", row.kind, row.name)
    catalog = Catalog(
        generation,
        calendars=specs["calendar"],
        channels=specs["channel"],
        timetables=specs["timetable"],
        connections={name: spec.url for name, spec in specs["connection"].items()},
        capacities={name: spec.capacity for name, spec in specs["lock"].items()},
        serial_projects={name for name, spec in specs["project"].items() if spec.serial},
        packings=_packings(tx),
    )
    for row in tasks.untimed(tx):
        try:
            _subscribe(catalog, row)
        except (ValueError, LookupError):
            log.exception("The schedule of %r can no longer be read", row.name)
    return catalog


def _subscribe(catalog: Catalog, row: Row) -> None:
    event = parsed.schedule(row.rule).event
    if event is None:
        catalog.startup_tasks.append(row)
        return
    timeline = parsed.timeline(row.name, row.rule, row.anchor, catalog.calendars)
    for upstream in event.tasks:
        subscriber = Subscriber(row.name, timeline.start, timeline.end)
        catalog.subscribers.setdefault((event.type, upstream), []).append(subscriber)


def _packings(tx: Tx) -> dict[str, SubtaskPins]:
    steps: dict[str, set[str]] = defaultdict(set)
    for link in shared_definitions.links_between_tasks(tx, "step"):
        steps[link.owner].add(link.target)
    bundled = set().union(*steps.values())
    rows = tasks.named(tx, bundled | steps.keys())
    packings = {}
    for name in rows:
        inside = reachable(steps, name) & rows.keys()
        needs = [need for member in (name, *inside) for need in decode_locks(rows[member].needs)]
        needs += [RequiredLock(task_lock(member)) for member in inside | ({name} & bundled) if rows[member].in_line]
        packings[name] = SubtaskPins(encode_locks(needs), {member: rows[member].revision for member in sorted(inside)})
    return packings


def reachable(edges: dict[str, set[str]], start: str) -> set[str]:
    found: set[str] = set()
    ahead = set(edges.get(start, ()))
    while ahead:
        found |= ahead
        ahead = {target for name in ahead for target in edges.get(name, ())} - found
    return found
