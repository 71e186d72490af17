"""Tasks whose window follows another's: how far they may read, and rewinding them."""

from collections.abc import Collection
from graphlib import TopologicalSorter
from typing import NamedTuple

from duly.model.runs.state import RunState
from duly.model.tasks.task import Task
from duly.model.tasks.window import WindowSpec, aligned
from duly.store.definitions import revisions, shared_definitions
from duly.store.runs import runs, task_status
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.timing.zones import zone
from duly.transitions.definitions import parsed


class Limit(NamedTuple):
    """The watermark that a follower may not pass, and whose it is."""

    watermark: Micros
    task: str


class Rewind(NamedTuple):
    task: str
    previous: Micros
    watermark: Micros


def limit_of(tx: Tx, follows: Collection[str]) -> Limit | None:
    """Return the earliest watermark of the followed tasks, or None if there is none."""
    return min((Limit(at, name) for name, at in task_status.watermarks(tx, follows).items()), default=None)


def downstream_of(tx: Tx, task: str) -> list[str]:
    """Return the tasks that follow this one, directly or not. Each comes after those that it follows."""
    upstream: dict[str, set[str]] = {}
    ahead = {task}
    while ahead:
        links = [link for link in shared_definitions.links_to(tx, "task", ahead) if link.role == "follows"]
        ahead = {link.owner for link in links} - upstream.keys()
        for link in links:
            upstream.setdefault(link.owner, set()).add(link.target)
    graph = {name: sorted(upstream[name]) for name in sorted(upstream)}
    return [name for name in TopologicalSorter(graph).static_order() if name != task]


def deployed(tx: Tx, names: Collection[str]) -> dict[str, Task]:
    return {name: parsed.definition(body.definition) for name, body in revisions.deployed(tx, names).items()}


def rewind(tx: Tx, task: str, to: Micros, names: list[str]) -> list[Rewind]:
    """Take a task's followers back with it, and return those that had read past `to`.

    `names` is from `downstream_of`, and the caller has locked their status.
    """
    definitions, before = deployed(tx, names), task_status.watermarks(tx, names)
    reading = {run.task: run.window_end for run in runs.pending_of(tx, names) if _is_reading(run)}
    targets, rewound = {task: to}, []
    for name in names:
        spec = definitions[name].window or WindowSpec()
        limit = min(targets[each] for each in spec.follows if each in targets)
        # To a whole unit, or the first window would hold only a part of its day.
        whole = aligned(spec, limit, zone(definitions[name].timezone or "UTC"))
        targets[name] = whole if before[name] > limit else max(whole, before[name])
        if max(before[name], reading.get(name) or 0, *task_status.positions_of(tx, name).values()) > limit:
            task_status.rewind_watermark(tx, name, targets[name])
        if before[name] > limit:
            rewound.append(Rewind(name, before[name], targets[name]))
    return rewound


def _is_reading(run: RunRecord) -> bool:
    return run.state == RunState.RUNNING and not (run.draft or run.options.backfill_id)
