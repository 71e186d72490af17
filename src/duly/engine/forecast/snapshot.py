"""Copies what a forecast needs from the real store into one that lives in memory."""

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
from duly.store.runs.task_status import StatusChange
from duly.store.snapshot import Snapshot
from duly.store.timetables import entries
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog

_RECENT = 20
_FOREVER = 2**60


@dataclass(slots=True)
class ForecastInput:
    """The rows and typical durations that a forecast starts from."""

    now: Micros
    rows: Snapshot
    real_ids: set[int]
    durations: dict[str, Micros]
    unscheduled: set[str]
    """Tasks that are copied without their schedules."""
    has_scheduler: bool
    has_workers: bool
    queue_was_cut: bool


def read(tx: Tx, selection: TaskSelection) -> ForecastInput:
    """Read the selected tasks, with their pending runs and the live workers."""
    known, alive = catalog.current(tx), nodes.alive(tx, tx.now)
    workers = [it.id for it in alive if "worker" in it.roles and it.only_task is None and it.state != "leaving"]
    running = snapshot.running(tx)
    queued = snapshot.queued(tx, selection.others & set(snapshot.queued_tasks(tx)), selection.budget + 1)
    names = selection.simulated | set(running.values()) | set(queued.values())
    for name in selection.timetables:
        names.update(entry.task for entry in known.timetables[name].entries)
        names.update(row.task for row in entries.waiting(tx, name))
    durations = {}
    for name in names:
        if recent := monitoring.recent_durations(tx, name, among_last=_RECENT):
            durations[name] = median_low(recent)
    for name in names & known.subtask_pins.keys():
        names.update(known.subtask_pins[name].revisions)
    names.update(link.target for link in shared_definitions.links_from(tx, "task", names) if link.target_kind == "task")
    ids = {*running, *list(queued)[: selection.budget]}
    return ForecastInput(
        tx.now,
        snapshot.take(tx, names, ids, selection.timetables, workers),
        ids,
        durations,
        names - selection.simulated,
        has_scheduler=any("scheduler" in node.roles for node in alive),
        has_workers=bool(workers),
        queue_was_cut=len(queued) > selection.budget,
    )


@contextmanager
def sandbox(source: ForecastInput, selection: TaskSelection, concurrency: int) -> Iterator[Tx]:
    """Open a transaction on an in-memory store that holds the copied rows."""
    store = Store("sqlite://", clock=lambda: source.now)
    try:
        with store.write() as tx:
            snapshot.load(tx, source.rows)
            tasks.unschedule(tx, source.unscheduled)
            # What is too frequent to simulate counts as having just succeeded, for those that have it as a condition.
            frequent = source.unscheduled.intersection(selection.left_out)
            task_status.update(tx, [StatusChange(it, 0, "succeeded", tx.now, _FOREVER, None, 0) for it in frequent])
            if not source.has_workers:
                _add_assumed_workers(tx, concurrency)
            yield tx
    finally:
        store.dialect.engine.dispose()


def _add_assumed_workers(tx: Tx, concurrency: int) -> None:
    rows = tasks.named(tx, tasks.names(tx)).values()
    for host in sorted({row.host for row in rows if row.host}) or ["anywhere"]:
        worker = {"id": host, "host": host, "roles": ["worker"], "concurrency": concurrency, "state": "active"}
        times = dict.fromkeys(("booted_at", "started_at", "heartbeat_at"), tx.now)
        nodes.join(tx, {**worker, **times, "pid": 0, "version": "", "boot_id": "", "lease": _FOREVER})
        nodes.register(tx, host, [row.name for row in rows if row.registered])
