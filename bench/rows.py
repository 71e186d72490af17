"""What is compared with what, and the ratio that each comparison must reach."""

from collections.abc import Iterator
from typing import NamedTuple

from bench.trial import Trial

PAGES = ("schedules", "schedules by errors", "trends", "logs", "logs of a task", "why")


class Figure(NamedTuple):
    trial: Trial
    key: str | None = None
    """Where the trial gives several figures."""


class Row(NamedTuple):
    group: str
    work: str
    unit: str
    ours: Figure
    peer_name: str = ""
    peer: Figure | None = None
    limit: float | None = None
    """On our figure as a multiple of the peer's, or with no peer on the figure itself. For a rate it is the least."""


def _duly(workload: str, store: str, size: int, key: str | None = None) -> Figure:
    return Figure(Trial("with_duly", workload, store, size), key)


def _peer(module: str, workload: str, store: str, size: int) -> Figure:
    return Figure(Trial(f"with_{module}", workload, store, size))


def rows(store: str) -> Iterator[Row]:
    yield from _starting(store)
    yield from _growing(store)
    for page in PAGES:
        full, tenth = (Figure(Trial("pages", "p95", store, runs), page) for runs in (5_000_000, 500_000))
        yield Row("pages", f"Page: {page}, p95", "ms", full, limit=0.2)
        yield Row("pages", f"Page: {page}, p95", "ms", full, "a tenth of the history", tenth, 2)
    listing, imports = (_duly("command_line", store, 20, key) for key in ("list", "imports"))
    yield Row("cli", "`duly list`", "ms", listing, "three imports", imports, 1.5 if store == "sqlite" else None)
    for nodes in (1, 2, 4) if store == "postgresql" else ():
        yield Row("nodes", f"10,000 due at once; nodes: {nodes}", "/s", _duly("on_nodes", store, nodes))
    for workload, size in (("in_a_burst", 10_000), ("one_by_one", 100)):
        for key in ("statements", "commits"):
            figure = Figure(Trial("statements", workload, store, size), key)
            yield Row("statements", f"{key.capitalize()} for each run, {workload.replace('_', ' ')}", "", figure)


def _starting(store: str) -> Iterator[Row]:
    work, ours = "10,000 due at once, in threads; p99 lateness", _duly("burst", store, 10_000)
    theirs = _peer("apscheduler", "burst", store, 10_000)
    yield Row("burst", work, "ms", ours, "APScheduler", theirs, 1 / 10)
    if store == "sqlite":
        yield Row(
            "burst", work, "ms", ours, "APScheduler in memory", _peer("apscheduler", "burst", "memory", 10_000), 1
        )
    yield Row("burst", work, "ms", ours, "the floor", _peer("nothing", "burst", store, 10_000))
    by_default = _duly("burst_by_default", store, 10_000)
    yield Row("burst", "The same with the default settings", "ms", by_default, "APScheduler", theirs, 1 / 3)
    ours, theirs = _duly("steady", store, 1000), _peer("apscheduler", "steady", store, 1000)
    yield Row("steady", "1,000 every 10 s; p99 lateness", "ms", ours, "APScheduler", theirs, 2)
    ours, theirs = _duly("drain", store, 10_000), _peer("queues", "drain", store, 10_000)
    yield Row(
        "drain", "Draining 10,000 queued runs", "/s", ours, "huey" if store == "sqlite" else "pgqueuer", theirs, 1
    )
    ours, theirs = _duly("commands", store, 1000), _peer("nothing", "commands", store, 1000)
    yield Row("commands", "1,000 commands due at once", "ms", ours, "a bare spawn loop", theirs, 2)


def _growing(store: str) -> Iterator[Row]:
    ours, theirs = _duly("create", store, 10_000), _peer("apscheduler", "create", store, 10_000)
    yield Row("create", "Creating 10,000 schedules", "ms", ours, "APScheduler", theirs, 1 / 10)
    large = Trial("with_duly", "idle", store, 100_000)
    yield Row("scale", "Creating 100,000 schedules", "ms", Figure(large, "apply"), "10,000", ours, 12)
    yield Row("scale", "Idle with 100,000; share of a core", "%", Figure(large, "cpu"), limit=0.01)
    yield Row("scale", "Idle with 100,000; scheduler and worker", "MB", Figure(large, "memory"), limit=200)
    lateness, alone = Figure(large, "lateness"), _duly("idle", store, 0, "lateness")
    yield Row("scale", "One task among 100,000; median lateness", "ms", lateness, "an empty store", alone, 2)
