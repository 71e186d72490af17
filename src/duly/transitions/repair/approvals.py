"""Waiting for an approval. The attempt ends, and the run stays queued and blocked until a person answers."""

from collections.abc import Collection
from dataclasses import replace

from duly.model.alerts.notify import Notify
from duly.model.runs.blockers import Blocker
from duly.model.runs.options import ApprovalWait, StopRequest
from duly.model.runs.outcome import Outcome
from duly.model.tasks.approval import APPROVED
from duly.store.runs import blocked, pending, progress, reservations, runs, task_status
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.text import command_line, format_instant, format_micros, sentence
from duly.timing.instants import Micros, span
from duly.transitions.alerts import alerts
from duly.transitions.alerts.alerts import Alert
from duly.transitions.runs.claimed import Claim, RunEnd
from duly.transitions.runs.end import FailureCheck, save_outcomes
from duly.transitions.runs.retry import log_row, requeue
from duly.transitions.runs.stop import stop_run


def ask(tx: Tx, now: Micros, claim: Claim, end: RunEnd) -> None:
    """Record an attempt that has reached an `approve` step, block its run, and alert the task's channels."""
    assert end.outcome.approval
    step, spec = end.outcome.approval
    until = now + span(spec.wait) if spec.wait else None
    wait = ApprovalWait(step, spec.message, spec.by, spec.not_starter, now, until)
    message = f"The step {step} needs an approval" + (f": {wait.message}" if wait.message else ".")
    save_outcomes(tx, [end._replace(outcome=replace(end.outcome, state="succeeded", message=message))])
    run = runs.get(tx, claim.run.id)
    assert run is not None
    requeue(tx, run, run._replace(options=run.options._replace(approval=wait), not_before=None))
    if run.draft:
        return
    limit = f" until {format_instant(until, claim.task.timezone or 'UTC', short=True)}" if until else ""
    answers = f"`{command_line('approve', run.id)}` or `{command_line('reject', run.id)}`"
    cause = f"{sentence(message)} It waits{limit} for {wait.answerers} to answer with {answers}."
    to = (claim.task.notify or Notify()).to
    alerts.post(tx, now, [Alert("approval", run.task, run.project, f"{run.task} needs an approval", cause, run.id, to)])


def approve(tx: Tx, now: Micros, run: RunRecord, message: str) -> None:
    """Release the step that a locked run waits at."""
    _end_step(tx, now, run, Outcome(reason=APPROVED, message=message))
    wait = _waits(run)
    progress.add_lines(tx, [log_row(run, max(now, wait.since + 1), "notice", message)._replace(step=wait.step)])
    runs.update(tx, run.id, options=run.options._replace(approval=None), blocked_by=None, reason=None, message=None)
    reservations.add(tx, [(run.id, run.required_locks)])
    tx.signal("work")


def reject(tx: Tx, now: Micros, run: RunRecord, message: str) -> None:
    """Cancel a locked run that waits for an approval."""
    _end_step(tx, now, run, Outcome("cancelled", "rejected", message))
    stop_run(tx, now, run, StopRequest("cancelled", "rejected", message))


def overdue(tx: Tx, now: Micros) -> list[int]:
    """Return the runs whose wait for an approval has run out."""
    found = blocked.options_of(tx, Blocker.APPROVAL)
    return [run_id for run_id, options in found.items() if options.approval and options.approval.has_expired(now)]


def expire(tx: Tx, now: Micros, run_ids: Collection[int], check_failure: FailureCheck) -> None:
    """Fail those of the runs that still wait, and that nobody is answering right now."""
    found = pending.try_lock(tx, run_ids).values()
    late = [run for run in found if (wait := run.approval) and wait.has_expired(now)]
    task_status.lock(tx, {run.task for run in late})
    for run in late:
        wait = _waits(run)
        message = f"Nobody approved the step {wait.step} within {format_micros((wait.until or now) - wait.since)}."
        stop = StopRequest("failed", "approval_timeout", message)
        _end_step(tx, now, run, Outcome(*stop))
        stop_run(tx, now, run, stop, check_failure=check_failure)


def _waits(run: RunRecord) -> ApprovalWait:
    assert run.approval is not None
    return run.approval


def _end_step(tx: Tx, now: Micros, run: RunRecord, outcome: Outcome) -> None:
    wait = _waits(run)
    part = progress.part(tx, run.id, wait.step)
    assert part is not None
    ended = replace(part, state=outcome.state, reason=outcome.reason, message=outcome.message)
    progress.save_parts(tx, run.id, [replace(ended, started_at=wait.since, ended_at=now)])
