"""Ending the leases of dead nodes, and failing the attempts that they leave."""

import logging

from duly.model.runs.outcome import Outcome
from duly.store import nodes
from duly.store.runs import progress
from duly.store.transaction import Tx
from duly.timing.instants import DAY, Micros
from duly.transitions.runs.claim import reclaim
from duly.transitions.runs.finish import AttemptResult, finish_attempts

log = logging.getLogger(__name__)

# Each retry takes several statements. A large batch on a slow or unreliable connection might never commit.
BATCH = 20


def rescue_runs(tx: Tx, now: Micros, contact: Micros) -> int:
    """Fail the attempts of dead workers, and count them. `contact` is how long the store has been reachable."""
    if expired := nodes.expired(tx, now, contact):
        log.warning("No heartbeat for a whole lease from %s. Taking over.", ", ".join(expired))
        nodes.set_state(tx, expired, "lost")
        nodes.forget_gone(tx, now - DAY)
    # Found by their worker's state, not by the list above: a claim may have committed as the lease ended.
    orphans = nodes.orphans(tx, BATCH)
    lost = []
    for claim in reclaim(tx, orphans) if orphans else ():
        message = f"The worker {orphans[claim.run.id]} stopped answering. How far the job came is not known."
        lost.append(AttemptResult(claim, Outcome("failed", "worker_lost", message)))
        if not claim.task.atomic:  # for an atomic run, `running` shows the next worker what to undo
            progress.fail_running_parts(tx, now, claim.run.id, "worker_lost")
    finish_attempts(tx, now, lost, lost=True)
    if lost:
        tx.signal("work")
    return len(lost)
