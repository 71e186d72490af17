"""Whether a new occurrence may queue behind its task's earlier runs."""

from duly.model.schedule import ScheduleSpec
from duly.store import runs
from duly.store.orders import Occasion, Pending
from duly.store.tasks import Route
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions import stopping
from duly.transitions.orders import Unrun


def make_way(
    tx: Tx, now: Micros, route: Route, occasion: Occasion, spec: ScheduleSpec, pending: Pending
) -> Unrun | None:
    """The skip, where it may not."""
    if pending.started and spec.overlap_policy == "skip":
        return Unrun(route, occasion, "skipped", "overlap", "An earlier run had started and not ended.")
    if spec.queue_limit is not None and pending.waiting >= spec.queue_limit:
        message = f"{spec.queue_limit} earlier runs were still waiting to start."
        return Unrun(route, occasion, "skipped", "max_queued", message)
    if pending.started and spec.overlap_policy == "replace":
        for run in runs.pending_of(tx, [route.task], lock=True):
            if run.claims and run.origin != "backfill":
                stopping.stop(tx, now, run, "cancelled", "replaced", "A later occurrence took its place.")
    return None
