"""Soak test: puts many runs through one real node, and checks that nothing grows with their number."""

import argparse
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, get_args

import psutil

from chaos.cluster import StoreKind
from duly.model.settings import Settings
from duly.service.facade import Service
from duly.store.database import Store
from tests.support import postgres
from tests.support.processes import NodeProcess, with_hooks

_KEEP_RUNS = 10
_ROUND_SECONDS = 10
# From the trends, which outlast pruning, and the samples that are not yet rolled up into them.
_ATTEMPTS_ENDED = """
    SELECT coalesce(sum(runs), 0) + (SELECT count(*) FROM duly_samples) FROM duly_buckets
    WHERE width = (SELECT max(width) FROM duly_buckets)
"""


class Sample(NamedTuple):
    runs: float
    memory_mb: float
    descriptors: float
    threads: float
    processes: float
    store_mb: float


# How much the last quarter may exceed the second, as a factor and a margin. The first is for warming up.
_ALLOWED = {
    "memory_mb": (1.1, 0),
    "descriptors": (1.1, 20),
    "threads": (1.1, 10),
    "processes": (1.1, 4),
    "store_mb": (1.25, 1),
}


def _tasks(rate: int) -> dict[str, Any]:
    """Define the tasks: mostly threads, for volume, and some of each kind that uses processes, pipes or extra rows."""
    function = {"python": "chaos.jobs:log_line"}
    kinds: list[dict[str, Any]] = [
        {"command": "echo one line for the log", "locks": ["commands"]},
        {"python": "chaos.jobs:fail", "isolation": "thread", "retries": {"count": 1, "delay": "10ms"}},
        {"steps": [{"name": name, **function, "isolation": "thread"} for name in "ab"]},
        {**function, "isolation": "thread", "window": True},
        *[{**function, "locks": ["children"]}] * 4,
        *[{**function, "isolation": "thread"}] * 92,
    ]
    schedule = {"every": "1s", "overlap": "queue", "misfire": "run_all"}
    return {f"task-{n}": {**kinds[n % len(kinds)], "schedule": schedule} for n in range(rate)}


def soak(kind: StoreKind, runs: int, rate: int) -> Iterator[Sample]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="duly-soak-")))
        url = f"sqlite:///{folder}/store.db"
        if kind == "postgres":
            server: Any = stack.enter_context(postgres.Postgres())  # type: ignore[no-untyped-call]
            # A run of minutes must see as many vacuums as one of days would.
            server.execute("ALTER SYSTEM SET autovacuum_naptime = '3s'")
            server.execute("SELECT pg_reload_conf()")
            url = server.url()
        store = stack.enter_context(closing(Store(url)))
        locks = {"commands": {"capacity": 4}, "children": {"capacity": 4}}
        definitions = {"defaults": {"cwd": str(folder)}, "locks": locks, "tasks": _tasks(rate)}
        Service(store, Settings(database_url=url)).define(definitions)
        node = NodeProcess(url, folder, env=with_hooks(), keep_runs=_KEEP_RUNS, concurrency=64)
        stack.enter_context(closing(node)).start()
        done = 0.0
        while done < runs:
            time.sleep(2)
            if node.status is not None or "Traceback" in node.log or "Starting another" in node.log:
                raise RuntimeError(f"The node failed:\n{node.log}")
            yield (sample := _sample(store, node))
            done = sample.runs


def _sample(store: Store, node: NodeProcess) -> Sample:
    size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    with store.read() as tx:
        [(ended,)] = tx.query(_ATTEMPTS_ENDED)
        [(stored,)] = tx.query(size if store.dialect.path else "SELECT pg_database_size(current_database())")
    figures = []
    for process in node.processes():
        with suppress(psutil.Error):
            figures.append((process.memory_info().rss / 1e6, process.num_fds(), process.num_threads(), 1))
    memory, descriptors, threads, processes = map(sum, zip(*figures, strict=True))
    return Sample(float(ended), memory, descriptors, threads, processes, stored / 1e6)


def quarters(samples: list[Sample]) -> list[Sample]:
    """The medians of each quarter of the samples, with the count of runs at its end."""
    parts = [samples[len(samples) * n // 4 : len(samples) * (n + 1) // 4] for n in range(4)]
    return [Sample._make(map(median, zip(*part, strict=True)))._replace(runs=part[-1].runs) for part in parts]


def growing(second: Sample, last: Sample) -> list[str]:
    allowed = {name: getattr(second, name) * factor + margin for name, (factor, margin) in _ALLOWED.items()}
    return [name for name, most in allowed.items() if getattr(last, name) > most]


def main() -> int:
    parser = argparse.ArgumentParser("python -m chaos.soak", description=__doc__)
    parser.add_argument("--runs", type=int, default=200_000)
    parser.add_argument("--rate", type=int, default=1000, help="runs due each second (default: %(default)s)")
    parser.add_argument("--store", choices=get_args(StoreKind), action="append", help="default: each in turn")
    given = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the node is stopped too
    if not 0 < given.rate * 4 * _ROUND_SECONDS <= given.runs:
        parser.error(f"--runs must be at least {4 * _ROUND_SECONDS} times --rate, so that pruning runs several times")
    status = 0
    for kind in given.store or get_args(StoreKind):
        began = time.monotonic()
        found = quarters(list(soak(kind, given.runs, given.rate)))
        print(f"{kind}, {time.monotonic() - began:.0f} s. Medians of each quarter:")
        print("".join(f"{name:>13}" for name in Sample._fields))
        for quarter in found:
            print("".join(f"{figure:13,.{name.endswith('mb'):d}f}" for name, figure in quarter._asdict().items()))
        grown = growing(found[1], found[3])
        print(f"Growing: {', '.join(grown)}" if grown else "All flat.", flush=True)
        status |= bool(grown)
    return status


if __name__ == "__main__":
    sys.exit(main())
