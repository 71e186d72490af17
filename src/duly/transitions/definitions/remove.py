"""Removing tasks, with their queued runs."""

from collections.abc import Collection

from duly.model.runs.outcome import Outcome
from duly.store.definitions import shared_definitions, tasks, timed_pauses
from duly.store.runs import pending, results
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.store.triggers import ping_keys
from duly.timing.instants import Micros
from duly.transitions.backlog import CatchUpNeeded
from duly.transitions.runs.claimed import RunEnd
from duly.transitions.runs.end import end_runs
from duly.transitions.schedules.pause import pause_tasks

BATCH = 1000


def lock_queued_runs(tx: Tx, names: Collection[str]) -> list[RunRecord]:
    """Lock as many queued runs as one removal may cancel, and one more if there are."""
    return pending.lock_queued(tx, names, BATCH + len(names) + 1)


def remove_tasks(tx: Tx, now: Micros, names: Collection[str], actor: str) -> None:
    """Delete tasks and cancel their queued runs. History and the watermark stay, and a running job finishes."""

    def batch(tx: Tx) -> bool:
        # Paused, they start nothing meanwhile, and show why if the removal is cut short.
        tx.lock("definitions")
        pause_tasks(tx, tx.now, names, actor, "It is being removed.")
        return _cancel(tx, tx.now, pending.lock_queued(tx, names, BATCH), "The task was being removed.") > 0

    if not names:
        return
    # An attempt that fails just now has either queued its retry by then, or will find the task gone.
    results.lock_running(tx, [run_id for ids in pending.started(tx, names, backfills=True).values() for run_id in ids])
    queued = lock_queued_runs(tx, names)
    if len(queued) > BATCH + len(names):
        raise CatchUpNeeded(batch)
    _cancel(tx, now, queued, "The task was removed.")
    tasks.delete(tx, names)
    timed_pauses.forget(tx, names)
    ping_keys.delete(tx, names)
    shared_definitions.replace_links(tx, "task", names, [])


def _cancel(tx: Tx, now: Micros, queued: list[RunRecord], message: str) -> int:
    ends = [RunEnd(run, Outcome("cancelled", "removed", message), now) for run in queued if not run.options.undo_only]
    end_runs(tx, now, ends)
    return len(ends)
