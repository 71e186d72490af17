"""The life of an external task's run: it waits for a report, and no worker ever claims it."""

from duly.model.runs.exit_codes import by_exit_code
from duly.model.runs.outcome import Outcome
from duly.model.runs.state import RunState
from duly.store.alerts import alert_state, monitoring
from duly.store.definitions import tasks
from duly.store.runs import pending, runs, task_status
from duly.store.runs.task_status import StatusChange
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.store.triggers import external_runs
from duly.text import format_micros
from duly.timing.instants import Micros, span
from duly.transitions.alerts import alerts
from duly.transitions.alerts.alerts import Alert
from duly.transitions.runs import events
from duly.transitions.runs.claim import reclaim
from duly.transitions.runs.claimed import Claim, RunEnd
from duly.transitions.runs.end import end_runs
from duly.transitions.runs.finish import AttemptResult, finish_attempts
from duly.transitions.schedules.pause_history import pause_now


def start(tx: Tx, now: Micros, run_id: int) -> Claim:
    """Mark a locked run that waited for a report as running."""
    external_runs.mark_started(tx, now, run_id)
    (claim,) = reclaim(tx, [run_id])
    if external := claim.task.external:
        external_runs.set_deadline(tx, run_id, now + span(claim.task.timeout or external.default_timeout))
    events.emit_started(tx, now, [claim.run])
    return claim


def finish(tx: Tx, now: Micros, run_id: int, outcome: Outcome) -> None:
    """End a locked, running run."""
    (claim,) = reclaim(tx, [run_id])
    before = task_status.get(tx, claim.run.task, lock=True)
    was_failing = alert_state.among(tx, "failing", [claim.run.task])
    external_runs.set_deadline(tx, run_id, None)
    finish_attempts(tx, now, [AttemptResult(claim, by_exit_code(outcome, claim.task.exit_codes))])
    if before and before.last_state == RunState.MISSED and not was_failing:  # after a failure, its end has alerted
        _announce_recovery(tx, now, run_id)


def _announce_recovery(tx: Tx, now: Micros, run_id: int) -> None:
    run = monitoring.run_summaries(tx, [run_id])[run_id]
    if run.state == RunState.SUCCEEDED and "recovery" in (notify := alerts.notify_of(run.definition)).on:
        subject, cause = f"{run.task} has recovered", "It has reported a success, after a missed run."
        alerts.post(tx, now, [Alert("recovery", run.task, run.project, subject, cause, run.id, notify.to)])


def end_if_overdue(tx: Tx, now: Micros, run_id: int) -> None:
    """End a run whose report has not come in time, or that was asked to stop. One that is locked is left for later."""
    run = pending.try_lock(tx, [run_id]).get(run_id)
    if run is None or run.ended_at is not None or run.not_before is None or (run.not_before >= now and not run.stop):
        return
    task = tasks.get(tx, run.task)
    excuse = None
    if task is None or task.report_within is None:
        excuse = Outcome("cancelled", "removed", "The task was removed, or is no longer external.")
    if run.state == RunState.RUNNING:
        waited = format_micros(run.not_before - (run.started_at or 0))
        message = f"It reported its start, and no end within {waited}. If it needs longer, set 'timeout'."
        finish(tx, now, run.id, excuse or Outcome("failed", "timeout", message))
    elif excuse or (task and pause_now(tx, task, now)):
        paused = Outcome("skipped", "paused", "No report came, and the task was paused.")
        end_runs(tx, now, [RunEnd(run, excuse or paused, now)])
    else:
        _miss(tx, now, run, run.not_before - run.due_at)


def _miss(tx: Tx, now: Micros, run: RunRecord, within: Micros) -> None:
    message = f"No report came within {format_micros(within)} of its due time."
    outcome = Outcome("missed", "no_report", message)  # type: ignore[arg-type]  # no job or step can end so
    end_runs(tx, now, [RunEnd(run, outcome, now)])
    status = task_status.get(tx, run.task, lock=True)
    last = runs.get(tx, status.last_run_id) if status and status.last_run_id else None
    if last is None or last.due_at <= run.due_at:  # unless a later run has reported
        task_status.update(tx, [StatusChange(run.task, run.id, RunState.MISSED, run.due_at, None, None, 0)])
        if last and last.state != RunState.MISSED:  # a new silence alerts, however recent the last one was
            alert_state.resolve(tx, "missed", [f"{run.task}/{run.source}"])
    alerts.on_missed(tx, now, [run.id])
