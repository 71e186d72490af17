"""Handing queued runs to a worker. The claim is committed before the job starts."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from duly.model.tasks.conditions import Condition
from duly.model.tasks.resources import RequiredLock, project_lock
from duly.store import nodes
from duly.store.runs import progress, queue, runs, task_status
from duly.store.runs.queue import Blocked, Claimant, ClaimedRun
from duly.store.transaction import Tx
from duly.timing.instants import Micros, span
from duly.transitions.alerts import alerts
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs import conditions, end, windows
from duly.transitions.runs.attempt import Claim
from duly.transitions.runs.locks import Locks
from duly.transitions.schedules import events

_NO_EXTRAS: Mapping[str, Any] = {}
_MOST_LOOKS = 200


def claim_runs(tx: Tx, now: Micros, claimant: Claimant, limit: int) -> list[Claim]:
    claims: list[Claim] = []
    blocked = Blocked()
    for _ in range(_MOST_LOOKS):
        wanted = limit - len(claims)
        candidates = queue.candidates(tx, now, claimant, blocked, wanted)
        if not candidates or not (claims or nodes.may_claim(tx, claimant.id)):
            break
        admitted = _admit(tx, now, candidates, blocked)
        if admitted:
            queue.hand_over(tx, now, claimant.id, [each.order.id for each in admitted])
        claims += admitted
        if len(admitted) == len(candidates):
            break
    events.emit_started(tx, now, (each.order for each in claims if not each.checks_conditions and each.is_live))
    return claims


def reclaim(tx: Tx, ids: Collection[int]) -> list[Claim]:
    """The claims of running runs, as they were handed out."""
    return [replace(_with_state(tx, _read(order)), holds_locks=True) for order in queue.held_orders(tx, ids)]


def _admit(tx: Tx, now: Micros, candidates: list[ClaimedRun], blocked: Blocked) -> list[Claim]:
    serial = catalog.current(tx).serial_projects
    locks: Locks | None = None
    admitted = []
    for order in candidates:
        try:
            each = _read(order)
        except ValueError as error:
            _end_unstarted(tx, now, order, "failed", "could_not_start", f"Its definition cannot be read: {error}")
            continue
        if each.checks_conditions and (unmet := _unmet_in_store(tx, now, each)):
            conditions.wait_or_skip(tx, now, order, each.extras, unmet)
            continue
        needs: tuple[RequiredLock, ...] = ()
        if (order.needs or order.project in serial) and not each.extras.get("force"):
            if locks is None:
                tx.lock("locks")
                locks = Locks(tx, now)
            needs = locks.needs(order.needs, order.project)
            if not _can_lock(tx, now, order, locks, needs, blocked):
                continue
        if (each.task.window or order.origin == "backfill") and not _open_window(tx, now, each):
            continue
        if locks and needs:
            locks.take(order.id, order.task, needs)
            each.holds_locks = True
        admitted.append(_with_state(tx, each) if each.task.window or order.claims > 1 else each)
    return admitted


def _read(order: ClaimedRun) -> Claim:
    return Claim(order, parsed.definition(order.work), json.loads(order.extras) if order.extras else _NO_EXTRAS)


def _with_state(tx: Tx, each: Claim) -> Claim:
    if each.task.window and each.order.origin != "backfill":
        each.positions = task_status.positions_of(tx, each.order.task)
    if each.order.claims > 1:
        each.notes = progress.notes_of(tx, each.order.id)
    return each


def _unmet_in_store(tx: Tx, now: Micros, each: Claim) -> Condition | None:
    for condition in each.task.when:
        if condition.succeeded:
            standing = task_status.get(tx, condition.succeeded)
            succeeded_at = standing.last_success_at if standing else None
            if succeeded_at is None or (condition.within and succeeded_at < now - span(condition.within)):
                return condition
    return None


def _can_lock(
    tx: Tx, now: Micros, order: ClaimedRun, locks: Locks, needs: tuple[RequiredLock, ...], blocked: Blocked
) -> bool:
    obstacles = locks.obstacles(order.id, needs)
    if not obstacles:
        return True
    # Only a run that has not begun is skipped: a retry waits.
    if order.attempt == 1 and (skip := next((each for each in obstacles if each.need.if_busy == "skip"), None)):
        _end_unstarted(tx, now, order, "skipped", "lock", f"{skip.describe()}.")
    elif obstacles[0].need.lock == project_lock(order.project):
        blocked.projects.add(order.project)
    elif order.needs:
        held = any(each.reserved_by is None for each in obstacles)
        first_blocked = 0 if held else min(each.reserved_by or 0 for each in obstacles) + 1
        blocked.needs_from[order.needs] = min(first_blocked, blocked.needs_from.get(order.needs, first_blocked))
    return False


def _open_window(tx: Tx, now: Micros, each: Claim) -> bool:
    window = windows.choose(tx, now, each.order, each.task, each.extras)
    if isinstance(window, str):
        _end_unstarted(tx, now, each.order, "skipped", "empty_window", window)
        return False
    each.extras = {**each.extras, "window": window.basis}
    each.order = each.order._replace(window_start=window.start, window_end=window.end)
    runs.update(tx, each.order.id, window_start=window.start, window_end=window.end, extras=each.extras)
    return True


def _end_unstarted(tx: Tx, now: Micros, order: ClaimedRun, state: str, reason: str, message: str) -> None:
    runs.update(tx, order.id, state=state, reason=reason, message=message, ended_at=now, not_before=None)
    if state == "failed":
        is_live = order.origin != "backfill" and "draft" not in json.loads(order.extras or "{}")
        end.count_failure(tx, now, order.task, order.id, is_live=is_live)
        alerts.on_unrun(tx, now, order.id)
