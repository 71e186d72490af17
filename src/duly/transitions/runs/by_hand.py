"""Queueing the runs that a person or a program asks for, each at most once for its key."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from duly.model.runs.blockers import LONGEST_SLEEP, Blocker
from duly.model.runs.options import StopRequest
from duly.model.runs.state import RunState
from duly.model.tasks.resources import task_lock
from duly.store.definitions.tasks import RunTemplate
from duly.store.runs import keys, new_runs, reservations, wakeups
from duly.store.runs.new_runs import OptionalRunFields, RunTrigger
from duly.store.tables.runs import RunRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog
from duly.transitions.runs.stop import stop_run

_FAR_AHEAD = 6 * LONGEST_SLEEP  # with a margin for an application that is slow to commit
_REPLACED = StopRequest("cancelled", "replaced", "A new run with the same key replaced it.")


class NewRun(NamedTuple):
    trigger: RunTrigger
    optional: OptionalRunFields


def add_one(tx: Tx, template: RunTemplate, new: NewRun, actor: str) -> RunRecord | None:
    """Queue a run, and audit that. Returns None if a pending run has its key."""
    remark = (f", for {day}" if (day := new.trigger.business_date) else "") + (", forced" if new.optional.force else "")
    if run := new_runs.add_audited(tx, (template, *new), actor, remark):
        if not run.blocked_by:
            reservations.add(tx, [(run.id, run.required_locks)])
        _wake_workers(tx, [new])
    return run


def add_many(tx: Tx, template: RunTemplate, new: Sequence[NewRun]) -> list[int | None]:
    """Queue runs whose keys differ. Returns the id of each, or None if a pending run has its key."""
    if not new:
        return []
    # A backlog is blocked as it is written, or a claim would have to check each of its runs.
    if len(new) > 1 and (turn := _turn_in(tx, template)):
        rows = [(template, it.trigger, it.optional._replace(blocked_by=it.optional.blocked_by or turn)) for it in new]
        wakeups.add(tx, [turn])
    else:
        rows = [(template, *each) for each in new]
    added = new_runs.add_many_returning(tx, rows)
    by_key = {key: run_id for run_id, key in added}
    keyless = iter(sorted(run_id for run_id, key in added if key is None))
    ids = [next(keyless) if it.optional.key is None else by_key.get(it.optional.key) for it in new]
    if template.required_locks:
        ready = (run_id for run_id, (_, _, optional) in zip(ids, rows, strict=True) if not optional.blocked_by)
        reservations.add(tx, [(run_id, template.required_locks) for run_id in ready if run_id])
    _wake_workers(tx, new)
    return ids


def _wake_workers(tx: Tx, new: Iterable[NewRun]) -> None:
    """Each wake-up costs every worker a transaction, which a busy application must not cause for each reminder."""
    if any(each.trigger.due_at < tx.now + _FAR_AHEAD for each in new):
        tx.signal("work")


def _turn_in(tx: Tx, template: RunTemplate) -> str | None:
    """Return what a task's runs are blocked by while they wait for each other."""
    if template.task in catalog.current(tx).concurrent_tasks:
        return Blocker.LOCK.of(task_lock(template.task))
    return Blocker.TURN.of(template.task) if template.serial else None


def can_move(run: RunRecord) -> bool:
    """Return whether a run can take another time and parameters as it is. One that has been attempted starts again."""
    return run.state == RunState.QUEUED and run.fencing_token == 0


def make_way(tx: Tx, now: Micros, run: RunRecord) -> bool:
    """Cancel a run that waits for a further attempt, so that a new one can have its key. False if it is running."""
    if run.state != RunState.QUEUED or run.options.undo_only:
        return False
    stop_run(tx, now, run, _REPLACED)
    return True


def free_key(tx: Tx, run: RunRecord) -> bool:
    """Take the key from a running run that has been cancelled, so that a new one can have it. False for any other."""
    if run.state != RunState.RUNNING or run.stop is None or run.stop.state != "cancelled":
        return False
    keys.release(tx, run.id)
    return True


def move(tx: Tx, template: RunTemplate, moved: Mapping[int, NewRun]) -> None:
    """Write locked runs again as if they were new, under their old ids."""
    if not moved:
        return
    reservations.remove(tx, moved.keys())
    new_runs.overwrite(tx, template, [(run_id, *new) for run_id, new in moved.items()])
    reservations.add(
        tx, [(run_id, template.required_locks) for run_id, it in moved.items() if not it.optional.blocked_by]
    )
    wakeups.for_tasks(tx, [template.task], Blocker.TURN)
    tx.signal("work")
