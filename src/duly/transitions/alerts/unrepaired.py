"""The files and webhook deliveries whose runs have failed. Each is its own work, which no other's success repairs."""

import hashlib
from pathlib import PurePosixPath

from duly.store.alerts import alert_state
from duly.store.transaction import Tx
from duly.text import abridged, plural
from duly.timing.instants import Micros
from duly.transitions.runs.claimed import AnyRun

_MAX_NAMED = 5


def is_own_work(run: AnyRun) -> bool:
    return run.origin in ("file", "webhook")


def file_names(run: AnyRun) -> list[str]:
    """Return the names that a run's file may have below the fixed part of its task's glob. Empty with no file."""
    if run.options.file:
        return [run.options.file.name]
    parts = PurePosixPath(run.options.item or "").parts  # given by hand: the fixed part may end at any of them
    return ["/".join(parts[n:]) for n in range(len(parts))]


def add(tx: Tx, now: Micros, run: AnyRun) -> bool:
    """Record a failure. Returns False if this run has failed before."""
    subject = _subject_of(run)
    before = alert_state.run_of(tx, "unrepaired", subject)
    alert_state.resolve(tx, "unrepaired", [subject])
    alert_state.add(tx, now, "unrepaired", now, [(subject, run.id)])
    return before != run.id


def repair(tx: Tx, run: AnyRun) -> bool:
    """Record a success of a failing task. Returns whether no failed file or delivery is left."""
    if is_own_work(run):
        alert_state.resolve(tx, "unrepaired", [_subject_of(run)])
    elif run.origin == "hand":
        alert_state.resolve(tx, "unrepaired", [_subject(run.task, name) for name in file_names(run)])
    else:  # the task has another schedule now, whose failures must not count as reported
        alert_state.forget_unrepaired(tx, [run.task])
    return not alert_state.unrepaired_runs(tx, run.task, 1)


def describe(tx: Tx, task: str) -> tuple[int, str] | None:
    """Return the oldest of a task's unrepaired runs, with a sentence about them all."""
    if not (ids := alert_state.unrepaired_runs(tx, task)):
        return None
    count = plural(len(ids), "failed run has", "failed runs have")
    return ids[0], f"{count} not been repaired: {abridged([f'run {each}' for each in ids], _MAX_NAMED)}."


def _subject_of(run: AnyRun) -> str:
    return _subject(run.task, run.options.file.name) if run.options.file else f"{run.task}/{run.id}"


def _subject(task: str, file: str) -> str:
    return f"{task}/{hashlib.sha256(file.encode(errors='surrogatepass')).hexdigest()[:32]}"
