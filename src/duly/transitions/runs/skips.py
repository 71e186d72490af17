"""Merges runs that were queued and then skipped, one after another and for one cause, into a counted record."""

from duly.store.runs import skips
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.runs.claimed import RunEnd

# Whoever starts any other run holds on to its id: a person, a program or a timetable's entry.
_MERGED_ORIGINS = ("schedule", "event")


def merge_with_neighbours(tx: Tx, now: Micros, end: RunEnd) -> None:
    """Merge a run that has just been skipped with the like records before and after it."""
    run = end.run
    if end.claim or end.outcome.state != "skipped" or run.origin not in _MERGED_ORIGINS:
        return
    alike = skips.lock_alike(tx, run.id)
    if len(alike) < 2 or all(each.id != run.id for each in alike):
        return
    # The first id stays good from one skip to the next. But a run that has waited may have been followed or linked to.
    wait = run.options.condition_wait
    merged = alike[0]._replace(
        id=run.id if wait and wait.since < wait.until else alike[0].id,
        occurrences=sum(each.occurrences for each in alike),
        last_due_at=max(each.last_due_at or each.due_at for each in alike),
    )
    skips.replace(tx, now, alike, merged)
