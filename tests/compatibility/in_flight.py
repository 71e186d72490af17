"""Describes the in-flight store as lines of text: as it opens, and after work has gone on.

The release wrote the expected lines with this same code, so it imports nothing of Duly but the public names.
"""

import json
import re
from datetime import datetime

import duly

RUN = """state reason message count attempt worker exit_code due_at nominal_at last_due_at not_before started_at
ended_at window_start window_end origin revision draft project cause started_by stopping catch_up waiting params
result"""
ATTEMPT = "attempt revision state reason worker exit_code started_at ended_at"
TASK = "state schedule last_run_id last_state next_run errors data_through project revision draft paused_by"
ALERT = "at kind task run_id subject cause channel via state"
_DURATION = r"(?<![\w:.-])\d+(?:\.\d+)? ?(?:ms|min|[dhms])(?: ?\d+ ?(?:ms|min|[hms]))*\b"


def _fields(view, names):
    """The named fields that have a value."""
    shown = []
    for name in names.split():
        value = getattr(view, name)
        if isinstance(value, datetime):
            value = value.isoformat().removeprefix("2027-01-04T").removesuffix("+00:00")
        elif isinstance(value, dict):
            value = json.dumps(value, sort_keys=True) if value else None
        if value is not None and value is not False:
            shown.append(f"{name}={value}")
    return " ".join(shown)


def _describe(world):
    for run in sorted(world.runs(limit=1000), key=lambda run: run.id):
        detail = world.show_run(run.id)
        yield f"run {run.id} {run.task}: {_fields(detail, RUN)}"
        yield from (f"run {run.id} attempt: {_fields(each, ATTEMPT)}" for each in detail.attempts[:-1])
        yield from (f"run {run.id} step: {_fields(each, 'step state attempt reason')}" for each in detail.steps)
        for line in reversed(world.logs(run=run.id, limit=1000)):
            *_, rank, number = line.cursor.split("_")  # a line of output has the rank 1, and its id as the number
            yield f"run {run.id} log{f' {number}' if rank == '1' else ''}: {line.attempt} {line.level} {line.text}"
    for task in world.tasks():
        yield f"task {task.name}: {_fields(task, TASK)}"
        yield f"why {task.name}: {_fields(world.why(task.name), 'cause text command')}"
    for lock in world.locks():
        yield f"lock {lock.model_dump_json(exclude_none=True)}"
    for entry in world.show_timetable("night").entries:
        yield f"entry {entry.name}: {_fields(entry, 'state reason run_id started_by')}"
    for alert in sorted(world.alerts(limit=1000), key=lambda alert: alert.id):
        yield f"alert {alert.id}: {_fields(alert, ALERT)}"
    for finding in world.doctor():
        if finding.check not in ("disk", "clock_skew"):  # those are about the machine
            yield f"doctor {finding.check}: {finding.cause}"


def _work(world, maintenance, until):
    """Really run all work until then. The steps are short enough for the rescuer to keep its contact."""
    while world.now < world.time(until):
        for part in maintenance:
            part.step()
        if ran := world.work(really=True):
            yield f"{world.now:%H:%M:%S} ran {' '.join(ran)}"
        world.after("6s" if world.now < world.time("10:07") else "1m")


def _changes(world, before):
    """The new lines, and all about locks and findings, since those may also go away."""
    return [line for line in _describe(world) if line not in before or line.startswith(("lock", "doctor"))]


def transcript(world, maintenance):
    """`maintenance` is the rescuer and the monitor of expectations."""
    world.at("10:06")
    opened = list(_describe(world))
    lines = ["# As it opens", *opened, "# Work goes on"]
    lines += _work(world, maintenance, "10:12")
    world.free_lock("gate")
    lines += _work(world, maintenance, "10:40")
    lines += ["# What has changed", *_changes(world, set(opened))]
    scheduler = duly.Scheduler(world.settings.database_url)
    for task in "catching-up", "backfilled":
        first = min(run.id for run in world.runs(task))
        lines.append(f"waiting for run {first} returns run {scheduler.wait(first, timeout=0).id}")
    text = re.sub(r"here-\d+-[0-9a-f]{6}", "new-worker", "\n".join(lines))
    return re.sub(_DURATION, "<duration>", text).splitlines()
