"""Reading from the real store what a forecast needs, and setting it up in one that lives in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import median_low

from duly.engine.forecast.select_tasks import TaskSelection
from duly.store import nodes, snapshot
from duly.store.alerts import monitoring
from duly.store.database import Store
from duly.store.definitions import shared_definitions, tasks
from duly.store.runs import task_status
from duly.store.runs.task_status import Latest
from duly.store.snapshot import Snapshot
from duly.store.timetables import entries
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog

_RECENT = 20
_FOREVER = 2**60


@dataclass(slots=True)
class ForecastInput:
    now: Micros
    rows: Snapshot
    real_ids: set[int]
    durations: dict[str, Micros]
    unplayed: set[str]
    """Tasks that are copied without their schedules."""
    has_scheduler: bool
    has_workers: bool
    queue_was_cut: bool


def read(tx: Tx, cast: TaskSelection) -> ForecastInput:
    known, alive = catalog.current(tx), nodes.alive(tx, tx.now)
    workers = [
        node.id for node in alive if "worker" in node.roles and node.only_task is None and node.state != "leaving"
    ]
    running = dict(snapshot.running(tx))
    queued = snapshot.queued(tx, cast.others & set(snapshot.queued_tasks(tx)), cast.budget + 1)
    names = cast.played | set(running.values()) | set(snapshot.tasks_of(tx, queued))
    for name in cast.timetables:
        names.update(entry.task for entry in known.timetables[name].entries)
        names.update(row.task for row in entries.waiting(tx, name))
    durations = {}
    for name in names:
        if recent := monitoring.recent_durations(tx, name, among_last=_RECENT):
            durations[name] = median_low(recent)
    for name in names & known.packings.keys():
        names.update(known.packings[name].pins)
    names.update(link.target for link in shared_definitions.links_from(tx, "task", names) if link.target_kind == "task")
    ids = {*running, *queued[: cast.budget]}
    return ForecastInput(
        tx.now,
        snapshot.take(tx, names, ids, cast.timetables, workers),
        ids,
        durations,
        names - cast.played,
        has_scheduler=any("scheduler" in node.roles for node in alive),
        has_workers=bool(workers),
        queue_was_cut=len(queued) > cast.budget,
    )


@contextmanager
def sandbox(stage: ForecastInput, cast: TaskSelection, concurrency: int) -> Iterator[Tx]:
    store = Store("sqlite://", clock=lambda: stage.now)
    try:
        with store.write() as tx:
            snapshot.load(tx, stage.rows)
            tasks.update(tx, stage.unplayed, next_due=None, kind=None)
            # What is too frequent to play counts as having just succeeded, for those that have it as a condition.
            frequent = stage.unplayed.intersection(cast.left_out)
            task_status.note(tx, [Latest(name, 0, "succeeded", stage.now, _FOREVER, None, 0) for name in frequent])
            if not stage.has_workers:
                _imagine_workers(tx, concurrency)
            yield tx
    finally:
        store.dialect.engine.dispose()


def _imagine_workers(tx: Tx, concurrency: int) -> None:
    rows = tasks.named(tx, tasks.names(tx)).values()
    for host in sorted({row.host for row in rows if row.host}) or ["anywhere"]:
        facts = {"id": host, "host": host, "roles": ["worker"], "concurrency": concurrency, "state": "active"}
        times = dict.fromkeys(("booted_at", "started_at", "heartbeat_at"), tx.now)
        nodes.join(tx, {**facts, **times, "pid": 0, "version": "", "boot_id": "", "lease": _FOREVER})
        nodes.register(tx, host, [row.name for row in rows if row.registered])
