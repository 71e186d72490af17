"""Where a schedule stands after it is saved, edited or resumed. All of these look only forward."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import timedelta

from duly.model.schedules.spec import ScheduleSpec
from duly.store.definitions import tasks
from duly.store.definitions.tasks import ScheduleCursor
from duly.store.tables.definitions import TaskRecord, TimedPauseRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros, span
from duly.timing.relative_times import is_relative
from duly.timing.timeline import Slot, Timeline
from duly.transitions.definitions import catalog, parsed


def next_times(
    timeline: Timeline, cursor: Micros, pauses: Sequence[TimedPauseRecord] = ()
) -> tuple[Micros | None, Micros | None]:
    """Return when the scheduler must check next, and when something will next run."""
    slot = timeline.next_slot(cursor)
    to_run = timeline.next_open(cursor) if slot and slot.closed else slot
    if pauses:
        to_run = next(unpaused_slots(timeline, cursor, pauses), None)
    return (slot.due if slot else None), (to_run.due if to_run else None)


def unpaused_slots(timeline: Timeline, after: Micros, pauses: Sequence[TimedPauseRecord]) -> Iterator[Slot]:
    """Yield the occurrences that neither the calendar nor a timed pause keeps from running."""
    while slot := timeline.next_open(after):
        ends = [pause.end for pause in pauses if pause.begins_at <= slot.due and slot.at < pause.end]
        if not ends:
            yield slot
        after = max(ends) - 1 if ends else slot.at


def same_timing(old_rule: str | None, new_rule: str | None) -> bool:
    if old_rule == new_rule or old_rule is None or new_rule is None:
        return old_rule == new_rule
    try:
        return parsed.schedule(old_rule).timing_key() == parsed.schedule(new_rule).timing_key()
    except ValueError:  # the old one is broken, which this edit fixes
        return False


def anchor_of(now: Micros, spec: ScheduleSpec, before: TaskRecord | None) -> Micros:
    """Return the instant that stands for "on saving". An edit that keeps the cycle and the start keeps that too."""
    counts_from_it = spec.cycle or spec.once or (spec.is_timed and spec.start and is_relative(spec.start))
    if not counts_from_it or before is None or before.rule is None or before.anchor is None:
        return now
    try:
        old = parsed.schedule(before.rule)
    except ValueError:  # it is broken, which this edit fixes
        return now
    counts_from_now = spec.end is not None and spec.end != old.end and is_relative(spec.end)
    is_alike = (old.kind, old.cycle, old.start) == (spec.kind, spec.cycle, spec.start)
    return before.anchor if is_alike and not counts_from_now else now


def first_cursor(
    now: Micros, anchor: Micros, spec: ScheduleSpec, timeline: Timeline, before: TaskRecord | None, paused: bool
) -> ScheduleCursor:
    """Plan a schedule that is new, or whose timing has changed. Only a new one reaches back to its start."""
    if before is None or before.cursor is None or _armed_again(spec, before):
        cursor = min(timeline.start, now) - 1
    else:
        cursor = max(before.cursor, now - 1)
    times = (None, None) if paused else next_times(timeline, cursor)
    return ScheduleCursor(anchor, now, cursor, *times, timeline.end)


def _armed_again(spec: ScheduleSpec, before: TaskRecord) -> bool:
    return spec.once and not (before.kind == "once" and parsed.schedule_of(before).start == spec.start)


def replan(tx: Tx, now: Micros, names: Collection[str]) -> None:
    """Plan again after a calendar has changed. What is overdue must have been fired by the old one."""
    scheduled = [task for task in tasks.named(tx, names, lock=True).values() if task.rule]
    set_cursors(tx, (task._replace(cursor=max(task.cursor or 0, now - _jitter(task))) for task in scheduled))


def set_cursors(tx: Tx, moved: Iterable[TaskRecord]) -> None:
    """Save locked tasks' epochs and cursors, and compute their next times."""
    known = catalog.current(tx)
    plans = []
    for task in moved:
        cursor = task.cursor or 0
        # A paused task may still have occurrences to fire from before its pause.
        plan = ScheduleCursor(task.anchor, task.epoch, cursor, task.next_due, ends_at=task.ends_at)
        if task.paused_at is None:
            try:
                timeline = parsed.timeline_of(task, known.calendars)
                times = next_times(timeline, cursor, known.timed_pauses.get(task.name, ()))
                plan = ScheduleCursor(task.anchor, task.epoch, cursor, *times, timeline.end)
            except Exception:  # make it due, so that the scheduler records the error and raises the alert
                plan = plan._replace(next_due=min(cursor, tx.now))
        plans.append((task.name, plan))
    tasks.set_cursors(tx, plans)
    tx.signal("schedule")


def _jitter(task: TaskRecord) -> Micros:
    """An occurrence that only waits for its jitter is not in the past yet."""
    try:
        return span(parsed.schedule_of(task).jitter or timedelta())
    except ValueError:
        return 0
