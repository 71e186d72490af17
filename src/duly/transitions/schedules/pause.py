"""Pausing and resuming tasks. A pause is not an outage: nothing is caught up afterwards."""

from collections.abc import Collection

from duly.model.runs.blockers import Blocker
from duly.store.definitions import tasks, timed_pauses
from duly.store.runs import wakeups
from duly.store.tables.definitions import TaskRecord, TimedPauseRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog
from duly.transitions.runs import events
from duly.transitions.runs.blocking import wake_reserved_locks
from duly.transitions.schedules import one_time
from duly.transitions.schedules.fire import fire_among, flush_due
from duly.transitions.schedules.plan import set_cursors
from duly.transitions.schedules.timed_pauses import add_pauses, bring_up_to_date, has_begun, remove_pauses


def pause_tasks(tx: Tx, now: Micros, names: Collection[str], by: str, reason: str | None) -> list[TaskRecord]:
    """Pause tasks until a resume, and return those that were not so already. It waits for no row but theirs.

    What was due until now is still fired: one batch here, and the rest by a scheduler or by the resume.
    """
    rows = [task for task in tasks.named(tx, names, lock=True).values() if task.paused_at is None or task.paused_until]
    # A timed pause that no scheduler has processed goes first. This one then begins, and is audited, in its turn.
    behind = {task.name for task in rows if task.pause_changes_at is not None and task.pause_changes_at <= now}
    if behind:
        add_pauses(tx, now, [TimedPauseRecord(0, name, now, None, by, reason, "by name") for name in sorted(behind)])
    active = [task for task in rows if task.name not in behind]
    if changing := [task.name for task in active]:
        tasks.update(tx, changing, paused_at=now, paused_until=None, paused_by=by, pause_reason=reason, next_run=None)
        tasks.update(tx, [task.name for task in active if task.next_due and task.next_due > now], next_due=None)
        fire_among(tx, now, changing)
        wakeups.for_tasks(tx, changing, Blocker.TURN)  # a run by hand no longer waits behind the paused ones
        wake_reserved_locks(tx)
        catalog.changed(tx)
    return active


def hold_all_runs(tx: Tx, names: Collection[str]) -> list[TaskRecord]:
    """Let the pauses of locked tasks also hold the runs that were queued by hand. Returns those whose pause did not."""
    rows = [task for task in tasks.named(tx, names).values() if not task.pause_holds_all]
    if changing := [task.name for task in rows]:
        tasks.update(tx, changing, pause_holds_all=True)
        wake_reserved_locks(tx)
    return rows


def resume_tasks(tx: Tx, now: Micros, names: Collection[str], *, before_edit: bool = False) -> list[TaskRecord]:
    """End every pause that is in effect, and return the tasks that had one. Planned pauses stay.

    `before_edit` leaves this very instant open, for a new schedule that begins with it.
    """
    bring_up_to_date(tx, now, names)
    paused = [task for task in tasks.named(tx, names).values() if task.paused_at is not None]
    if changing := [task.name for task in paused]:
        flush_due(tx, now, changing)
        until = now - 1 if before_edit else now
        paused = list(tasks.named(tx, changing).values())
        one_time.skip_paused(tx, now, paused, until)
        timed = timed_pauses.by_task(tx, [task.name for task in paused if task.pause_changes_at])
        if begun := [each for task in paused for each in timed.get(task.name, ()) if has_begun(each, task)]:
            remove_pauses(tx, now, begun)
        _end_holds(tx, now, paused, begun)
        cleared = dict.fromkeys(("paused_at", "paused_until", "paused_by", "pause_reason"))
        tasks.update(tx, changing, **cleared, resumed_at=now)
        wakeups.for_tasks(tx, changing, Blocker.TURN, Blocker.PAUSE)
        catalog.changed(tx)
        set_cursors(tx, (it._replace(paused_at=None, cursor=max(it.cursor or 0, until)) for it in paused if it.rule))
        events.emit_scheduled(tx, now, changing)
    return paused


def keep_only_timed(tx: Tx, now: Micros, kept: Collection[TimedPauseRecord]) -> list[TaskRecord]:
    """End all other pauses in effect of these locked, up-to-date tasks. Returns the tasks that had any."""
    rows, ids = tasks.named(tx, {pause.task for pause in kept}), {pause.id for pause in kept}
    flush_due(tx, now, rows)
    others = (each for own in timed_pauses.by_task(tx, rows).values() for each in own if each.id not in ids)
    remove_pauses(tx, now, ended := [each for each in others if has_begun(each, rows[each.task])])
    for pause in sorted(kept, key=lambda each: each.end):  # the longest is the one that shows
        times = {"paused_at": pause.begins_at, "paused_until": pause.ends_at}
        tasks.update(tx, [pause.task], **times, paused_by=pause.paused_by, pause_reason=pause.reason)
    _end_holds(tx, now, rows.values(), ended)
    shortened = {each.task for each in ended}
    return [row for row in rows.values() if row.paused_until is None or row.name in shortened]


def _end_holds(tx: Tx, now: Micros, rows: Collection[TaskRecord], ended: Collection[TimedPauseRecord]) -> None:
    """Release the runs that were held by these tasks' pauses with no end, or by these timed ones."""
    if held := {row.name for row in rows if row.pause_holds_all} | {each.task for each in ended if each.holds_all}:
        tasks.update(tx, held, pause_holds_all=False, hold_ended_at=now)
        wakeups.for_tasks(tx, held, Blocker.TURN, Blocker.HOLD)
