"""Starting the run of an untimed schedule, under its calendar, jitter and overlap rules."""

from duly.model.runs.options import NO_OPTIONS, RunOptions
from duly.model.runs.state import RunState
from duly.store.definitions import tasks
from duly.store.runs import new_runs
from duly.store.runs.new_runs import PendingCounts, RunTrigger
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs.enqueue import SkippedOccurrence, Span, enqueue, record_skipped
from duly.transitions.schedules.fire import apply_overlap, describe_closed


def start_run(
    tx: Tx,
    now: Micros,
    task: TaskRecord,
    trigger: RunTrigger,
    options: RunOptions = NO_OPTIONS,
    host: str | None = None,
) -> None:
    """Queue a run for an occurrence, or record its skip. One that is bound to a `host` overlaps no other."""
    spec, template, calendars = parsed.schedule_of(task), tasks.run_template(task), catalog.current(tx).calendars
    timeline = parsed.timeline_of(task, calendars)
    if timeline.is_closed(trigger.due_at):
        message = describe_closed(spec, timeline, calendars, Span(trigger.due_at, trigger.due_at))
        record_skipped(tx, now, [SkippedOccurrence(template, trigger, RunState.SKIPPED, "calendar", message)])
        return
    trigger = trigger._replace(due_at=trigger.due_at + timeline.delay(trigger.due_at))
    if host:
        enqueue(tx, now, template._replace(host=host, serial=task.windowed), trigger, options)
        return
    pending = new_runs.count_pending(tx, [task.name]).get(task.name, PendingCounts())
    if skip := apply_overlap(tx, now, template, trigger, spec, pending):
        record_skipped(tx, now, [skip])
    else:
        enqueue(tx, now, template, trigger, options)
