"""Measures the worst lateness of a task that is due every 100 ms, beside a load with which it shares nothing.

An outage is made by saving the load with a clock that is behind.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import duly
from bench import stopwatch
from bench.with_duly import IN_THREAD, serving
from duly.errors import DulyError
from duly.model.settings import Settings
from duly.service.facade import Service
from duly.store.database import Store
from duly.store.runs import events
from duly.store.runs.events import Event
from duly.timing.instants import DAY, MINUTE, Micros

_LOAD = {**IN_THREAD, "python": "bench.stopwatch:nothing"}
_AT_LEAST = 3
"""The seconds for which each load is watched."""


class _Site:
    def __init__(self, url: str) -> None:
        self.behind: Micros = 0
        self.store = Store(url, clock=lambda: time.time_ns() // 1000 - self.behind)
        self.service = Service(self.store, Settings(database_url=url))

    def define(self, tasks: Mapping[str, Any], **shared: Any) -> None:
        self.service.define({"defaults": {"timezone": "UTC"}, "tasks": tasks, **shared})

    def wait_until_none(self, rows: str) -> None:
        while True:
            with self.store.read() as tx:
                if not tx.query(f"SELECT 1 FROM {rows} LIMIT 1"):
                    return
            time.sleep(0.1)


@contextmanager
def _site(url: str) -> Iterator[_Site]:
    """Serve the bystander."""
    with serving(url):
        site = _Site(url)
        site.define(_bystander())
        stopwatch.wait_for_starts(5)
        yield site


def _bystander(priority: int = 0) -> dict[str, Any]:
    schedule = {"every": "100ms", "misfire": "run_all", "overlap": "allow", "catchup_limit": 10_000}
    return {"bystander": {**IN_THREAD, "schedule": schedule, "priority": priority}}


def _worst_lateness(during: Callable[[], object] = lambda: None, began: float | None = None) -> float:
    began = began or time.time()
    during()
    ended = max(time.time(), began + _AT_LEAST)
    while max((due for due, _ in stopwatch.starts()), default=0) < ended:
        if time.time() > ended + 180:
            raise TimeoutError("the bystander does not start")
        time.sleep(0.1)
    return max(started - due for due, started in stopwatch.starts() if began <= due <= ended)


def _once_a_scheduler_returns(site: _Site, backlog: str, priority: int = 0) -> float:
    """Measure from the instant that a scheduler joins a waiting worker, until the `backlog` rows are gone."""
    with serving(site.store.url, roles="worker"):
        site.define(_bystander(priority))
        site.service.run("bystander")
        stopwatch.wait_for_starts(1)
        with serving(site.store.url, roles="scheduler"):
            while not (joined := [node.started_at for node in site.service.nodes() if "scheduler" in node.roles]):
                time.sleep(0.1)
            return _worst_lateness(lambda: site.wait_until_none(backlog), joined[0].timestamp())


def _overdue(table: str) -> str:
    return f"{table} WHERE next_due < {time.time_ns() // 1000}"


def paused_backlog(url: str, count: int) -> float:
    with _site(url) as site:
        site.behind = count * MINUTE
        schedule = {"every": "1m", "misfire": "run_all", "catchup_limit": count}
        site.define({"load": {"command": "sleep 1", "schedule": schedule}})
        site.behind = 0
        site.wait_until_none(_overdue("duly_tasks"))
        return _worst_lateness(lambda: site.service.pause("load"))


def lock_waiters(url: str, count: int) -> float:
    with _site(url) as site:
        site.define({"holder": {"command": "sleep 60", "locks": ["db"]}})
        holder = site.service.run("holder")
        site.wait_until_none("duly_runs WHERE task = 'holder' AND state = 'queued'")
        site.define({f"load-{n}": {**_LOAD, "locks": ["db", f"table{n}"], "schedule": "once"} for n in range(count)})
        worst = _worst_lateness()
        site.service.cancel(holder.id)
        return worst


def _timetable_since(site: _Site, outage: Micros, **timetable: Any) -> None:
    site.define({"load": _LOAD}, timetables={"night": timetable})
    site.behind = outage
    site.service.start_timetable("night")
    site.behind = 0


def timetable_stop(url: str, periods: int) -> float:
    with _site(url) as site:
        _timetable_since(site, periods * MINUTE, period="1m", entries=[{"task": "load", "at": "+30s"}])
        return _worst_lateness(lambda: site.service.stop_timetable("night"))


def outage_of_timetable(url: str, count: int) -> float:
    site = _Site(url)
    entries = [{"task": "load", "name": f"e{n}", "at": f"+{n * 86_000 // count}s"} for n in range(count)]
    _timetable_since(site, 7 * DAY, entries=entries)
    return _once_a_scheduler_returns(site, _overdue("duly_timetables"))


def waiting_events(url: str, count: int) -> float:
    site = _Site(url)
    site.define({"up": _LOAD, "load": {**_LOAD, "schedule": {"event": {"type": "succeeded", "tasks": "up"}}}})
    with site.store.write() as tx:
        events.add(tx, tx.now, [("load", Event("succeeded", "up", run_id)) for run_id in range(1, count + 1)])
    return _once_a_scheduler_returns(site, "duly_events")


def all_of_many(url: str, count: int) -> float:
    with _site(url) as site:
        names = [f"up-{n}" for n in range(count)]
        event = {"type": "succeeded", "tasks": names, "all": True}
        site.define({**dict.fromkeys(names, _LOAD), "load": {**_LOAD, "schedule": {"event": event}}})

        def run_all() -> None:
            for name in names:
                site.service.run(name)
            while not site.service.runs("load", state="succeeded"):
                time.sleep(0.1)

        return _worst_lateness(run_all)


def outage_of_tasks(url: str, count: int) -> float:
    site = _Site(url)
    site.behind = 7 * DAY
    site.define({f"load-{n}": {**_LOAD, "schedule": {"every": "1h", "misfire": "run_all"}} for n in range(count)})
    site.behind = 0
    # Of the runs that may start, the oldest go first. Without a priority, this would time the jobs.
    return _once_a_scheduler_returns(site, _overdue("duly_tasks"), priority=1)


def _beside_an_apply(url: str, definitions: Mapping[str, Any]) -> float:
    def apply() -> None:
        with suppress(DulyError):  # it may be past a limit
            duly.Scheduler(url).define(definitions)

    with _site(url):
        return _worst_lateness(apply)


def nested_packages(url: str, depth: int) -> float:
    tasks: dict[str, Any] = {f"level-{n}": {"steps": [{"task": f"level-{n + 1}"}]} for n in range(depth)}
    return _beside_an_apply(url, {"tasks": {**tasks, f"level-{depth}": _LOAD}})


def large_defaults(url: str, count: int) -> float:
    defaults = {"env": {f"VARIABLE_{n}": "value" for n in range(count)}}
    return _beside_an_apply(
        url, {"defaults": defaults, "tasks": {f"load-{n}": {"command": "true"} for n in range(count)}}
    )
