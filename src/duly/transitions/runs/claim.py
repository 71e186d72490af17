"""Giving queued runs to a worker. The claim is committed before the job starts.

A claim works in rounds: it unblocks what has been woken, takes a page of ready runs, and starts, ends or blocks each.
"""

from collections.abc import Collection
from typing import NamedTuple

from duly.model.runs.business_date import local_date
from duly.model.runs.outcome import Measures, Outcome
from duly.model.tasks.resources import RequiredLock, reserved_locks
from duly.store.runs import progress, queue, reservations, results, runs, task_status, wakeups
from duly.store.runs.queue import Claimant, ClaimedRun, QueueState
from duly.store.transaction import Tx
from duly.store.triggers import external_runs
from duly.timing.instants import SECOND, Micros, span
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs import conditions, events, routing, windows
from duly.transitions.runs.blocking import Blocking
from duly.transitions.runs.claimed import Claim, RunEnd
from duly.transitions.runs.end import end_runs
from duly.transitions.runs.locks import Locks, required_by
from duly.transitions.runs.unblock import Unblocker

LEAD = SECOND // 100
"""How long before its due time a scheduled run may be claimed. See `early_claim.py`."""
_MAX_ROUNDS = 20
_MAX_PAGE = 500
_MAX_SET_ASIDE = 1000
_RECHECK_AFTER = SECOND // 20


class Claimed(NamedTuple):
    claims: list[Claim]
    again_at: Micros | None
    """When another claim could find more, even with no signal. `now` if this one was cut short."""
    next_due: Micros | None = None
    """The next due time of a schedule that is more than LEAD ahead, if the worker has a slot for its run."""
    reloads: int = 0
    """The worker's count, which its heartbeat may not have read yet. These runs must get the new code."""


def claim_runs(tx: Tx, now: Micros, claimant: Claimant, limit: int) -> Claimed:
    """Claim up to `limit` runs, with their locks and windows."""
    claims: list[Claim] = []
    unfinished: set[str] = set()
    seen_by_others: set[int] = set()
    again_at: Micros | None = now
    spare = set_aside = 0
    for _ in range(_MAX_ROUNDS):
        if (state := queue.peek(tx, claimant, now + LEAD)) is None:
            again_at = None
            break
        unblocker = Unblocker(tx, now, spare)
        if state.next_delayed is not None and state.next_delayed <= now:
            unblocker.take_due()
        if state.has_wakeups or unfinished:
            unblocker.take_wakeups(unfinished)
        unfinished = unblocker.unfinished
        if unblocker.ids:
            state = queue.peek(tx, claimant, now + LEAD) or state
        wanted = limit - len(claims)
        page = _first_of(tx, claimant, state.routes, wanted + spare)
        concurrent = catalog.current(tx).concurrent_tasks if page else {}
        blocking = Blocking(tx, now, page, concurrent)
        admitted, examined = _admit(tx, now, claimant, page, wanted, blocking)
        for is_concurrent in False, True:
            ids = [claim.run.id for claim in admitted if (claim.run.task in concurrent) == is_concurrent]
            queue.mark_running(tx, now, claimant.id, ids, concurrent=is_concurrent)
        unfinished |= blocking.save()
        claims += admitted
        # Other workers could not see what was unblocked here, and have skipped what is locked here.
        seen_by_others |= unblocker.ids | {run.id for run in page[examined:]} | {run.id for run in page if blocking}
        set_aside += examined - len(admitted)
        if len(claims) == limit or set_aside >= _MAX_SET_ASIDE:
            break
        if examined == len(admitted):
            again_at = now if unblocker.was_cut else _next_check(now, state, unfinished)
            break
        spare = min(4 * (examined - len(admitted)), _MAX_PAGE)
    wakeups.add(tx, unfinished)
    if seen_by_others - {claim.run.id for claim in claims} or (unfinished and len(claims) == limit):
        tx.signal("work")
    events.emit_started(tx, now, (claim.run for claim in claims if not claim.checks_conditions))
    if state is None:
        return Claimed(claims, again_at)
    return Claimed(claims, again_at, state.next_due if len(claims) < limit else None, state.reloads)


def claim_all(tx: Tx, now: Micros, claimant: Claimant, limit: int) -> list[Claim]:
    """Claim until nothing more can start, however long that takes. This is for a store that no one else uses."""
    claims: list[Claim] = []
    while len(claims) < limit:
        more, again_at, *_ = claim_runs(tx, now, claimant, limit - len(claims))
        claims += more
        if again_at != now:
            break
    return claims


def reclaim(tx: Tx, ids: Collection[int]) -> list[Claim]:
    """Rebuild the claims of running runs, as they were handed out."""
    claims = [Claim(run, parsed.definition(run.definition), holds_locks=True) for run in queue.claimed(tx, ids)]
    return [complete(tx, claim) for claim in claims]


def _next_check(now: Micros, state: QueueState, unfinished: set[str]) -> Micros | None:
    """What is left over now is in the hands of another transaction, which may send no signal."""
    if unfinished or (state.next_delayed is not None and state.next_delayed <= now):
        return now + _RECHECK_AFTER
    return state.next_delayed


def _first_of(tx: Tx, claimant: Claimant, routes: list[str], count: int) -> list[ClaimedRun]:
    """Lock the first ready runs of each route, and return them in the order in which they are to start."""
    barred = routing.barred_projects(tx, claimant.host) if routes else ()
    page = [run for route in routes for run in queue.candidates(tx, claimant, route, count, barred)]
    if len(routes) > 1:
        page.sort(key=lambda run: (-run.priority, run.due_at, run.task, run.id))
    return page


def _admit(
    tx: Tx, now: Micros, claimant: Claimant, page: list[ClaimedRun], wanted: int, blocking: Blocking
) -> tuple[list[Claim], int]:
    """Return the first `wanted` runs that may start, and how many were examined. The others are blocked or ended."""
    locks: Locks | None = None
    admitted: list[Claim] = []
    examined = 0
    for run in page:
        if len(admitted) == wanted:
            break
        examined += 1
        if blocking.add_if_held(run):
            continue
        if run.host is None and not routing.fits_host(tx, claimant.host, None, run.project):
            continue  # its project has only just been given `hosts`. The next round leaves it out
        try:
            claim = Claim(run, parsed.definition(run.definition))
        except ValueError as error:
            _end(tx, now, run, Outcome("failed", "could_not_start", f"Its definition cannot be read: {error}"))
            continue
        if claim.task.external:  # it was queued just as its task became external
            external_runs.mark_waiting(tx, run.id, run.due_at + span(claim.task.external.within))
            continue
        if claim.checks_conditions and (unmet := conditions.first_unmet(tx, now, claim)):
            conditions.wait_or_skip(tx, now, run, unmet)
            continue
        if required := required_by(tx, run):
            locks = locks or Locks(tx, now, acquiring=True)
            if not _can_lock(tx, now, run, locks, required, blocking):
                continue
        if (claim.task.window or run.origin == "backfill") and not _open_window(tx, now, claim):
            continue
        if locks and required:
            locks.acquire(run.id, run.task, required)
            claim.holds_locks = True
        if run.required_locks and reserved_locks(run.required_locks):
            reservations.remove(tx, [run.id], wake=not claim.holds_locks)
        admitted.append(complete(tx, claim))
    if locks:
        locks.drop_lapsed_reservations()
    return admitted, examined


def needs_admission(tx: Tx, claim: Claim) -> bool:
    """Return whether `_admit` has anything to check or write for the only pending run of an unpaused task."""
    return bool(claim.task.external or claim.checks_conditions or claim.task.window or required_by(tx, claim.run))


def _can_lock(
    tx: Tx, now: Micros, run: ClaimedRun, locks: Locks, required: tuple[RequiredLock, ...], blocking: Blocking
) -> bool:
    # Only a run that has not begun is skipped: a retry waits.
    if (conflict := locks.conflict(run.id, required, may_skip=run.attempt == 1)) is None:
        return True
    if conflict.skips:
        _end(tx, now, run, Outcome("skipped", "lock", f"{conflict.describe()}."))
    else:
        blocking.add(run, conflict.blocker)
    return False


def complete(tx: Tx, claim: Claim) -> Claim:
    """Add what the job needs from the store."""
    claim.limits = catalog.current(tx).limits.get(claim.task.project)
    if claim.task.window and claim.run.origin != "backfill":
        claim.positions = task_status.positions_of(tx, claim.run.task)
    if claim.run.fencing_token > 1:
        claim.notes = progress.notes_of(tx, claim.run.id)
    return claim


def _open_window(tx: Tx, now: Micros, claim: Claim) -> bool:
    window = windows.choose(tx, now, claim.run, claim.task)
    if isinstance(window, str):
        _end(tx, now, claim.run, Outcome("skipped", "empty_window", window))
        return False
    options = claim.run.options._replace(window=window.basis)
    if options.earlier_measures and (window.start, window.end) != (claim.run.window_start, claim.run.window_end):
        options = options._replace(earlier_measures=None)  # with another window it begins again
        results.save_measures(tx, [(claim.run.id, Measures())])
    day = claim.run.business_date if options.fixed_date else local_date(window.start, claim.task.timezone or "UTC")
    claim.run = claim.run._replace(window_start=window.start, window_end=window.end, business_date=day, options=options)
    runs.update(tx, claim.run.id, window_start=window.start, window_end=window.end, business_date=day, options=options)
    return True


def _end(tx: Tx, now: Micros, run: ClaimedRun, outcome: Outcome) -> None:
    end_runs(tx, now, [RunEnd(run, outcome, now)])
