"""Buffers the log lines, measures and outcomes of jobs until a commit has stored them, through any outage."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from duly.errors import StoreUnavailable
from duly.model.runs.outcome import LogLine, Measures, Outcome
from duly.store.admin import open_transactions
from duly.store.database import Store
from duly.store.dialects.base import Contention
from duly.store.runs import progress, results
from duly.store.runs.progress import LogRow
from duly.store.transaction import Tx
from duly.timing.instants import SECOND, Micros
from duly.transitions.runs.claimed import Claim
from duly.transitions.runs.finish import AttemptResult, finish_attempts

log = logging.getLogger(__name__)

_SHORTEST_WAIT = 0.005
_RETRY_EVERY = 1.0
_WARN_AFTER = 3.0


class JobUpdate(NamedTuple):
    """One log line, set of measures or outcome from a running job."""

    claim: Claim
    at: float
    """Monotonic, since this machine's clock may differ from the store's."""
    payload: Outcome | Measures | LogLine
    line_number: int = 0


@dataclass
class _Postponed:
    updates: list[JobUpdate] = field(default_factory=list)
    since: float = field(default_factory=time.monotonic)
    retry_at: float = 0
    has_warned: bool = False


class ResultBuffer:
    """The updates that are not yet committed. Any thread may add; only one at a time writes.

    Those of a run whose rows another transaction has locked are postponed, so that the other runs go on.
    """

    _MAX_PER_COMMIT = 5000

    def __init__(self) -> None:
        self._incoming: deque[JobUpdate] = deque()
        self._uncommitted: list[JobUpdate] = []
        self._postponed: dict[int, _Postponed] = {}
        self._has_met_lock = False
        self.add = self._incoming.append
        self.postponed_results = 0
        """How many jobs have ended, and so need no slot, though that is not stored yet."""

    def __bool__(self) -> bool:
        return bool(self._incoming or self._uncommitted)

    @property
    def new_updates(self) -> int:
        """How many updates wait, or 0 while earlier ones have to be written again."""
        return 0 if self._uncommitted or self._has_met_lock else len(self._incoming)

    def write(self, tx: Tx, now: Micros) -> list[Claim]:
        """Write the updates and return the claims that have ended. Call `written` after the commit."""
        count = min(len(self._incoming), self._MAX_PER_COMMIT - len(self._uncommitted))
        if self._has_met_lock:  # new ones may be locked too, and then no transaction would get as far as its claim
            self._has_met_lock, count = False, 0
        new = [self._incoming.popleft() for _ in range(count)]
        if self._postponed:
            self._postpone([update for update in new if update.claim.run.id in self._postponed])
            new = [update for update in new if update.claim.run.id not in self._postponed]
        self._uncommitted += new
        return _write(tx, now, self._uncommitted)

    def written(self) -> None:
        self._uncommitted = []

    def write_separately(self, store: Store) -> None:
        """Write the updates without a claim, so that no bad value or locked row blocks the others.

        A group of runs that fails is split in two, so one such run costs a few transactions and not one for each run.
        """
        by_run: dict[int, list[JobUpdate]] = defaultdict(list)
        for update in self._uncommitted:
            by_run[update.claim.run.id].append(update)
        if locked := _locked(store, by_run):
            self._settle([update for run_id in locked for update in by_run.pop(run_id)], None)
        groups = [list(by_run)] if by_run else []
        while groups:
            ids = groups.pop()
            updates = [update for run_id in ids for update in by_run[run_id]]
            kept = _try_write(store, updates)
            if kept is None and (half := len(ids) // 2):
                groups += ids[half:], ids[:half]
            else:
                self._settle(updates, kept)

    def retry_postponed(self, store: Store) -> None:
        """Try the postponed updates whose time has come, and warn once of those that stay locked."""
        now = time.monotonic()
        due = {run_id: waiting for run_id, waiting in self._postponed.items() if waiting.retry_at <= now}
        locked, overdue = _locked(store, due), []
        for run_id, waiting in due.items():
            if run_id not in locked and (kept := _try_write(store, waiting.updates)) is not None:
                self._uncommitted += kept
                self.postponed_results -= len(_results_of(self._postponed.pop(run_id).updates))
                continue
            waiting.retry_at = now + min(now - waiting.since, _RETRY_EVERY)
            if now - waiting.since > _WARN_AFTER and not waiting.has_warned:
                waiting.has_warned = True
                overdue.append(run_id)
        if overdue:
            with store.read() as tx:
                holders = "; ".join(open_transactions.describe(tx, _WARN_AFTER / 2)) or "another transaction"
            for run_id in overdue:
                log.warning("An update of run %d is delayed, since %s holds a lock that it needs.", run_id, holders)

    def _settle(self, updates: list[JobUpdate], kept: list[JobUpdate] | None) -> None:
        """Replace all uncommitted updates of some runs with `kept`, or postpone them if that is None."""
        ids = {update.claim.run.id for update in updates}
        self._uncommitted = [update for update in self._uncommitted if update.claim.run.id not in ids] + (kept or [])
        if kept is None:
            self._postpone(updates)
            self._has_met_lock = True

    def _postpone(self, updates: list[JobUpdate]) -> None:
        for update in updates:
            self._postponed.setdefault(update.claim.run.id, _Postponed()).updates.append(update)
        self.postponed_results += len(_results_of(updates))


def _results_of(updates: list[JobUpdate]) -> list[JobUpdate]:
    return [update for update in updates if isinstance(update.payload, Outcome)]


def _locked(store: Store, ids: Collection[int]) -> set[int]:
    """Return the runs that others have locked. To try each of them would cost a transaction and a lock timeout."""
    if not ids or store.dialect.has_one_writer:
        return set()
    with store.write() as tx:
        return results.locked_by_others(tx, ids)


def _try_write(store: Store, updates: list[JobUpdate]) -> list[JobUpdate] | None:
    """Write updates in a transaction. Returns None if a lock is in the way, or a bad value of one of several runs.

    Otherwise it returns their results. Those go into the next step, which frees their slots. If they have been written
    here, they are fenced off there.
    """
    try:
        with store.write(lock_timeout=_SHORTEST_WAIT) as tx:
            _write(tx, tx.now, updates)
    except Contention:
        return None
    except StoreUnavailable:
        raise
    except Exception as error:
        if len({update.claim.run.id for update in updates}) > 1:
            return None
        log.exception("What run %d reported cannot be stored", updates[0].claim.run.id)
        failure = Outcome("failed", "not_recorded", f"Its result could not be stored: {error!a:.300}")
        return [update._replace(payload=failure) for update in _results_of(updates)]
    return _results_of(updates)


def _write(tx: Tx, now: Micros, updates: list[JobUpdate]) -> list[Claim]:
    """Store the updates whose fencing token is still valid. Returns the claims that have ended."""
    if not updates:
        return []
    running = results.lock_running(tx, {update.claim.run.id for update in updates})
    monotonic = time.monotonic()
    lines: list[LogRow] = []
    measures: dict[int, Measures] = {}
    ended: list[AttemptResult] = []
    for claim, at, payload, number in updates:
        run, ago = claim.run, round((monotonic - at) * SECOND)
        if type(payload) is Outcome:
            ended.append(AttemptResult(claim, payload, ago))
        elif (current := running.get(run.id)) is None or current.fencing_token != run.fencing_token:
            continue
        elif isinstance(payload, LogLine):
            when = max(now - ago, current.started_at)
            lines.append(LogRow(run.id, run.fencing_token, number, run.attempt, run.task, run.project, when, *payload))
        elif isinstance(payload, Measures):
            # With this attempt's own peak, which is what `max_memory` watches.
            measures[run.id] = replace(payload.plus(run.options.earlier_measures), peak_memory=payload.peak_memory)
    progress.add_lines(tx, lines)
    results.save_measures(tx, list(measures.items()))
    finish_attempts(tx, now, ended, running)
    return [result.claim for result in ended]
