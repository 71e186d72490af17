"""Where a schedule stands after it is saved, edited or resumed. All of these look only forward."""

from collections.abc import Collection, Iterable
from datetime import timedelta

from duly.model.schedules.spec import ScheduleSpec
from duly.store.definitions import tasks
from duly.store.definitions.tasks import ScheduleCursor
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros, span
from duly.timing.timeline import Timeline
from duly.transitions.definitions import catalog, parsed


def next_times(timeline: Timeline, cursor: Micros) -> tuple[Micros | None, Micros | None]:
    """When the scheduler must look next, and when something will next run."""
    slot = timeline.next_slot(cursor)
    to_run = timeline.next_open(cursor) if slot and slot.closed else slot
    return (slot.due if slot else None), (to_run.due if to_run else None)


def same_timing(old_rule: str | None, new_rule: str | None) -> bool:
    if old_rule == new_rule or old_rule is None or new_rule is None:
        return old_rule == new_rule
    try:
        return parsed.schedule(old_rule).timing_key() == parsed.schedule(new_rule).timing_key()
    except ValueError:  # the old one is broken, which this edit mends
        return False


def on_saving(now: Micros, spec: ScheduleSpec, timeline: Timeline, before: Row | None, paused: bool) -> ScheduleCursor:
    """For a schedule that is new, or whose timing has changed. Only a first saving reaches back to its start."""
    if before is None or before.cursor is None or _armed_again(spec, before):
        cursor = min(timeline.start, now) - 1
    else:
        cursor = max(before.cursor, now - 1)
    return ScheduleCursor(now, now, cursor, *((None, None) if paused else next_times(timeline, cursor)), timeline.end)


def _armed_again(spec: ScheduleSpec, before: Row) -> bool:
    return spec.once and not (before.kind == "once" and parsed.schedule(before.rule).start == spec.start)


def replan(tx: Tx, now: Micros, names: Collection[str]) -> None:
    """After a calendar or a zone's rules changed. What is overdue must have been settled by the old rules."""
    rows = tasks.named(tx, names, lock=True).values()
    set_cursors(tx, ((row, row.epoch, max(row.cursor, now - _jitter(row))) for row in rows if row.rule))


def set_cursors(tx: Tx, moves: Iterable[tuple[Row, Micros, Micros]], *, resuming: bool = False) -> None:
    """Each move is a locked row with its new epoch and cursor."""
    calendars = catalog.current(tx).calendars
    plans = []
    for row, epoch, cursor in moves:
        plan = ScheduleCursor(row.anchor, epoch, cursor, ends_at=row.ends_at)
        if resuming or row.paused_at is None:
            try:
                timeline = parsed.timeline(row.name, row.rule, row.anchor, calendars)
                plan = ScheduleCursor(row.anchor, epoch, cursor, *next_times(timeline, cursor), timeline.end)
            except Exception:  # make it due, so that the scheduler records the fault and raises the alert
                plan = plan._replace(next_due=min(cursor, tx.now))
        plans.append((row.name, plan))
    tasks.set_plans(tx, plans)
    tx.signal("schedule")


def _jitter(row: Row) -> Micros:
    """An occurrence that only waits for its jitter is not in the past yet."""
    try:
        return span(parsed.schedule(row.rule).jitter or timedelta())
    except ValueError:
        return 0
