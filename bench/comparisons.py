"""Lists the comparisons, and the ratio that each must reach."""

from collections.abc import Iterator
from typing import NamedTuple

from bench.trial import Trial

PAGES = ("schedules", "schedules by errors", "trends", "logs", "logs of a task", "why")
LOADS = {
    "paused_backlog": ("a paused task with 10,000 queued runs", 10_000),
    "lock_waiters": ("250 tasks that wait for a lock", 250),
    "timetable_stop": ("`timetable stop` after 10,080 periods of outage", 10_080),
    "waiting_events": ("10,000 events for one task", 10_000),
    "all_of_many": ("`all: true` over 500 tasks", 500),
    "outage_of_tasks": ("a week's outage of 1,000 `run_all` tasks", 1000),
    "outage_of_timetable": ("a week's outage of a 5,000-entry timetable", 5000),
    "nested_packages": ("an apply of packages nested 1,000 deep", 1000),
    "large_defaults": ("an apply of 1,500 variables over 1,500 tasks", 1500),
}


class Figure(NamedTuple):
    trial: Trial
    key: str | None = None
    """Picks one figure, if the trial returns several."""


class Comparison(NamedTuple):
    group: str
    work: str
    unit: str
    ours: Figure
    peer_name: str = ""
    peer: Figure | None = None
    limit: float | None = None
    """The most for our figure divided by the peer's, or with no peer for the figure itself. For a rate, the least."""
    or_under: float = 0
    """A figure below this meets the target, whatever its ratio."""


def _duly(workload: str, store: str, size: int, key: str | None = None) -> Figure:
    return Figure(Trial("with_duly", workload, store, size), key)


def _peer(module: str, workload: str, store: str, size: int) -> Figure:
    return Figure(Trial(module, workload, store, size))


def comparisons(store: str) -> Iterator[Comparison]:
    yield from _job_starts(store)
    yield from _scaling(store)
    yield from _one_off_runs(store)
    yield from _footprint(store)
    for load, (words, size) in LOADS.items():
        full, tenth = (Figure(Trial("bystander", load, store, each)) for each in (size, size // 10))
        yield Comparison("bystander", f"Worst lateness beside {words}", "ms", full, "a tenth", tenth, 3, 0.25)
    for page in PAGES:
        full, tenth = (Figure(Trial("pages", "p95", store, runs), page) for runs in (5_000_000, 500_000))
        yield Comparison("pages", f"Page: {page}, p95", "ms", full, limit=0.2)
        yield Comparison("pages", f"Page: {page}, p95", "ms", full, "a tenth of the history", tenth, 2)
    listing, imports = (_duly("command_line", store, 20, key) for key in ("list", "imports"))
    yield Comparison("cli", "`duly list`", "ms", listing, "three imports", imports, 1.5 if store == "sqlite" else None)
    for nodes in (1, 2, 4) if store == "postgresql" else ():
        yield Comparison("nodes", f"10,000 due at once; nodes: {nodes}", "/s", _duly("on_nodes", store, nodes))
    for workload, size in (("in_a_burst", 10_000), ("one_by_one", 100)):
        for key, most in ("statements", 8), ("commits", 2):
            figure = Figure(Trial("statements", workload, store, size), key)
            work = f"{key.capitalize()} for each run, {workload.replace('_', ' ')}"
            yield Comparison("statements", work, "", figure, limit=most)


def _job_starts(store: str) -> Iterator[Comparison]:
    work, ours = "10,000 due at once, in threads; p99 lateness", _duly("burst", store, 10_000)
    theirs = _peer("with_apscheduler", "burst", store, 10_000)
    yield Comparison("burst", work, "ms", ours, "APScheduler", theirs, 1 / 10)
    if store == "sqlite":
        yield Comparison(
            "burst", work, "ms", ours, "APScheduler in memory", _peer("with_apscheduler", "burst", "memory", 10_000), 1
        )
    yield Comparison("burst", work, "ms", ours, "the baseline", _peer("baseline", "burst", store, 10_000), 2)
    by_default = _duly("burst_by_default", store, 10_000)
    yield Comparison("burst", "The same with the default settings", "ms", by_default, "APScheduler", theirs, 1 / 7)
    work, ours = "200 due at once, each in a process of its own", _duly("burst_with_state", store, 200)
    yield Comparison("burst", work, "ms", ours, "a bare fork loop", _peer("baseline", "forks", store, 200))
    ours, theirs = _duly("steady", store, 1000), _peer("with_apscheduler", "steady", store, 1000)
    yield Comparison("steady", "1,000 every 10 s; p99 lateness", "ms", ours, "APScheduler", theirs, 1.5)
    ours, theirs = _duly("drain", store, 10_000), _peer("with_queues", "drain", store, 10_000)
    yield Comparison(
        "drain", "Draining 10,000 queued runs", "/s", ours, "huey" if store == "sqlite" else "pgqueuer", theirs, 1
    )
    ours, theirs = _duly("commands", store, 1000), _peer("baseline", "commands", store, 1000)
    yield Comparison("commands", "1,000 commands due at once", "ms", ours, "a bare spawn loop", theirs, 2)


def _one_off_runs(store: str) -> Iterator[Comparison]:
    def figure(workload: str, size: int) -> Figure:
        return _peer("one_off_runs", workload, store, size)

    one, many = ("Queueing one keyed run; median", "ms", figure("run", 1000)), figure("run_many", 10_000)
    if store == "postgresql":
        yield Comparison("one-off", *one, "Procrastinate", figure("defer", 1000), 1.5)
        yield Comparison(
            "one-off", "Queueing 10,000 runs", "ms", many, "Procrastinate", figure("batch_defer", 10_000), 1
        )
    else:
        yield Comparison("one-off", *one)
        yield Comparison("one-off", "Queueing 10,000 runs", "ms", many)
    among, alone = (figure("lateness_among_delayed", size) for size in (1_000_000, 0))
    yield Comparison(
        "delayed", "One run among 1,000,000 delayed; median lateness", "ms", among, "an empty store", alone, 2
    )


def _footprint(store: str) -> Iterator[Comparison]:
    for workload, words in ("first_function", "function"), ("first_query", "data action"):
        ours, without = (_peer("footprint", workload, store, spares) for spares in (1, 0))
        yield Comparison("cold", f"A new worker's first {words}", "ms", ours, "with no spare child", without, 1 / 3)
    idle = Trial("footprint", "idle_node", store, 10)
    yield Comparison("idle", "An idle node with ten tasks; share of a core", "%", Figure(idle, "cpu"), limit=0.003)
    yield Comparison("idle", "An idle node with ten tasks; all processes", "MB", Figure(idle, "memory"), limit=100)
    for workload, size in (("in_a_burst", 10_000), ("one_by_one", 1000)) if store == "postgresql" else ():
        figure = _peer("footprint", f"server_time_{workload}", store, size)
        yield Comparison("server", f"The server's CPU time for each run, {workload.replace('_', ' ')}", "µs", figure)


def _scaling(store: str) -> Iterator[Comparison]:
    ours, theirs = _duly("create", store, 10_000), _peer("with_apscheduler", "create", store, 10_000)
    yield Comparison("create", "Creating 10,000 schedules", "ms", ours, "APScheduler", theirs, 1)
    large = Trial("with_duly", "idle", store, 100_000)
    yield Comparison("scale", "Creating 100,000 schedules", "ms", Figure(large, "apply"), "10,000", ours, 12)
    yield Comparison("scale", "Idle with 100,000; share of a core", "%", Figure(large, "cpu"), limit=0.01)
    yield Comparison("scale", "Idle with 100,000; scheduler and worker", "MB", Figure(large, "memory"), limit=200)
    lateness, alone = Figure(large, "lateness"), _duly("idle", store, 0, "lateness")
    yield Comparison("scale", "One task among 100,000; median lateness", "ms", lateness, "an empty store", alone, 2)
