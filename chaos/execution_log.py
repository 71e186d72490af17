"""Reads the execution log: the starts and ends that the jobs record outside the database."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from duly.timing.instants import Micros, to_micros


@dataclass(slots=True)
class Execution:
    """One start of a job. Its times are on the machine's monotonic clock, which no fault touches."""

    task: str
    run_id: int
    attempt: int
    occurrence: Micros
    window: tuple[Micros, Micros] | None
    began: float
    pid: int
    node: str
    outcome: str | None = None
    ended: float | None = None


def read(path: Path) -> list[Execution]:
    with path.open() as lines:
        return _executions(lines)


def running_jobs(path: Path) -> list[Execution]:
    """The jobs that have not ended, among the latest few hundred."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 100_000))
        lines = file.read().decode().split("\n")[1:-1]
    return [each for each in _executions(lines) if each.outcome is None]


def _executions(lines: Iterable[str]) -> list[Execution]:
    found = []
    latest: dict[tuple[str, str, str], Execution] = {}
    for line in lines:
        what, task, run_id, attempt, occurrence, start, end, at, pid, node = line.split()
        key = run_id, attempt, pid
        if what == "start":
            window = None if start == "-" else (_micros(start), _micros(end))
            job = Execution(task, int(run_id), int(attempt), _micros(occurrence), window, float(at), int(pid), node)
            latest[key] = job
            found.append(job)
        elif key in latest:
            latest[key].outcome, latest[key].ended = what, float(at)
    return found


def _micros(text: str) -> Micros:
    return to_micros(datetime.fromisoformat(text))
