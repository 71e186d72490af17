"""Buffers the log lines, measures and outcomes of jobs until a commit has stored them, through any outage."""

import logging
import time
from collections import defaultdict, deque
from dataclasses import replace
from typing import NamedTuple

from duly.errors import StoreUnavailable
from duly.model.runs.outcome import LogLine, Measures, Outcome
from duly.store.database import Store
from duly.store.runs import progress, results
from duly.store.runs.progress import LogRow
from duly.store.transaction import Tx
from duly.timing.instants import SECOND, Micros
from duly.transitions.runs.claimed import Claim
from duly.transitions.runs.finish import AttemptResult, finish_attempts

log = logging.getLogger(__name__)


class JobUpdate(NamedTuple):
    """One log line, set of measures or outcome from a running job."""

    claim: Claim
    at: float
    """Monotonic, since this machine's clock may differ from the store's."""
    payload: Outcome | Measures | LogLine
    line_number: int = 0


class ResultBuffer:
    """The updates that are not yet committed. Any thread may add; only the worker's loop writes."""

    _MAX_PER_COMMIT = 5000

    def __init__(self) -> None:
        self._incoming: deque[JobUpdate] = deque()
        self._uncommitted: list[JobUpdate] = []
        self.add = self._incoming.append

    def __bool__(self) -> bool:
        return bool(self._incoming or self._uncommitted)

    def write(self, tx: Tx, now: Micros) -> list[Claim]:
        """Write the updates and return the claims that have ended. Call `written` after the commit."""
        room = min(len(self._incoming), self._MAX_PER_COMMIT - len(self._uncommitted))
        self._uncommitted += [self._incoming.popleft() for _ in range(room)]
        return _write(tx, now, self._uncommitted)

    def written(self) -> None:
        self._uncommitted = []

    def write_separately(self, store: Store) -> None:
        """Write each run's updates in a transaction of their own, so that one bad value does not block the others."""
        by_run: dict[int, list[JobUpdate]] = defaultdict(list)
        for update in self._uncommitted:
            by_run[update.claim.run.id].append(update)
        kept = []
        for run_id, updates in by_run.items():
            ended = [update for update in updates if isinstance(update.payload, Outcome)]
            try:
                with store.write() as tx:
                    _write(tx, tx.now, updates)
            except StoreUnavailable:
                raise
            except Exception as error:
                log.exception("What run %d reported cannot be stored", run_id)
                failure = Outcome("failed", "not_recorded", f"Its result could not be stored: {error!a:.300}")
                ended = [update._replace(payload=failure) for update in ended]
            kept += ended  # the next step frees their slots; those that were written just now are fenced off
        self._uncommitted = kept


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
