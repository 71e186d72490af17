"""The `webhook` trigger. Each delivery gets a record of its own, so that a skipped one can be retried with its body."""

import json
import secrets
from typing import Any

from duly.model.runs.options import Cause, RunOptions
from duly.model.runs.state import RunState
from duly.store.definitions import revisions, tasks
from duly.store.dialects.base import LockTimeout
from duly.store.runs import progress
from duly.store.runs.new_runs import RunTrigger
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs.enqueue import SkippedOccurrence, record_one_skipped
from duly.transitions.schedules.pause_history import pause_now
from duly.transitions.triggers.start import Occurrence, RunStarter

LARGEST_INLINE_BODY = 8 * 1024
"""A larger body is kept as a note of the run, since every list of runs reads their causes."""
_BODY = "duly:body"


def deliver(tx: Tx, now: Micros, task: TaskRecord, body: Any, event: str | None, delivery: str | None) -> int:
    """Queue the run of a delivery to a locked task, or record why it is skipped. Returns the run's id."""
    cause: Cause = {"type": "webhook", "task": None, "run_id": None, "event": event, "delivery": delivery}
    if len(json.dumps(body)) <= LARGEST_INLINE_BODY:
        cause["body"] = body
    trigger, options = RunTrigger("webhook", f"w{secrets.token_hex(8)}", now, now, now), RunOptions(cause=cause)
    if why := _why_inactive(tx, now, task):
        skipped = SkippedOccurrence(tasks.run_template(task), trigger, RunState.SKIPPED, *why)
        run_id = record_one_skipped(tx, now, skipped, options)
    elif (starter := RunStarter(tx, now, [task])).busy:
        raise LockTimeout
    else:
        run_id = starter.start_one(task, Occurrence(trigger, options))
    assert run_id is not None
    if "body" not in cause:
        progress.save_note(tx, run_id, _BODY, body)
    return run_id


def folder_of(tx: Tx, task: TaskRecord) -> str | None:
    """Return the folder at which a relative `${file:…}` in the task's secret begins."""
    body = revisions.get(tx, task.name, task.revision or 0)
    return body.data().get("folder") if body else None


def lacks_body(cause: Cause | None) -> bool:
    return cause is not None and cause["type"] == "webhook" and "body" not in cause


def whole_cause(tx: Tx, run_id: int, cause: Cause | None) -> Cause | None:
    """Return a run's cause, with a webhook's body however large it is."""
    return {**cause, "body": progress.notes_of(tx, run_id).get(_BODY)} if cause and lacks_body(cause) else cause


def _why_inactive(tx: Tx, now: Micros, task: TaskRecord) -> tuple[str, str] | None:
    if pause_now(tx, task, now):
        return "paused", "The delivery came while the task was paused."
    timeline = parsed.timeline_of(task, catalog.current(tx).calendars)
    if now < timeline.start and parsed.schedule_of(task).start:
        return "not_active", "The delivery came before the schedule's start."
    if timeline.end is not None and now > timeline.end:
        return "not_active", "The delivery came after the schedule's end."
    return None
