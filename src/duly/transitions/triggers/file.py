"""The `file` trigger. A file's run is written with the record that it was seen, so that it gets no second one.

One worker at a time watches a task's folder. It holds the trigger's token, and a write without that is refused.
"""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

from duly.model.runs.options import Cause, FileOrigin, RunOptions
from duly.store.definitions import tasks
from duly.store.runs import pending
from duly.store.runs.new_runs import RunTrigger
from duly.store.tables.coordination import NodeRecord
from duly.store.tables.definitions import TaskRecord
from duly.store.tables.triggers import SeenFile, TriggerRecord
from duly.store.transaction import Tx
from duly.store.triggers import seen_files, status
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs import routing
from duly.transitions.schedules.pause_history import pause_now
from duly.transitions.triggers.start import Occurrence, RunStarter


class Arrival(NamedTuple):
    """A file that has stopped changing, and has been read."""

    file: FileOrigin
    key: str
    place: str
    cause: Cause
    earlier_run: int | None
    """The run that the store had for this name before the file was read."""


def watched_tasks(tx: Tx, now: Micros) -> list[TaskRecord]:
    """Return the tasks whose folder is to be watched. A paused task's files wait in it."""
    found = catalog.current(tx).untimed_tasks.get("file", ())
    return [task for task in found if task.ends_at is None or now <= task.ends_at]


def possible_watchers(tx: Tx, alive: Sequence[NodeRecord], task: TaskRecord) -> set[str]:
    registered = task.name if task.registered else None
    return {node.id for node in routing.eligible_workers(tx, alive, task.category, task.host, registered, task.project)}


def take_over(tx: Tx, task: str, node: str, seen: TriggerRecord | None) -> TriggerRecord | None:
    """Make a worker the folder's watcher, unless another has done so since the trigger was `seen`."""
    trigger = status.lock_or_add(tx, task)
    if trigger.token != (seen.token if seen else None):
        return None
    token = secrets.token_hex(8)
    status.update(tx, trigger.id, node=node, token=token)
    if trigger.node is None and trigger.problem and not trigger.alerted:  # it only lacked a worker
        status.update(tx, trigger.id, problem=None)
    return trigger._replace(node=node, token=token)


def lock_watch(tx: Tx, task: TaskRecord, token: str | None) -> tuple[TaskRecord, TriggerRecord] | None:
    """Lock a task and its trigger, unless the task has been edited or another watch has taken over."""
    current = tasks.named(tx, [task.name], lock=True).get(task.name)
    trigger = status.get(tx, task.name, lock=True)
    if current is None or trigger is None or (current.revision, trigger.token) != (task.revision, token):
        return None
    return current, trigger


def free_capacity(tx: Tx, now: Micros, task: TaskRecord, most: int) -> int:
    """Return for how many files the task may get a run now. The others stay in the folder, and are not skipped."""
    timeline = parsed.timeline_of(task, catalog.current(tx).calendars)
    has_ended = timeline.end is not None and now > timeline.end
    if pause_now(tx, task, now) or now < timeline.start or has_ended or timeline.is_closed(now):
        return 0
    if (limit := parsed.schedule_of(task).queue_limit) is None:
        return most
    return min(most, limit - pending.count_waiting(tx, [task.name], limit)[task.name])


def start_runs(tx: Tx, now: Micros, task: TaskRecord, trigger_id: int, arrivals: Sequence[Arrival]) -> int:
    """Queue a run for each file with new contents, in order. Returns how many of the arrivals were dealt with."""
    starter = RunStarter(tx, now, [task])
    arrivals = arrivals[: 0 if starter.busy else free_capacity(tx, now, task, len(arrivals))]
    known = seen_files.named(tx, trigger_id, [each.key for each in arrivals])
    rows = []
    for file, key, place, cause, earlier_run in arrivals:
        before = known.get(key)
        if earlier_run != (before.run_id if before else None):  # its job has just removed it, say
            continue
        run_id = earlier_run
        if before is None or before.digest != file.digest:
            trigger = RunTrigger("file", f"f{secrets.token_hex(8)}", now, now, now)
            run_id = starter.start_one(task, Occurrence(trigger, RunOptions(cause=cause, file=file)))
        assert run_id is not None
        rows.append(SeenFile(trigger_id, key, file.stamp, file.digest, place, run_id, None))
    seen_files.save(tx, rows)
    return len(arrivals)
