"""The figures behind `/metrics`. They come from the store, so that every node reports the same."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, get_args

from duly.model.permissions import Visibility
from duly.model.runs.state import ENDED, PENDING, Role, TaskState
from duly.service.facade import Service, context_of
from duly.service.tasks.list import timetable_starts, with_timetables
from duly.store import nodes
from duly.store.admin import metrics
from duly.store.definitions import task_list, tasks
from duly.store.definitions.task_list import TaskFilter
from duly.store.transaction import Tx
from duly.timing.instants import SECOND

RECENT = 300 * SECOND


class Gauge(NamedTuple):
    """One Prometheus gauge, with a value for each combination of labels."""

    name: str
    meaning: str
    labels: Sequence[str]
    values: dict[tuple[str, ...], float]


def read_gauges(service: Service, *, each_task: bool) -> list[Gauge]:
    """Read the gauges of the caller's tasks. `each_task` adds those that have a series for each task."""
    visible = service.actor.visibility
    with context_of(service).read() as tx:
        gauges = _of_installation(tx, visible) + _of_runs(tx, visible)
        return gauges + _of_tasks(tx, visible) if each_task else gauges


def _of_installation(tx: Tx, visible: Visibility) -> list[Gauge]:
    states = task_list.count_by_state(tx, tx.now, with_timetables(TaskFilter(visible=visible), timetable_starts(tx)))
    roles = Counter(role for node in nodes.alive(tx, tx.now) if node.only_task is None for role in node.roles)
    lag = max(0, tx.now - (metrics.earliest_due(tx, visible) or tx.now)) / SECOND
    return [
        Gauge("tasks", "Tasks in each state.", ["state"], {(s,): states.get(s, 0) for s in get_args(TaskState)}),
        Gauge("nodes", "Live nodes in each role.", ["role"], {(role,): roles[role] for role in get_args(Role)}),
        Gauge("scheduler_lag_seconds", "How overdue the oldest occurrence without a run is.", [], {(): lag}),
    ]


def _of_runs(tx: Tx, visible: Visibility) -> list[Gauge]:
    # A series that is absent, rather than 0, would silence the alerts that compare it.
    known = sorted({project for project, _ in tasks.projects_and_categories(tx, visible)})
    both = ["project", "state"]
    pending = Gauge("runs", "Runs that have not ended.", both, _zeros(known, PENDING))
    waits = Gauge("queue_wait_seconds", "How long the oldest queued run has waited.", ["project"], {})
    ended = Gauge("recent_runs", "Runs that ended in the last five minutes.", both, _zeros(known, ENDED))
    waits.values.update({(project,): 0 for project in known})
    for project, state, count, ready_at in metrics.count_runs(tx, visible):
        pending.values[project, state] = count
        if state == "queued":
            waits.values[(project,)] = max(0, tx.now - ready_at) / SECOND
    for project, state, count, _ in metrics.count_runs(tx, visible, ended_since=tx.now - RECENT):
        ended.values[project, state] = count
    return [pending, waits, ended]


def _of_tasks(tx: Tx, visible: Visibility) -> list[Gauge]:
    labels = ["task", "project"]
    successes = Gauge("task_last_success_timestamp_seconds", "When the task last succeeded.", labels, {})
    failures = Gauge("task_consecutive_failures", "The task's failed runs since its last success.", labels, {})
    watermarks = Gauge("task_watermark_timestamp_seconds", "Up to when the task has read its data.", labels, {})
    for name, project, last_success, failed, watermark in metrics.task_metrics(tx, visible):
        failures.values[name, project] = failed
        if last_success is not None:
            successes.values[name, project] = last_success / SECOND
        if watermark is not None:
            watermarks.values[name, project] = watermark / SECOND
    return [successes, failures, watermarks]


def _zeros(projects: Sequence[str], states: Sequence[str]) -> dict[tuple[str, ...], float]:
    return {(project, state): 0 for project in projects for state in states}
