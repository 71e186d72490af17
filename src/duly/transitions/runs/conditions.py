"""What happens to a run whose `when` does not hold."""

from duly.model.runs.blockers import Blocker
from duly.model.runs.options import ConditionWait
from duly.model.runs.outcome import Outcome
from duly.model.runs.state import RunState
from duly.model.tasks.conditions import Condition
from duly.store.runs import reservations, runs, task_status, wakeups
from duly.store.runs.queue import ClaimedRun
from duly.store.transaction import Tx
from duly.timing.durations import format_duration
from duly.timing.instants import Micros, span
from duly.transitions.runs.claimed import Claim, RunEnd
from duly.transitions.runs.end import end_runs


def first_unmet(tx: Tx, now: Micros, claim: Claim) -> Condition | None:
    """Check the conditions that the store can answer. The worker checks the others."""
    for condition in claim.task.when:
        if condition.succeeded:
            succeeded_at = _succeeded_at(
                tx, condition.succeeded, claim.run.business_date if condition.same_date else None
            )
            if succeeded_at is None or (condition.within and succeeded_at < now - span(condition.within)):
                return condition
    return None


def _succeeded_at(tx: Tx, task: str, business_date: str | None) -> Micros | None:
    if business_date:
        run = runs.latest_ended(tx, task, business_date)
        return run.ended_at if run and run.state == RunState.SUCCEEDED else None
    status = task_status.get(tx, task)
    return status.last_success_at if status else None


def wait_or_skip(tx: Tx, now: Micros, run: ClaimedRun, unmet: Condition) -> None:
    """Check again later, or skip the run. A check is not an attempt, but the run counts as started for `overlap`."""
    since = run.options.condition_wait.since if run.options.condition_wait else now
    wait = ConditionWait(
        since, since + span(unmet.wait) if unmet.wait else now, unmet.describe_unmet(run.business_date)
    )
    not_before = min(now + span(unmet.poll_interval), wait.until)
    run = run._replace(options=run.options._replace(condition_wait=wait))
    runs.unclaim(
        tx,
        run,
        reason="condition",
        message=f"Waiting, since {wait.unmet}.",
        not_before=not_before,
        blocked_by=Blocker.DELAY,
        options=run.options,
        keep_worker=now >= wait.until,
    )
    if now >= wait.until:
        waited = f", after a wait of {format_duration(unmet.wait)}" if unmet.wait else ""
        outcome = Outcome("skipped", "condition", f"A condition did not hold: {wait.unmet}{waited}.")
        end_runs(tx, now, [RunEnd(run, outcome, now)])
    else:
        reservations.remove(tx, [run.id] if run.required_locks else ())
        wakeups.for_tasks(tx, [run.task], Blocker.TURN)
