"""Giving a run another attempt, by its policy or by hand."""

from typing import Any

from duly.model.runs.log import ended_line, started_line
from duly.model.runs.outcome import Outcome
from duly.store.runs import progress, results, runs
from duly.store.runs.progress import LogRow
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros, span
from duly.transitions.runs.attempt import Claim

# A job that kills each worker that takes it must not go round for ever.
MOST_RECOVERIES = 5


def retry_if_allowed(tx: Tx, now: Micros, claim: Claim, outcome: Outcome, *, lost: bool) -> bool:
    """Queue the run again if its attempt, which has just been closed, calls for that."""
    order, task = claim.order, claim.task
    extras = dict(claim.extras)
    failures = order.failures + (outcome.state == "failed" and "undo_only" not in extras)
    may_retry = outcome.state == "failed" and task.retries is not None and failures <= task.retries.count
    values: dict[str, Any] = {"failures": failures}
    recoverable = lost and extras.get("recoveries", 0) < MOST_RECOVERIES
    if recoverable and outcome.reason == "worker_lost" and any(action.celery for action in task.actions()):
        # The fleet is still at work on it: another worker goes on following it, and that is no failure of the job.
        values = {"extras": {**extras, "recoveries": extras.get("recoveries", 0) + 1}}
    elif may_retry and task.retries and "undo_only" not in extras:
        delay = max(span(task.retries.delay_after(failures)), outcome.retry_after or 0)
        values["not_before"] = now + (0 if lost and task.atomic else delay)
    elif recoverable and task.atomic:
        extras |= {"undo_only": True, "recoveries": extras.get("recoveries", 0) + 1}
        values |= {"extras": extras, "pausable": False}
    else:
        return False
    if run := runs.get(tx, order.id):
        requeue(tx, run, **values)
    return True


def requeue(tx: Tx, run: Row, **values: Any) -> None:
    """The two lines that frame the attempt's log are stored now, since its row will no longer tell them."""
    frame = (run.id, run.claims, None, run.attempt, run.task, run.project)
    duration = None if run.started_at is None else run.ended_at - run.started_at
    lines = [LogRow(*frame, run.ended_at, *ended_line(run.state, run.reason, run.message, duration))]
    if run.started_at is not None:
        lines.insert(0, LogRow(*frame, run.started_at, "info", started_line(run.attempt)))
    progress.add_lines(tx, lines)
    results.reopen(tx, run, **values)
    tx.signal("work")
