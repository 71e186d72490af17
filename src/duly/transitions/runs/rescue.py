"""Ending the leases of silent nodes, and the attempts that they leave."""

import logging

from duly.model.runs.outcome import Outcome
from duly.store import nodes
from duly.store.runs import progress
from duly.store.transaction import Tx
from duly.timing.instants import DAY, Micros
from duly.transitions.runs.claim import reclaim
from duly.transitions.runs.finish import AttemptResult, finish_attempts

log = logging.getLogger(__name__)
BATCH = 500


def rescue_runs(tx: Tx, now: Micros, contact: Micros) -> int:
    """`contact` is how long the caller has been in unbroken touch with the store. Tells how many attempts failed."""
    if silent := [node.id for node in nodes.silent(tx, now, contact)]:
        log.warning("No heartbeat for a whole lease from %s. Taking over.", ", ".join(silent))
        nodes.set_state(tx, silent, "lost")
        nodes.forget_gone(tx, now - DAY)
    # Found by their worker's state, not by the list above: a claim may have committed as the lease ended.
    orphans = dict(nodes.orphans(tx, BATCH))
    endings = []
    for claim in reclaim(tx, orphans) if orphans else ():
        message = f"The worker {orphans[claim.order.id]} stopped answering. How far the job came is not known."
        endings.append(AttemptResult(claim, Outcome("failed", "worker_lost", message)))
        if not claim.task.atomic:  # for an atomic run, `running` tells the next worker what to undo
            progress.fail_running_parts(tx, now, claim.order.id, "worker_lost")
    finish_attempts(tx, now, endings, lost=True)
    return len(endings)
