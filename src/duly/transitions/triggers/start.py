"""Starting the runs of untimed schedules, under their calendar, jitter and overlap rules."""

from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from duly.model.runs.options import NO_OPTIONS, RunOptions
from duly.model.runs.state import RunState
from duly.store.definitions import tasks
from duly.store.runs.new_runs import NewRow, RunTrigger
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs.enqueue import (
    SkippedOccurrence,
    Span,
    add_rows,
    queued_row,
    record_one_skipped,
    record_skipped,
)
from duly.transitions.schedules.misfire import describe_closed
from duly.transitions.schedules.overlap import OverlapCheck


class Occurrence(NamedTuple):
    trigger: RunTrigger
    options: RunOptions = NO_OPTIONS
    host: str | None = None
    """A run that is bound to a host overlaps no other."""


class RunStarter:
    """Queues runs for occurrences of locked tasks, or records their skips."""

    def __init__(self, tx: Tx, now: Micros, triggered: Collection[TaskRecord]) -> None:
        self._tx = tx
        self._now = now
        self._overlap = OverlapCheck(tx, now, {task.name: parsed.schedule_of(task) for task in triggered})
        self.busy = self._overlap.busy
        """The tasks that cannot be started just now. Keep their occurrences for a later transaction."""

    def start(self, task: TaskRecord, occurrences: Iterable[Occurrence]) -> None:
        results = (self._row_or_skip(task, each) for each in occurrences)
        for message, group in groupby(results, lambda it: it.message if isinstance(it, SkippedOccurrence) else None):
            alike = list(group)
            if message:
                record_skipped(
                    self._tx, self._now, [_merged([it for it in alike if isinstance(it, SkippedOccurrence)])]
                )
            else:
                add_rows(self._tx, [it for it in alike if not isinstance(it, SkippedOccurrence)])

    def start_one(self, task: TaskRecord, occurrence: Occurrence) -> int | None:
        """Return the id of the occurrence's run. A skip gets its own record, which keeps the options for a retry."""
        if isinstance(found := self._row_or_skip(task, occurrence), SkippedOccurrence):
            return record_one_skipped(self._tx, self._now, found, occurrence.options)
        return add_rows(self._tx, [found])[0]

    def _row_or_skip(self, task: TaskRecord, occurrence: Occurrence) -> NewRow | SkippedOccurrence:
        """Decide on an occurrence. Its run or its skip is still to be written."""
        trigger, options, host = occurrence
        template, calendars = tasks.run_template(task), catalog.current(self._tx).calendars
        timeline = parsed.timeline_of(task, calendars)
        if timeline.is_closed(at := trigger.due_at):
            message = describe_closed(parsed.schedule_of(task), timeline, calendars, Span(at, at))
            return SkippedOccurrence(template, trigger, RunState.SKIPPED, "calendar", message)
        trigger = trigger._replace(due_at=at + timeline.delay(at))
        if host:
            template = template._replace(host=host, serial=task.windowed)
        elif skip := self._overlap.apply(template, trigger):
            return skip
        return queued_row(self._tx, self._now, template, trigger, options)


def _merged(skips: Sequence[SkippedOccurrence]) -> SkippedOccurrence:
    first, last = skips[0], skips[-1]
    return first._replace(span=Span(first.trigger.occurrence, last.trigger.due_at, len(skips))) if skips[1:] else first
