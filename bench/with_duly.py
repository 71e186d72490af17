"""The workloads on Duly, through `duly serve` and the Python API. Settings are the defaults, unless named."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil

import duly
from bench import stopwatch

ROOT = str(Path(__file__).parent.parent)
IN_CHILD = {"python": "bench.stopwatch:job", "folder": ROOT}
IN_THREAD = {**IN_CHILD, "isolation": "thread"}
HIGH_CONCURRENCY = ("--concurrency", "256")


def daily_at(instant: float) -> str:
    return datetime.fromtimestamp(instant, UTC).strftime("%S %M %H * * ?")


def write_tasks(tasks: Mapping[str, Any]) -> Path:
    path = Path("tasks.json")
    path.write_text(json.dumps({"defaults": {"timezone": "UTC"}, "tasks": tasks}))
    return path


def define(url: str, tasks: Mapping[str, Any]) -> None:
    duly.Scheduler(url).apply(write_tasks(tasks))


@contextmanager
def serving(url: str, *flags: str, roles: str = "scheduler,worker") -> Iterator[psutil.Process]:
    command = [sys.executable, "-m", "duly", "serve", "--db", url, "--roles", roles, *flags]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as service:
        try:
            scheduler = duly.Scheduler(url)
            while "worker" not in scheduler.live_roles():
                if service.poll() is not None:
                    raise RuntimeError(f"{' '.join(command)} ended with {service.returncode}")
                time.sleep(0.1)
            yield psutil.Process(service.pid)
        finally:
            service.terminate()


def _burst(url: str, count: int, action: Mapping[str, Any], *flags: str) -> float:
    with serving(url, *flags):
        due = stopwatch.whole_second_in(4)
        define(url, {f"task-{n:06}": {**action, "schedule": daily_at(due)} for n in range(count)})
        stopwatch.check_ready_before(due)
        return stopwatch.p99_lateness(count)


def burst(url: str, count: int) -> float:
    return _burst(url, count, IN_THREAD, *HIGH_CONCURRENCY)


def burst_by_default(url: str, count: int) -> float:
    return _burst(url, count, {**IN_CHILD, "python": "bench.stopwatch:stateless_job"})


def burst_with_state(url: str, count: int) -> float:
    return _burst(url, count, IN_CHILD)


def spread(count: int, first: float) -> dict[str, Any]:
    starts = (datetime.fromtimestamp(first + 10 * n / count, UTC).isoformat() for n in range(count))
    return {f"tick-{n:06}": {**IN_THREAD, "schedule": {"every": "10s", "start": at}} for n, at in enumerate(starts)}


def steady(url: str, count: int) -> float:
    with serving(url):
        first = stopwatch.whole_second_in(2)
        define(url, spread(count, first))
        stopwatch.check_ready_before(first)
        return stopwatch.p99_lateness(2 * count)


def enqueue(url: str, count: int) -> None:
    define(url, {f"task-{n:06}": {**IN_THREAD, "schedule": "once"} for n in range(count)})
    with duly.Scheduler(url, roles=["scheduler"]) as scheduler:
        while not scheduler.runs(f"task-{count - 1:06}"):
            time.sleep(0.1)


def drain(url: str, count: int) -> float:
    enqueue(url, count)
    worker = duly.Scheduler(url, roles=["worker"], concurrency=1000)
    launched = time.time()
    with worker:
        return stopwatch.rate_since(launched, count)


def commands(url: str, count: int) -> float:
    """The seconds from the due instant to the end of the last command."""
    with serving(url):
        due = stopwatch.whole_second_in(2)
        define(url, {f"task-{n:06}": {"command": ["true"], "schedule": daily_at(due)} for n in range(count)})
        stopwatch.check_ready_before(due)
        scheduler = duly.Scheduler(url)
        time.sleep(due + 1 - time.time())
        while scheduler.runs(state="pending", limit=1):
            time.sleep(0.25)
    ended = [run.ended_at.timestamp() for run in scheduler.runs(state="succeeded", limit=count) if run.ended_at]
    assert len(ended) == count
    return max(ended) - due


def not_due_soon(count: int) -> dict[str, Any]:
    """Daily tasks, spread over the seconds of the day, with none due within two hours."""
    first = time.time() + 7200
    return {f"task-{n:06}": {**IN_THREAD, "schedule": daily_at(first + n % 72_000)} for n in range(count)}


def create(url: str, count: int) -> float:
    path, scheduler = write_tasks(not_due_soon(count)), duly.Scheduler(url)
    scheduler._store.open()  # the empty store exists, as the peer's does
    began = time.perf_counter()
    scheduler.apply(path)
    return time.perf_counter() - began


def idle(url: str, count: int) -> dict[str, float]:
    """Measure the apply of that many schedules, then idle CPU and memory, and the lateness of one more task."""
    applying = create(url, count) if count else 0
    with serving(url) as service:
        time.sleep(1)
        processes = [service, *service.children(recursive=True)]
        before, began = cpu_seconds(processes), time.monotonic()
        time.sleep(10 if count else 0)
        share = (cpu_seconds(processes) - before) / (time.monotonic() - began)
        memory = sum(process.memory_info().rss for process in processes)
        start = datetime.fromtimestamp(stopwatch.whole_second_in(1), UTC).isoformat()
        duly.Scheduler(url).define({"tasks": {"one": {**IN_THREAD, "schedule": {"every": "40ms", "start": start}}}})
        late = [started - due for due, started in stopwatch.wait_for_starts(100)]
    return {"apply": applying, "cpu": share, "memory": memory / 2**20, "lateness": stopwatch.percentile(late, 0.5)}


def cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(process.cpu_times().user + process.cpu_times().system for process in processes)


def on_nodes(url: str, nodes: int, count: int = 10_000) -> float:
    """Runs a second, from the due instant to the last start, with that many nodes on one store."""
    with ExitStack() as stack:
        for _ in range(nodes):
            stack.enter_context(serving(url, *HIGH_CONCURRENCY))
        while sum(node.worker is not None for node in duly.Scheduler(url).nodes()) < nodes:
            time.sleep(0.1)
        due = stopwatch.whole_second_in(4)
        define(url, {f"task-{n:06}": {**IN_THREAD, "schedule": daily_at(due)} for n in range(count)})
        stopwatch.check_ready_before(due)
        return stopwatch.rate_since(due, count)


def command_line(url: str, count: int) -> dict[str, float]:
    define(url, not_due_soon(count))
    programs = {
        "list": ["-m", "duly", "list", "--db", url],
        "imports": ["-c", "import sqlalchemy, pydantic.main, typer"],
    }
    seconds: dict[str, list[float]] = {name: [] for name in programs}
    for name in [*programs] * 5:
        began = time.perf_counter()
        subprocess.run([sys.executable, *programs[name]], check=True, capture_output=True)
        seconds[name].append(time.perf_counter() - began)
    return {name: stopwatch.percentile(times, 0.5) for name, times in seconds.items()}
