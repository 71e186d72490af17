"""Accepting the results of attempts: each run is then retried, or ends."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from duly.model.runs.options import StopRequest
from duly.model.runs.outcome import Outcome
from duly.store.definitions import revisions
from duly.store.runs import lock_holders, progress, results, task_status, wakeups
from duly.store.runs.queue import ClaimedRun
from duly.store.runs.results import RunningRun
from duly.store.transaction import Tx
from duly.text import sentence
from duly.timing.instants import Micros
from duly.transitions.alerts import expectations
from duly.transitions.repair import approvals
from duly.transitions.runs import conditions, positions
from duly.transitions.runs.claimed import Claim, RunEnd, is_live
from duly.transitions.runs.end import end_runs
from duly.transitions.runs.retry import retry_if_allowed


class AttemptResult(NamedTuple):
    claim: Claim
    outcome: Outcome
    ago: Micros = 0
    """How long the result has waited to be written."""


def finish_attempts(
    tx: Tx,
    now: Micros,
    attempts: Sequence[AttemptResult],
    running: Mapping[int, RunningRun] | None = None,
    *,
    lost: bool = False,
) -> None:
    """Record results. One with a stale fencing token changes nothing. `lost` means that nobody saw the jobs end."""
    if not attempts:
        return
    if running is None:
        running = results.lock_running(tx, [attempt.claim.run.id for attempt in attempts])
    accepted = [
        (attempt, run)
        for attempt in attempts
        if (run := running.get(attempt.claim.run.id)) and run.fencing_token == attempt.claim.run.fencing_token
    ]
    holding = [run.id for attempt, run in accepted if attempt.claim.holds_locks]
    if holding:
        wakeups.for_locks(tx, lock_holders.release(tx, holding))
    final, read = [], []
    for (claim, outcome, ago), run in accepted:
        if stop := run.stop or _stop_if_removed(tx, claim.run, outcome):
            if outcome.approval:
                progress.cancel_waiting_parts(tx, now, [run.id])
            outcome = _as_stopped(outcome, stop, lost=lost)
        if outcome.unmet:
            conditions.wait_or_skip(tx, now, claim.run, outcome.unmet)
            continue
        end = RunEnd(claim.run, outcome, max(now - ago, run.started_at), run.started_at, claim)
        if expectations.has_any(claim) and not outcome.approval:
            end = expectations.check_attempt(tx, now, claim, end)
        if end.outcome.positions and is_live(claim.run):
            read.append((claim.run, end.outcome.positions))
        if outcome.approval:
            approvals.ask(tx, now, claim, end)
        elif end.outcome.state == "succeeded" or not retry_if_allowed(tx, now, claim, end, lost=lost):
            final.append(end)
    # In other cases the worker has ended the steps that never started.
    progress.cancel_waiting_parts(tx, now, [end.run.id for end in final if lost or end.run.options.undo_only])
    if read:
        task_status.lock(tx, {end.run.task for end in final} | {claimed.task for claimed, _ in read})
    end_runs(tx, now, final, expectations.check_failure_streak)
    for claimed, reached in read:
        positions.save(tx, now, claimed, reached)


def _stop_if_removed(tx: Tx, run: ClaimedRun, outcome: Outcome) -> StopRequest | None:
    """Stop a run that is about to wait, if its task was removed. The removal cancelled only the queued runs."""
    if (outcome.approval or outcome.unmet) and not revisions.is_of_existing_task(tx, run.task, run.revision):
        return StopRequest("cancelled", "removed", "The task was removed.")
    return None


def _as_stopped(outcome: Outcome, stop: StopRequest, *, lost: bool) -> Outcome:
    """Work that was done before the stop arrived has succeeded, and a failed undo must not be hidden."""
    if outcome.state == "succeeded" or outcome.reason == "undo_failed":
        return outcome
    # A lost worker may never have stopped the job.
    message = f"{sentence(stop.message)} {outcome.message}" if lost else stop.message
    return replace(outcome, state=stop.state, reason=stop.reason, message=message, unmet=None, approval=None)
