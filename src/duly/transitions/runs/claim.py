"""Giving queued runs to a worker. The claim is committed before the job starts."""

from collections.abc import Collection

from duly.model.runs.outcome import Outcome
from duly.model.tasks.resources import RequiredLock, project_lock
from duly.store import nodes
from duly.store.runs import progress, queue, runs, task_status
from duly.store.runs.queue import Blocked, Claimant, ClaimedRun
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs import conditions, events, windows
from duly.transitions.runs.claimed import Claim, RunEnd
from duly.transitions.runs.end import end_runs
from duly.transitions.runs.locks import Locks

_MAX_QUERIES = 200


def claim_runs(tx: Tx, now: Micros, claimant: Claimant, limit: int) -> list[Claim]:
    """Claim up to `limit` runs, with their locks and windows."""
    claims: list[Claim] = []
    blocked = Blocked()
    for _ in range(_MAX_QUERIES):
        candidates = queue.candidates(tx, now, claimant, blocked, limit - len(claims))
        if not candidates or not (claims or nodes.may_claim(tx, claimant.id)):
            break
        if admitted := _admit(tx, now, candidates, blocked):
            queue.mark_running(tx, now, claimant.id, [claim.run.id for claim in admitted])
        claims += admitted
        if len(admitted) == len(candidates):
            break
    events.emit_started(tx, now, (claim.run for claim in claims if not claim.checks_conditions))
    return claims


def reclaim(tx: Tx, ids: Collection[int]) -> list[Claim]:
    """Rebuild the claims of running runs, as they were handed out."""
    claims = [Claim(run, parsed.definition(run.definition), holds_locks=True) for run in queue.claimed(tx, ids)]
    return [_load_progress(tx, claim) for claim in claims]


def _admit(tx: Tx, now: Micros, candidates: list[ClaimedRun], blocked: Blocked) -> list[Claim]:
    """Return the candidates that may start. Each of the others is delayed, ended or added to `blocked`."""
    serial_projects = catalog.current(tx).serial_projects
    locks: Locks | None = None
    admitted = []
    for run in candidates:
        try:
            claim = Claim(run, parsed.definition(run.definition))
        except ValueError as error:
            _end(tx, now, run, Outcome("failed", "could_not_start", f"Its definition cannot be read: {error}"))
            continue
        if claim.checks_conditions and (unmet := conditions.first_unmet(tx, now, claim)):
            conditions.wait_or_skip(tx, now, run, unmet)
            continue
        required: tuple[RequiredLock, ...] = ()
        if (run.required_locks or run.project in serial_projects) and not run.force:
            if locks is None:
                tx.lock("locks")
                locks = Locks(tx, now)
            required = locks.required(run.required_locks, run.project)
            if not _can_lock(tx, now, run, locks, required, blocked):
                continue
        if (claim.task.window or run.origin == "backfill") and not _open_window(tx, now, claim):
            continue
        if locks and required:
            locks.acquire(run.id, run.task, required)
            claim.holds_locks = True
        admitted.append(_load_progress(tx, claim))
    return admitted


def _load_progress(tx: Tx, claim: Claim) -> Claim:
    if claim.task.window and claim.run.origin != "backfill":
        claim.positions = task_status.positions_of(tx, claim.run.task)
    if claim.run.fencing_token > 1:
        claim.notes = progress.notes_of(tx, claim.run.id)
    return claim


def _can_lock(
    tx: Tx, now: Micros, run: ClaimedRun, locks: Locks, required: tuple[RequiredLock, ...], blocked: Blocked
) -> bool:
    conflicts = locks.conflicts(run.id, required)
    if not conflicts:
        return True
    # Only a run that has not begun is skipped: a retry waits.
    if run.attempt == 1 and (skip := next((each for each in conflicts if each.wanted.if_busy == "skip"), None)):
        _end(tx, now, run, Outcome("skipped", "lock", f"{skip.describe()}."))
    elif conflicts[0].wanted.lock == project_lock(run.project):
        blocked.projects.add(run.project)
    elif key := run.required_locks:
        held = any(each.reserved_by is None for each in conflicts)
        first_blocked = 0 if held else min(each.reserved_by or 0 for each in conflicts) + 1
        blocked.locks_from[key] = min(first_blocked, blocked.locks_from.get(key, first_blocked))
    return False


def _open_window(tx: Tx, now: Micros, claim: Claim) -> bool:
    window = windows.choose(tx, now, claim.run, claim.task)
    if isinstance(window, str):
        _end(tx, now, claim.run, Outcome("skipped", "empty_window", window))
        return False
    options = claim.run.options._replace(window=window.basis)
    claim.run = claim.run._replace(window_start=window.start, window_end=window.end, options=options)
    runs.update(tx, claim.run.id, window_start=window.start, window_end=window.end, options=options)
    return True


def _end(tx: Tx, now: Micros, run: ClaimedRun, outcome: Outcome) -> None:
    end_runs(tx, now, [RunEnd(run, outcome, now)])
