"""Enforcing `expect` on pending runs, and on attempts as they end."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from duly.model.alerts.expect import Expect
from duly.model.alerts.notify import Notify
from duly.model.runs.options import StopRequest
from duly.model.runs.outcome import Measures, Outcome
from duly.model.runs.state import RunState
from duly.store.alerts import alert_state, monitoring
from duly.store.alerts.monitoring import PendingRun, TaskHealth
from duly.store.runs import progress, results, runs, task_status
from duly.store.transaction import Tx
from duly.timing.instants import DAY, Micros, span
from duly.transitions.alerts import alerts, limits, reactions
from duly.transitions.alerts.audience import seen_with
from duly.transitions.alerts.due_work import DueWork, Undone
from duly.transitions.alerts.limits import RunProgress
from duly.transitions.alerts.reactions import Breach, BreachTarget
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs.claimed import AnyRun, Claim, RunEnd
from duly.transitions.runs.stop import stop_run
from duly.transitions.runs.waits import WaitExplainer


def has_any(claim: Claim) -> bool:
    return claim.task.expect is not None or claim.run.expect is not None


def check_attempt(tx: Tx, now: Micros, claim: Claim, end: RunEnd) -> RunEnd:
    """Check an attempt before it is recorded, so that a success which is to `fail` moves no watermark."""
    expect, outcome = limits.effective(claim.task.expect, claim.run), end.outcome
    if expect is None:
        return end
    fatal = _react_at_end(tx, now, expect, claim, end)
    # An atomic run was checked before its commit. What it has committed stays, so it cannot be said to have failed.
    if fatal and outcome.state == "succeeded" and not claim.task.atomic:
        outcome = replace(outcome, state="failed", reason=fatal.expectation, message=fatal.message, positions=None)
        _fail_parts(tx, claim.run.id, fatal)
    rule = dict(expect.rules()).get(outcome.reason or "")
    return end._replace(outcome=outcome, alerted=rule is not None and "notify" in rule.then)


def check_before_commit(tx: Tx, now: Micros, claim: Claim, measures: Measures | None) -> Breach | None:
    """Return the breach that is to fail an atomic run, while the run can still be undone."""
    expect = limits.effective(claim.task.expect, claim.run)
    if expect is None:
        return None
    started_at = results.lock_running(tx, [claim.run.id])[claim.run.id].started_at
    return _react_at_end(tx, now, expect, claim, RunEnd(claim.run, Outcome(measures=measures), now, started_at))


def _react_at_end(tx: Tx, now: Micros, expect: Expect, claim: Claim, end: RunEnd) -> Breach | None:
    """React to an attempt's breaches, and return the one that calls for `fail`, if any does."""
    run, outcome = claim.run, end.outcome
    found: list[Breach] = []
    if outcome.state in ("succeeded", "failed") and outcome.reason != "worker_lost":
        found += _overruns_at_end(tx, expect, end)
    if outcome.state == "succeeded":
        total = (outcome.measures or Measures()).plus(run.options.earlier_measures)
        found += limits.shortfalls(expect, end.duration + _earlier_time(tx, expect, run), total)
    if found:
        reactions.react(tx, now, _target(run, claim.task.notify or Notify()), found)
    return next((breach for breach in found if breach.rule.ending == "failed"), None)


def _earlier_time(tx: Tx, expect: Expect, run: AnyRun) -> Micros:
    """Return how long the attempts took whose work this one has gone on from."""
    if not (expect.min_runtime and run.attempt > 1):
        return 0
    done = {part.attempt for part in progress.parts_of(tx, run.id) if part.state == "succeeded"}
    attempts = (each for each in runs.earlier_attempts(tx, run.id) if each.attempt in done)
    return sum((each.ended_at or 0) - (each.started_at or 0) for each in attempts)


def _target(run: AnyRun, notify: Notify) -> BreachTarget:
    return BreachTarget(run.task, run.project, notify, run.id, run.business_date)


def _overruns_at_end(tx: Tx, expect: Expect, end: RunEnd) -> list[Breach]:
    run, measures, started_at = end.run, end.outcome.measures, end.ended_at - end.duration
    due_at, timezone = run.due_at, "UTC"
    late = expect.start_within is not None and started_at - due_at > span(expect.start_within.limit)
    for pending in monitoring.lock_pending(tx, [run.id]) if late or expect.finish_by else ():
        due_at, timezone = _due(pending), _zone(tx, pending)
    memory = measures.peak_memory if measures else None
    reached = RunProgress(run.id, run.task, run.attempt, due_at, started_at, memory, timezone)
    found = list(limits.overruns(tx, end.ended_at, expect, reached))
    seen = alert_state.breaches_of(tx, [run.id]) if found else {}
    before_start = {name for (_, name), at in seen.items() if name in limits.ONCE_A_RUN and at <= started_at}
    return [breach for breach in found if breach.expectation not in before_start]


def _fail_parts(tx: Tx, run_id: int, breach: Breach) -> None:
    """Mark the steps and items as failed, or a retry would skip them all as done."""
    done = [part for part in progress.parts_of(tx, run_id) if part.state == "succeeded"]
    failed = [replace(part, state="failed", reason=breach.expectation, message=breach.message) for part in done]
    progress.save_parts(tx, run_id, failed)


def check_failure_streak(tx: Tx, now: Micros, end: RunEnd) -> bool:
    """Enforce `failures_in_a_row` on a run that has failed. Returns whether that raised an alert."""
    run = end.run
    expect = (
        _expect_of(run) if isinstance(run, PendingRun) else end.claim and limits.effective(end.claim.task.expect, run)
    )
    rule = expect.failures_in_a_row if expect else None
    task = monitoring.task_health(tx, [run.task]).get(run.task) if rule else None
    if not (rule and task and task.failures >= rule.limit):
        return False
    times = f"{task.failures} times in a row" if task.failures > 1 else "once"
    breach = Breach(
        "failures_in_a_row", rule, f"failed {times}", f"It failed {times}, last with: {end.outcome.message}"
    )
    target = BreachTarget(run.task, task.project, alerts.notify_of(task.definition), run.id, run.business_date)
    return bool(reactions.react(tx, now, target, [breach], failure_streak(task))) and "notify" in rule.then


def failure_streak(task: TaskHealth) -> str:
    """Name the task's current stretch without a success, as a dedup key. A success or a resume begins a new one."""
    return f"{task.last_success_at}/{task.resumed_at}"


def overdue_runs(tx: Tx, now: Micros) -> list[int]:
    """Return the pending runs that call for a reaction. This only reads, so that idle polling blocks no writer."""
    return [run.id for run, _ in _open_breaches(tx, now, monitoring.watched_runs(tx))]


def enforce(tx: Tx, now: Micros, run_ids: Collection[int]) -> None:
    """React to the breaches of pending runs, and stop those whose rule says so. A cancel outranks a failure."""
    breached = _open_breaches(tx, now, monitoring.lock_pending(tx, run_ids))
    task_status.lock(tx, {run.task for run, _ in breached})
    for run, found in breached:
        found = [_with_upstream_cause(tx, now, run, breach) for breach in found]
        reactions.react(tx, now, _target(run, alerts.notify_of(run.definition)), found)
        fatal = min(found, key=lambda breach: (not breach.rule.ending, breach.rule.ending != "cancelled"))
        if fatal.rule.ending:
            stop = StopRequest(fatal.rule.ending, fatal.expectation, fatal.message)
            stop_run(tx, now, run, stop, alerted="notify" in fatal.rule.then, check_failure=check_failure_streak)


def _with_upstream_cause(tx: Tx, now: Micros, pending: PendingRun, breach: Breach) -> Breach:
    """Add to the breach of a deadline what a run that has not started is waiting for."""
    if breach.expectation != "finish_by" or pending.state != RunState.QUEUED or not (run := runs.get(tx, pending.id)):
        return breach
    sees = seen_with(tx, run.project, run.task)
    cause = DueWork(tx, now - DAY, now).of_condition(run) if run.reason == "condition" else None
    if isinstance(cause, Undone):
        words = cause.describe(with_detail=sees(cause.task.project, cause.task.name))
        return breach._replace(message=f"{breach.message[:-1]}: {words}.")
    wait = WaitExplainer(tx, now, sees).of(run)
    return (
        breach if wait.cause == "starting" else breach._replace(message=f"{breach.message} It waits for {wait.text}.")
    )


def _open_breaches(tx: Tx, now: Micros, pending: Sequence[PendingRun]) -> list[tuple[PendingRun, list[Breach]]]:
    late = [(run, found) for run in pending if (found := _overruns_now(tx, now, run))]
    seen = alert_state.breaches_of(tx, [run.id for run, _ in late]) if late else {}

    def is_open(run: PendingRun, breach: Breach) -> bool:
        stops_each_attempt = breach.rule.ending is not None and breach.expectation not in limits.ONCE_A_RUN
        return stops_each_attempt or (run.id, breach.expectation) not in seen

    return [(run, still) for run, found in late if (still := [each for each in found if is_open(run, each)])]


def _expect_of(run: PendingRun) -> Expect | None:
    return None if run.options.undo_only else limits.effective(parsed.definition(run.definition).expect, run)


def _overruns_now(tx: Tx, now: Micros, run: PendingRun) -> list[Breach]:
    if run.stop or (run.state == RunState.QUEUED and run.is_held):
        return []
    try:
        expect = _expect_of(run)
    except ValueError:  # the run fails with this as it is claimed; the others must still be checked
        return []
    reached = RunProgress(run.id, run.task, run.attempt, _due(run), run.started_at, run.peak_memory, _zone(tx, run))
    return list(limits.overruns(tx, now, expect, reached)) if expect else []


def _due(run: PendingRun) -> Micros:
    """Return when a run's lateness counts from: its due time, or a later resume, retry or start by hand."""
    releases = filter(None, (run.resumed_at if run.pausable else None, run.hold_ended_at))
    asked_at = run.options.retried_at or (run.occurrence if run.origin == "hand" else 0)
    return max(run.due_at, asked_at, *(at for at in releases if run.started_at is None or run.started_at >= at))


def _zone(tx: Tx, run: PendingRun) -> str:
    """A timetable's entry uses the timetable's clock."""
    origin = run.options.timetable
    timetable = catalog.current(tx).timetables.get(origin.name) if origin else None
    return (timetable.timezone if timetable else None) or run.timezone
