"""Firing a schedule and claiming its run in one commit, just before it is due, so that the job starts on time.

This is only a short cut. It takes the runs that `fire_due` would queue and `claim_runs` would start at once, and
leaves everything else to them.
"""

from typing import NamedTuple

from duly.store.definitions import tasks
from duly.store.runs import early_claims
from duly.store.runs.early_claims import StoreState, Upcoming
from duly.store.runs.queue import Claimant
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs import routing
from duly.transitions.runs.claim import LEAD, Claimed, complete, needs_admission
from duly.transitions.runs.claimed import Claim
from duly.transitions.schedules.misfire import MisfireDecision, decide


class _Planned(NamedTuple):
    upcoming: Upcoming
    decision: MisfireDecision
    claim: Claim


def claim_early(tx: Tx, now: Micros, claimant: Claimant, limit: int) -> Claimed | None:
    """Claim up to `limit` runs that are due within LEAD. The worker must hold each job until its due time.

    Returns None, having claimed nothing, if an ordinary claim is needed. It wakes the scheduler for what it leaves.
    """
    if (found := early_claims.lock_upcoming(tx, claimant.id, now + LEAD, limit + 1)) is None:
        return None
    upcoming, state = found
    catalog.at_generation(tx, state.generation)
    must_compete = len(upcoming) > limit or not _is_calm(state, now)  # then priorities decide who gets the slots
    if must_compete or catalog.current(tx).generation != state.generation:
        tx.signal("schedule")
        return None
    planned = [plan for each in upcoming if (plan := _plan(tx, now, claimant, each))]
    rows = [(each.upcoming.schedule, each.decision.to_run[0]) for each in planned]
    ids = early_claims.add_running(tx, now, claimant.id, rows)
    planned = [each for each in planned if each.claim.run.task in ids]
    tasks.advance(tx, [(each.claim.run.task, *each.decision.position) for each in planned])
    if len(planned) < len(upcoming):
        tx.signal("schedule")
    claims = [complete(tx, each.claim) for each in planned]
    for claim in claims:
        claim.run = claim.run._replace(id=ids[claim.run.task])
    following = [state.next_due, *(each.decision.position[1] for each in planned)]
    return Claimed(claims, state.next_delayed, min(filter(None, following), default=None), state.reloads or 0)


def _is_calm(state: StoreState, now: Micros) -> bool:
    is_delay_over = state.next_delayed is not None and state.next_delayed <= now + LEAD
    return state.reloads is not None and not (state.has_other_work or is_delay_over)


def _plan(tx: Tx, now: Micros, claimant: Claimant, upcoming: Upcoming) -> _Planned | None:
    """Return the occurrence's run, or None if there is anything more to decide about it."""
    due = upcoming.schedule
    if not _may_take(tx, claimant, upcoming):
        return None
    try:
        decision = decide(due, max(now, due.next_due), catalog.current(tx).calendars)
        task = parsed.definition(upcoming.definition)
    except Exception:  # the scheduler and the claim record what is wrong
        return None
    if len(decision.to_run) != 1 or decision.catching_up or decision.missed or decision.closed:
        return None
    claim = Claim(upcoming.as_claimed(decision.to_run[0]), task)
    return None if needs_admission(tx, claim) else _Planned(upcoming, decision, claim)


def _may_take(tx: Tx, claimant: Claimant, upcoming: Upcoming) -> bool:
    due, known = upcoming.schedule, catalog.current(tx)
    it = due.template
    if not upcoming.is_idle or due.paused_at is not None or it.task in known.timed_pauses:
        return False
    if ("started_on_schedule", it.task) in known.subscribers:  # their jobs would not be held
        return False
    if it.task in known.subtask_pins or (it.registered and not upcoming.is_registered_here):
        return False
    return claimant.takes(it.category) and routing.fits_host(tx, claimant.host, it.host, it.project)
