"""Recording how attempts ended, with all that follows: locks, retries, watermarks, events and alerts."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from duly.model.runs.outcome import Outcome
from duly.store.runs import lock_holders, results, task_status
from duly.store.runs.events import Event
from duly.store.runs.results import Closing, RunningRun
from duly.store.runs.task_status import Latest
from duly.store.tables.base import to_json
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.alerts import alerts, expectations
from duly.transitions.definitions import catalog
from duly.transitions.runs import conditions, windows
from duly.transitions.runs.attempt import Claim, Ended
from duly.transitions.runs.retry import retry_if_allowed
from duly.transitions.schedules import events


class AttemptResult(NamedTuple):
    claim: Claim
    outcome: Outcome
    ago: Micros = 0
    """How long the result has waited to be written."""


def finish_attempts(
    tx: Tx,
    now: Micros,
    endings: Sequence[AttemptResult],
    in_force: Mapping[int, RunningRun] | None = None,
    *,
    lost: bool = False,
) -> None:
    """An ending whose claim is no longer in force changes nothing. `lost` means that nobody saw the jobs end."""
    if not endings:
        return
    if in_force is None:
        in_force = results.in_force(tx, [ending.claim.order.id for ending in endings])
    fenced = [
        (ending, run)
        for ending in endings
        if (run := in_force.get(ending.claim.order.id)) and run.claims == ending.claim.order.claims
    ]
    _release_locks(tx, [ending.claim for ending, _ in fenced])
    attempts = []
    for (claim, outcome, ago), run in fenced:
        if run.stop:
            outcome = _as_stopped(outcome, json.loads(run.stop))
        if outcome.unmet:
            conditions.wait_or_skip(tx, now, claim.order, claim.extras, outcome.unmet)
        else:
            ended = Ended(claim, outcome, run.started_at, max(now - ago, run.started_at))
            attempts.append(expectations.judge(tx, now, ended) if expectations.has_any(claim) else ended)
    _close(tx, attempts)
    final = [
        each
        for each in attempts
        if each.outcome.state == "succeeded" or not retry_if_allowed(tx, now, *each[:2], lost=lost)
    ]
    _conclude(tx, now, attempts, final)


def _release_locks(tx: Tx, claims: Sequence[Claim]) -> None:
    if (holding := [claim.order.id for claim in claims if claim.holds_locks]) and lock_holders.release(tx, holding):
        tx.signal("work")


def _as_stopped(outcome: Outcome, stop: Mapping[str, str]) -> Outcome:
    """Work that was done before the stop arrived has succeeded, and a failed undo must not be hidden."""
    if outcome.state == "succeeded" or outcome.reason == "undo_failed":
        return outcome
    state: Literal["failed", "cancelled"] = "failed" if stop["state"] == "failed" else "cancelled"
    return replace(outcome, state=state, reason=stop["reason"], message=stop["message"], unmet=None)


def _close(tx: Tx, attempts: Sequence[Ended]) -> None:
    closings = [
        Closing(claim.order.id, it.state, ended_at, it.reason, it.message, it.exit_code, to_json(it.result))
        for claim, it, _, ended_at in attempts
    ]
    results.close(tx, closings)
    results.measure(tx, [(claim.order.id, it.measures) for claim, it, _, _ in attempts if it.measures])
    samples = [
        (claim.order.task, ended_at, ended_at - started_at, it.state == "failed", it.measures)
        for claim, it, started_at, ended_at in attempts
        if "draft" not in claim.extras
    ]
    results.sample(tx, samples)


def _conclude(tx: Tx, now: Micros, attempts: Sequence[Ended], final: Sequence[Ended]) -> None:
    live = [each for each in final if each.claim.is_live]
    task_status.note(tx, _standings(live))
    for claim, outcome, _, _ in attempts:
        if outcome.positions and claim.is_live:
            windows.keep_positions(tx, claim.order, claim.extras, outcome.positions)
        if "window" in claim.extras and outcome.state == "succeeded" and "draft" not in claim.extras:
            windows.close(tx, now, claim.order, claim.extras)
    if catalog.current(tx).subscribers:
        raised = (Event(it.state, claim.order.task, claim.order.id, to_json(it.result)) for claim, it, _, _ in live)
        events.emit(tx, now, raised)
        events.emit_scheduled(tx, now, (each.claim.order.task for each in live))
    expectations.count_failures(tx, now, live)
    alerts.on_ended(tx, now, [each for each in final if "draft" not in each.claim.extras])


def _standings(ended: Sequence[Ended]) -> list[Latest]:
    latest: dict[str, Latest] = {}
    for claim, outcome, started_at, ended_at in ended:
        order = claim.order
        streak: tuple[Micros | None, str | None, int]
        if outcome.state == "succeeded":
            streak = (ended_at, to_json(outcome.result), 0)
        else:
            before = latest.get(order.task)
            success_at, result, failures = before[4:] if before else (None, None, 0)
            streak = (success_at, result, failures + (outcome.state == "failed"))
        latest[order.task] = Latest(order.task, order.id, outcome.state, started_at, *streak)
    return list(latest.values())
