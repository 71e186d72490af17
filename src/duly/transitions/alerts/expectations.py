"""Holding runs and tasks to what is expected of them."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace

from duly.model.alerts.expect import Expect
from duly.model.alerts.notify import Notify
from duly.model.runs.outcome import Measures, Outcome
from duly.store.alerts import alert_state, monitoring
from duly.store.alerts.monitoring import PendingRun, TaskHealth
from duly.store.runs import results, runs
from duly.store.runs.progress import parts_of, save_parts
from duly.store.transaction import Tx
from duly.timing.instants import Micros, span
from duly.transitions.alerts import alerts, limits, reactions
from duly.transitions.alerts.limits import Progress
from duly.transitions.alerts.reactions import Breach, BreachTarget
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs import end
from duly.transitions.runs.attempt import Claim, Ended
from duly.transitions.runs.stop import stop_run


def has_any(claim: Claim) -> bool:
    return claim.task.expect is not None or "expect" in claim.extras


def judge(tx: Tx, now: Micros, ended: Ended) -> Ended:
    """Before the attempt is recorded, so that a success which is to `fail` moves no watermark, and is retried."""
    claim, outcome, order = ended.claim, ended.outcome, ended.claim.order
    expect = limits.in_force(claim.task.expect, order.origin, claim.extras)
    if expect is None:
        return ended
    fatal = _react_at_end(tx, now, expect, ended)
    # An atomic run was asked before its commit. What it has committed stands, and so it cannot be said to have failed.
    if fatal and outcome.state == "succeeded" and not claim.task.atomic:
        outcome = replace(outcome, state="failed", reason=fatal.expectation, message=fatal.message, positions=None)
        _fail_parts(tx, order.id, fatal)
    if (rule := dict(expect.rules()).get(outcome.reason or "")) and "notify" in rule.then:
        alerts.told_of(tx, order.id)
    return ended._replace(outcome=outcome)


def veto(tx: Tx, now: Micros, claim: Claim, measures: Measures | None) -> Breach | None:
    """The breach that is to fail an atomic run which is about to commit, while it can still be undone."""
    expect = limits.in_force(claim.task.expect, claim.order.origin, claim.extras)
    if expect is None:
        return None
    started_at = results.in_force(tx, [claim.order.id])[claim.order.id].started_at
    return _react_at_end(tx, now, expect, Ended(claim, Outcome(measures=measures), started_at, now))


def _react_at_end(tx: Tx, now: Micros, expect: Expect, ended: Ended) -> Breach | None:
    """Tells the breach that calls for `fail`, if there is one."""
    claim, outcome, started_at, ended_at = ended
    order = claim.order
    found: list[Breach] = []
    if outcome.state in ("succeeded", "failed") and outcome.reason != "worker_lost":
        found += _overruns_at_end(tx, expect, ended)
    if outcome.state == "succeeded":
        found += limits.shortfalls(expect, ended_at - started_at, outcome.measures)
    if found:
        reactions.react(
            tx, now, BreachTarget(order.task, order.project, claim.task.notify or Notify(), order.id), found
        )
    return next((breach for breach in found if breach.rule.ending == "failed"), None)


def _overruns_at_end(tx: Tx, expect: Expect, ended: Ended) -> list[Breach]:
    order, measures = ended.claim.order, ended.outcome.measures
    due_at, timezone = order.due_at, "UTC"
    late = expect.start_within is not None and ended.started_at - due_at > span(expect.start_within.limit)
    for run in monitoring.underway(tx, [order.id]) if late or expect.finish_by else ():
        due_at, timezone = _due(run), _zone(tx, run)
    memory = measures.peak_memory if measures else None
    progress = Progress(order.id, order.task, order.attempt, due_at, ended.started_at, memory, timezone)
    found = list(limits.overruns(tx, ended.ended_at, expect, progress))
    seen = alert_state.breaches_of(tx, [order.id]) if found else {}
    return [each for each in found if not _is_settled(each, seen.get((order.id, each.expectation)), ended.started_at)]


def _is_settled(breach: Breach, seen_at: Micros | None, started_at: Micros) -> bool:
    return breach.expectation in limits.ONCE_A_RUN and seen_at is not None and seen_at <= started_at


def _fail_parts(tx: Tx, run_id: int, breach: Breach) -> None:
    """Or a retry would pass over every step and item as done."""
    done = [part for part in parts_of(tx, run_id) if part.state == "succeeded"]
    failed = [replace(part, state="failed", reason=breach.expectation, message=breach.message) for part in done]
    save_parts(tx, run_id, failed)


def count_failures(tx: Tx, now: Micros, final: Sequence[Ended]) -> None:
    """After the standings were updated."""
    for claim, outcome, _, _ in final:
        if outcome.state == "failed" and has_any(claim):
            expect = limits.in_force(claim.task.expect, claim.order.origin, claim.extras)
            _check_streak(tx, now, expect, claim.order.task, claim.order.id)


def _check_streak(tx: Tx, now: Micros, expect: Expect | None, task: str, run_id: int) -> None:
    rule = expect.failures_in_a_row if expect else None
    record = monitoring.records(tx, [task]).get(task) if rule else None
    if rule and record and record.failures >= rule.limit:
        run = monitoring.endings(tx, [run_id])[run_id]
        times = f"{record.failures} times in a row" if record.failures > 1 else "once"
        breach = Breach("failures_in_a_row", rule, f"failed {times}", f"It failed {times}, last with: {run.message}")
        culprit = BreachTarget(task, record.project, alerts.notify_of(record.work), run_id)
        if reactions.react(tx, now, culprit, [breach], failure_streak(record)) and "notify" in rule.then:
            alerts.told_of(tx, run_id)


def failure_streak(record: TaskHealth) -> str:
    """A success begins a new one, and so does resuming."""
    return f"{record.last_success_at}/{record.resumed_at}"


def overdue_runs(tx: Tx, now: Micros) -> list[int]:
    """The pending runs that call for a reaction. This only reads, so that an idle watch keeps no writer waiting."""
    return [run.id for run, _ in _open_breaches(tx, now, monitoring.watched_runs(tx))]


def enforce(tx: Tx, now: Micros, run_ids: Collection[int]) -> None:
    for run, found in _open_breaches(tx, now, monitoring.underway(tx, run_ids)):
        reactions.react(tx, now, BreachTarget(run.task, run.project, alerts.notify_of(run.work), run.id), found)
        if fatal := min((each for each in found if each.rule.ending), key=_by_ending, default=None):
            _end(tx, now, run, fatal)


def _by_ending(breach: Breach) -> bool:
    return breach.rule.ending != "cancelled"


def _open_breaches(tx: Tx, now: Micros, pending: Sequence[PendingRun]) -> list[tuple[PendingRun, list[Breach]]]:
    late = [(run, found) for run in pending if (found := _overruns_now(tx, now, run))]
    seen = alert_state.breaches_of(tx, [run.id for run, _ in late]) if late else {}

    def is_open(run: PendingRun, breach: Breach) -> bool:
        stops_each_attempt = breach.rule.ending is not None and breach.expectation not in limits.ONCE_A_RUN
        return stops_each_attempt or (run.id, breach.expectation) not in seen

    return [(run, still) for run, found in late if (still := [each for each in found if is_open(run, each)])]


def _expect_of(run: PendingRun) -> Expect | None:
    extras = json.loads(run.extras or "{}")
    return None if "undo_only" in extras else limits.in_force(parsed.definition(run.work).expect, run.origin, extras)


def _overruns_now(tx: Tx, now: Micros, run: PendingRun) -> list[Breach]:
    if run.stop or (run.state == "queued" and run.pausable and run.paused_at):
        return []
    try:
        expect = _expect_of(run)
    except ValueError:  # the run fails with this as it is claimed; the others must still be watched
        return []
    progress = Progress(run.id, run.task, run.attempt, _due(run), run.started_at, run.peak_memory, _zone(tx, run))
    return list(limits.overruns(tx, now, expect, progress)) if expect else []


def _due(run: PendingRun) -> Micros:
    was_held = run.pausable and run.resumed_at and (run.started_at is None or run.started_at >= run.resumed_at)
    asked_at = json.loads(run.extras or "{}").get("retried_at") or (run.occurrence if run.origin == "hand" else 0)
    return max(run.due_at, asked_at, (was_held and run.resumed_at) or 0)


def _zone(tx: Tx, run: PendingRun) -> str:
    """A timetable's entry goes by the timetable's clock."""
    entry = json.loads(run.extras).get("timetable") if run.extras else None
    timetable = catalog.current(tx).timetables.get(entry["name"]) if entry else None
    return (timetable.timezone if timetable else None) or run.timezone


def _end(tx: Tx, now: Micros, run: PendingRun, breach: Breach) -> None:
    state, row = breach.rule.ending, runs.get(tx, run.id)
    assert state is not None and row is not None
    if row.state == "running" or state == "cancelled":
        stop_run(tx, now, row, state, breach.expectation, breach.message)
        return
    runs.update(
        tx, run.id, state="failed", reason=breach.expectation, message=breach.message, ended_at=now, not_before=None
    )
    end.count_failure(tx, now, run.task, run.id)
    tx.signal("work")
    if "notify" in breach.rule.then:
        alerts.told_of(tx, run.id)
    _check_streak(tx, now, _expect_of(run), run.task, run.id)
    alerts.on_unrun(tx, now, run.id)
