"""Giving a run another attempt, by its policy or by hand."""

from dataclasses import fields, replace

from duly.model.runs.blockers import Blocker
from duly.model.runs.log import CLOSING, OPENING, ended_line, started_line
from duly.model.runs.outcome import Measures
from duly.model.runs.overrides import MARKED
from duly.model.runs.state import RunState, check_transition
from duly.store.definitions import revisions
from duly.store.runs import progress, reservations, results, runs, wakeups
from duly.store.runs.progress import LogRow
from duly.store.runs.queue import ClaimedRun
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros, span
from duly.transitions.definitions import parsed
from duly.transitions.runs.claimed import Claim, RunEnd
from duly.transitions.runs.end import save_outcomes

# A job that kills each worker that takes it must not be retried forever.
MAX_RECOVERIES = 5


def retry_if_allowed(tx: Tx, now: Micros, claim: Claim, end: RunEnd, *, lost: bool) -> bool:
    """Record an attempt that did not succeed and queue its run again, or return False if the run is to end."""
    run, task, outcome = claim.run, claim.task, end.outcome
    failed = outcome.state == "failed" and not run.options.undo_only
    failures, options, pausable, not_before = run.failures + failed, run.options, run.pausable, None
    outlives_worker = lost and any(it.data_action and it.data_action.outlives_worker for it in task.actions())
    recoverable = lost and options.recoveries < MAX_RECOVERIES
    if recoverable and outcome.reason == "worker_lost" and outlives_worker:
        # It is still at work: another worker keeps following it, and that is not a failure of the job.
        failures, options = run.failures, options._replace(recoveries=options.recoveries + 1)
    elif failed and task.retries and task.retries.allows(outcome, failures) and _task_remains(tx, now, run):
        delay = max(span(task.retries.delay_after(failures)), outcome.retry_after or 0)
        not_before = now + (0 if lost and task.atomic else delay)
    elif recoverable and task.atomic:
        options, pausable = options._replace(undo_only=True, recoveries=options.recoveries + 1), False
    else:
        return False
    save_outcomes(tx, [end])
    ended = runs.get(tx, run.id)
    assert ended is not None
    changed = ended._replace(failures=failures, options=options, pausable=pausable, not_before=not_before)
    requeue(tx, ended, changed)
    return True


def _task_remains(tx: Tx, now: Micros, run: ClaimedRun) -> bool:
    """Return whether the run's task still exists. If not, its log says why there is no retry."""
    if revisions.is_of_existing_task(tx, run.task, run.revision):
        return True
    progress.add_lines(tx, [log_row(run, now, "notice", "The job does not run again, since its task was removed.")])
    return False


def requeue(tx: Tx, run: RunRecord, changed: RunRecord) -> None:
    """Queue an ended run again as `changed`. Its opening and closing log lines are stored, as its row loses them."""
    check_transition(run.state, RunState.QUEUED)
    if run.started_at is not None:
        progress.add_lines(tx, [log_row(run, run.started_at, "info", started_line(run.attempt), OPENING)])
    if run.reason == MARKED:  # the attempt is kept as it really ended, and the mark has stored its closing line
        results.overrule(tx, run.unmarked())
    else:
        progress.add_lines(tx, [closing_line(run)])
    earlier = _measures_so_far(run) if _resumes(tx, changed) else None
    options = changed.options._replace(earlier_measures=earlier)
    blocker = Blocker.APPROVAL if options.approval else Blocker.DELAY if changed.not_before else None
    results.reopen(tx, changed._replace(options=options, blocked_by=blocker))
    if earlier:  # without the peak, by which `max_memory` would stop the next attempt
        results.save_measures(tx, [(run.id, replace(Measures().plus(earlier), peak_memory=None))])
    if not blocker:
        reservations.add(tx, [(run.id, changed.required_locks)])
    wakeups.for_tasks(tx, [run.task], Blocker.TURN)
    tx.signal("work")


def closing_line(run: RunRecord) -> LogRow:
    """Return the line that says how an ended run's attempt ended."""
    assert run.ended_at is not None
    return log_row(run, run.ended_at, *ended_line(run.state, run.reason, run.message, run.duration))


def log_row(run: RunRecord | ClaimedRun, at: Micros, level: str, text: str, rank: int = CLOSING) -> LogRow:
    """Return a line that Duly itself writes, before or after an attempt's output."""
    return LogRow(run.id, run.fencing_token, None, run.attempt, run.task, run.project, at, level, text, rank=rank)


def _resumes(tx: Tx, run: RunRecord) -> bool:
    """Return whether the next attempt continues the work of this one, and does not begin again."""
    if run.options.undo_only:  # it may find that the work was committed
        return True
    body = revisions.get(tx, run.task, run.revision)
    try:
        task = parsed.definition(body.definition) if body else None
    except ValueError:  # the claim reports that
        return False
    return task is not None and bool(task.steps or task.for_each) and not task.atomic


def _measures_so_far(run: RunRecord) -> dict[str, int]:
    totals = {each.name: getattr(run, each.name) for each in fields(Measures) if each.name != "progress"}
    totals["peak_memory"] = (
        max(run.peak_memory or 0, (run.options.earlier_measures or {}).get("peak_memory", 0)) or None
    )
    return {name: amount for name, amount in totals.items() if amount is not None}
