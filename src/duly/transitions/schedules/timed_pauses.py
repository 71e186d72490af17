"""Pauses that begin and end at set times. Each includes its first instant, and not its last.

A scheduler writes each beginning and end into the task's row as of its own time, however late it comes. Until it has,
`pause_changes_at` keeps the schedule from firing past that time, and workers from starting the task's queued runs.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence

from duly.model.runs.blockers import Blocker
from duly.store.admin import audit
from duly.store.admin.audit import AuditEvent
from duly.store.definitions import tasks, timed_pauses
from duly.store.definitions.timed_pauses import PauseColumns
from duly.store.dialects.base import LockTimeout
from duly.store.runs import wakeups
from duly.store.tables.definitions import TaskRecord, TimedPauseRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros, iso
from duly.timing.rules import MAX_INSTANT
from duly.transitions.backlog import CatchUpNeeded
from duly.transitions.definitions import catalog
from duly.transitions.runs import events
from duly.transitions.runs.blocking import wake_reserved_locks
from duly.transitions.schedules import one_time
from duly.transitions.schedules.fire import fire_among
from duly.transitions.schedules.plan import set_cursors

BATCH = 512


def poll(tx: Tx, now: Micros) -> tuple[bool, Micros | None]:
    """Begin or end a batch of pauses. Returns whether any task has moved on, and when to check next."""
    names = timed_pauses.lock_changing(tx, now, BATCH)
    return bool(names) and _advance(tx, now, names), timed_pauses.next_change(tx)


def add_pauses(tx: Tx, now: Micros, pauses: Sequence[TimedPauseRecord]) -> None:
    """Store pauses of locked tasks, none of which begins in the past. Those that begin now are in effect at once."""
    timed_pauses.add(tx, pauses)
    first = {pause.task: pause.begins_at for pause in sorted(pauses, key=lambda pause: -pause.begins_at)}
    rows = [
        row._replace(pause_changes_at=min(first[name], row.pause_changes_at or MAX_INSTANT))
        for name, row in tasks.named(tx, first).items()
    ]
    _save(tx, rows)
    _advance(tx, now, first)


def remove_pauses(tx: Tx, now: Micros, pauses: Collection[TimedPauseRecord]) -> None:
    """Delete pauses of locked tasks that are up to date. Resuming a task is left to the caller."""
    timed_pauses.delete(tx, [pause.id for pause in pauses])
    names = {pause.task for pause in pauses}
    left = timed_pauses.by_task(tx, names)
    rows = tasks.named(tx, names).values()
    _save(tx, [row._replace(pause_changes_at=_next_change(left.get(row.name, ()), _applied(row))) for row in rows])


def has_begun(pause: TimedPauseRecord, task: TaskRecord) -> bool:
    """Return whether the task's row knows of the pause's beginning. Unlike the clock, that never steps back."""
    return pause.begins_at <= _applied(task)


def bring_up_to_date(tx: Tx, now: Micros, names: Collection[str]) -> None:
    """Lock tasks, and begin and end their pauses that no scheduler has processed yet."""

    def batch(later: Tx) -> bool:
        later.lock("definitions")
        behind = _overdue(later, later.now, names)[:BATCH]
        if behind and not _advance(later, later.now, [task.name for task in behind]):
            raise LockTimeout
        return bool(behind)

    if _overdue(tx, now, names):
        raise CatchUpNeeded(batch)


def _overdue(tx: Tx, now: Micros, names: Collection[str]) -> list[TaskRecord]:
    rows = tasks.named(tx, names, lock=True).values()
    return [row for row in rows if row.pause_changes_at is not None and row.pause_changes_at <= now]


def _advance(tx: Tx, now: Micros, names: Collection[str]) -> bool:
    """Apply each locked task's next change if it is due, once all that came before it is fired."""
    due = {task.name for task in _overdue(tx, now, names)}
    behind, busy = fire_among(tx, now, due)
    if not (ready := list(tasks.named(tx, due - {*behind} - busy).values())):
        return bool(behind)
    pauses = timed_pauses.by_task(tx, [task.name for task in ready])
    changed, resumed, over = [], [], []
    entries: dict[tuple[Micros, str, str | None], list[AuditEvent]] = defaultdict(list)
    for task in ready:
        at, own = task.pause_changes_at or now, pauses.get(task.name, [])
        # One with no end becomes an ordinary pause as it begins.
        over += [pause.id for pause in own if (pause.ends_at or pause.begins_at) <= at]
        holds_all = any(pause.holds_all for pause in own if pause.ends_at is None and pause.begins_at <= at)
        task = task._replace(pause_changes_at=_next_change(own, at), pause_holds_all=task.pause_holds_all or holds_all)
        if any(pause.holds_all and pause.ends_at == at for pause in own):
            task = task._replace(hold_ended_at=at)
        longest = max((pause for pause in own if pause.covers(at)), key=lambda it: it.end, default=None)
        if task.paused_at is not None and (task.paused_until is None or task.paused_until == _end_of(longest)):
            pass  # the current pause outlasts this change
        elif longest:
            entries[at, longest.paused_by, longest.reason].append(_pause_event(task, longest))
            task = _paused(task, longest)
        elif task.paused_at is not None:
            event = AuditEvent("resume", "task", task.name, task.project, "at the set time")
            entries[at, task.paused_by or "", None].append(event)
            one_time.skip_paused(tx, now, [task], at - 1)
            task = task._replace(paused_at=None, paused_until=None, paused_by=None, pause_reason=None, resumed_at=at)
            resumed.append(task := task._replace(cursor=max(task.cursor or 0, at - 1)))
        changed.append(task)
    timed_pauses.delete(tx, over)
    for (at, by, reason), happened in entries.items():
        audit.record(tx, at, by, happened, reason)
    timed_pauses.save_columns(tx, list(map(_columns, changed)))
    catalog.changed(tx)
    set_cursors(tx, (task for task in changed if task.rule and task.paused_at is None))
    wakeups.for_tasks(tx, [task.name for task in changed], Blocker.TURN, Blocker.PAUSE, Blocker.HOLD)
    wake_reserved_locks(tx)
    events.emit_scheduled(tx, now, [task.name for task in resumed])
    return True


def _paused(task: TaskRecord, pause: TimedPauseRecord) -> TaskRecord:
    task = task._replace(paused_at=pause.begins_at, paused_until=pause.ends_at, next_due=None, next_run=None)
    return task._replace(paused_by=pause.paused_by, pause_reason=pause.reason)


def _pause_event(task: TaskRecord, pause: TimedPauseRecord) -> AuditEvent:
    detail = pause.scope if pause.ends_at is None else f"until {iso(pause.ends_at)}"
    return AuditEvent("pause", "task", task.name, task.project, detail)


def _end_of(pause: TimedPauseRecord | None) -> Micros | None:
    return pause.end if pause else None


def _applied(task: TaskRecord) -> Micros:
    """Return the time up to which the task's row knows of its pauses."""
    return (task.pause_changes_at or MAX_INSTANT) - 1


def _next_change(pauses: Collection[TimedPauseRecord], after: Micros) -> Micros | None:
    return min((at for it in pauses for at in (it.begins_at, it.ends_at) if at and at > after), default=None)


def _columns(task: TaskRecord) -> PauseColumns:
    return PauseColumns._make(getattr(task, name) for name in PauseColumns._fields)


def _save(tx: Tx, rows: Sequence[TaskRecord]) -> None:
    """Save the rows after their pauses have changed, with next times that skip those pauses."""
    timed_pauses.save_columns(tx, list(map(_columns, rows)))
    catalog.changed(tx)
    set_cursors(tx, (row for row in rows if row.rule and row.paused_at is None))
