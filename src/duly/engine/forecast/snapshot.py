"""Copies what a forecast needs from the real store into one that lives in memory."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from statistics import median_low

from duly.engine.forecast.select_tasks import TaskSelection
from duly.model.runs.business_date import local_date
from duly.model.runs.state import RunState
from duly.store import nodes, snapshot
from duly.store.alerts import monitoring
from duly.store.database import Store
from duly.store.definitions import revisions, shared_definitions, tasks
from duly.store.runs import new_runs, runs, task_status
from duly.store.runs.new_runs import OptionalRunFields, RunTrigger
from duly.store.runs.task_status import StatusChange
from duly.store.snapshot import Snapshot
from duly.store.timetables import entries
from duly.store.transaction import Tx
from duly.timing.instants import DAY, Micros
from duly.transitions.alerts.predictable import RECENT_RUNS
from duly.transitions.definitions import catalog, parsed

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
    asked_by_date: set[str]
    """The tasks that a `same_date` condition names."""


def read(tx: Tx, selection: TaskSelection) -> ForecastInput:
    """Read the selected tasks, with their pending runs and the live workers."""
    known, alive = catalog.current(tx), nodes.alive(tx, tx.now)
    workers = [it.id for it in alive if "worker" in it.roles and it.only_task is None and it.state != "leaving"]
    running = snapshot.running(tx)
    queued = snapshot.queued(tx, selection.others, selection.until, selection.budget + 1)
    names = selection.simulated | set(running.values()) | set(queued.values())
    for name in selection.timetables:
        names.update(entry.task for entry in known.timetables[name].entries)
        names.update(row.task for row in entries.waiting(tx, name))
    durations = {}
    for name in names:
        if recent := monitoring.recent_durations(tx, name, among_last=RECENT_RUNS):
            durations[name] = median_low(recent)
    for name in names & known.subtask_pins.keys():
        names.update(known.subtask_pins[name].revisions)
    links = [link for link in shared_definitions.links_from(tx, "task", names) if link.target_kind == "task"]
    names.update(link.target for link in links)
    ids = {*running, *list(queued)[: selection.budget]}
    asked_by_date = _asked_by_date(tx, {link.owner for link in links if link.role == "use"})
    dates = snapshot.business_dates(tx, ids, names) | set(_dates(tx.now, tx.now)) if asked_by_date else ()
    ended = {run.id for name in asked_by_date for day in dates if (run := runs.latest_ended(tx, name, day))}
    return ForecastInput(
        tx.now,
        snapshot.take(tx, names, ids | ended, selection.timetables, workers),
        ids,
        durations,
        names - selection.simulated,
        has_scheduler=any("scheduler" in node.roles for node in alive),
        has_workers=bool(workers),
        queue_was_cut=len(queued) > selection.budget,
        asked_by_date=asked_by_date,
    )


def _asked_by_date(tx: Tx, names: set[str]) -> set[str]:
    asked = set()
    for body in revisions.deployed(tx, names).values():
        with suppress(ValueError):  # its runs fail with this
            asked |= {it.succeeded for it in parsed.definition(body.definition).when if it.succeeded and it.same_date}
    return asked


def _dates(since: Micros, until: Micros) -> list[str]:
    """List the business dates that runs within a span may have, in any zone."""
    return [local_date(at, "UTC") for at in range(since - 3 * DAY, until + 2 * DAY, DAY)]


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
            _add_daily_successes(tx, frequent & source.asked_by_date, selection.until)
            if not source.has_workers:
                _add_assumed_workers(tx, concurrency)
            yield tx
    finally:
        store.dialect.engine.dispose()


def _add_daily_successes(tx: Tx, names: set[str], until: Micros) -> None:
    ended = OptionalRunFields(RunState.SUCCEEDED, snapshot.HISTORY, ended_at=_FOREVER)
    triggers = [RunTrigger("schedule", None, 0, 0, 0, business_date=day) for day in _dates(tx.now, until)]
    for task in tasks.named(tx, names).values():
        new_runs.add_many(tx, [(tasks.run_template(task), trigger, ended) for trigger in triggers])


def _add_assumed_workers(tx: Tx, concurrency: int) -> None:
    rows = tasks.named(tx, tasks.names(tx)).values()
    limits = catalog.current(tx).limits
    patterns = {hosts[0] for row in rows if row.project in limits and (hosts := limits[row.project].hosts)}
    # A pattern matches its own text, once each set of characters is down to one.
    matching = {re.sub(r"\[(.).*?\]", r"\1", pattern) for pattern in patterns}
    for host in sorted({row.host for row in rows if row.host} | matching) or ["anywhere"]:
        worker = {"id": host, "host": host, "roles": ["worker"], "concurrency": concurrency, "state": "active"}
        times = dict.fromkeys(("booted_at", "started_at", "heartbeat_at"), tx.now)
        nodes.join(tx, {**worker, **times, "pid": 0, "version": "", "boot_id": "", "lease": _FOREVER})
        nodes.register(tx, host, [row.name for row in rows if row.registered])
