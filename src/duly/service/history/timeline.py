"""What the timeline shows: the last day's runs, the next day's scheduled times, and the failures of all tasks."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import islice, takewhile
from typing import NamedTuple

from duly.model.runs.state import FAILURES, RunState
from duly.service.context import TopicService
from duly.service.runs.queries import RunView
from duly.service.tasks.list import timetable_starts
from duly.store.definitions import tasks
from duly.store.history import report, timeline
from duly.store.history.timeline import RunSpan
from duly.store.runs import runs
from duly.store.tables.definitions import TaskRecord
from duly.store.transaction import Tx
from duly.timing.instants import DAY, MINUTE, Micros
from duly.transitions.definitions import catalog, parsed
from duly.transitions.schedules.plan import unpaused_slots

RESOLUTION = 8 * MINUTE
"""Marks that are closer than this touch on the screen."""
_MAX_TIMES = 300


class Planned(NamedTuple):
    """One scheduled time or, if `end` is later, a stretch with too many to list."""

    task: str
    start: Micros
    end: Micros
    by_timetable: bool


class Lanes(NamedTuple):
    now: Micros
    past: list[RunSpan]
    planned: list[Planned]


class FailureGroup(NamedTuple):
    """A task's runs that ended badly for one reason."""

    last: RunView
    occurrences: int


class TimelineService(TopicService):
    def lanes(self, names: Collection[str]) -> Lanes:
        with self.ctx.read() as tx:
            rows = [row for row in tasks.named(tx, names).values() if self.ctx.actor.sees(row.project, row.name)]
            past = timeline.spans(tx, names, self.ctx.visibility(), tx.now - DAY, tx.now + DAY, RESOLUTION)
            timetables, planned = timetable_starts(tx), []
            for row in rows:
                if row.revision is None or (row.paused_at is not None and row.paused_until is None):
                    continue
                if row.rule and not row.untimed:
                    planned += [Planned(row.name, *it, False) for it in _stretches(partial(_times, tx, row), tx.now)]
                if timetables and row.name in timetables:
                    starts = partial(timetables.starts, row.name)
                    planned += [Planned(row.name, *it, True) for it in _stretches(starts, tx.now)]
            return Lanes(tx.now, past, planned)

    def failures(self, text: str, project: str | None, limit: int) -> tuple[list[FailureGroup], int]:
        """Return what failed or did not run in the last day, the worst and latest first, and how many groups."""
        with self.ctx.read() as tx:
            groups = [
                group
                for group in report.ended_since(tx, self.ctx.visibility(project), tx.now - DAY)
                if group.state != RunState.SUCCEEDED and text.lower() in group.task.lower()
            ]
            groups.sort(key=lambda group: (group.state not in FAILURES, -group.last_id))
            found = [(runs.get(tx, group.last_id), group.occurrences) for group in groups[:limit]]
        return [FailureGroup(RunView.from_run(run), count) for run, count in found if run], len(groups)


def _times(tx: Tx, row: TaskRecord, after: Micros) -> Iterator[Micros]:
    known = catalog.current(tx)
    try:
        times = parsed.timeline_of(row, known.calendars)
    except (ValueError, LookupError):  # the scheduler records that as a failed run
        return
    slots = unpaused_slots(times, max(after - times.jitter, row.cursor or 0), known.timed_pauses.get(row.name, ()))
    yield from (slot.due for slot in slots if slot.due > after)


def _stretches(times_after: Callable[[Micros], Iterator[Micros]], now: Micros) -> Iterator[tuple[Micros, Micros]]:
    """Yield the next day's times. Many are yielded as stretches, which are found by jumping ahead."""

    def within(after: Micros, until: Micros, most: int) -> list[Micros]:
        return list(islice(takewhile(lambda at: at <= min(until, now + DAY), times_after(after)), most))

    times = within(now, now + DAY, _MAX_TIMES)
    if len(times) < _MAX_TIMES:
        yield from ((at, at) for at in times)
        return
    start = reached = times[0]
    while True:
        following = within(reached + RESOLUTION, now + DAY, 1)
        if not following or following[0] > reached + 2 * RESOLUTION:
            yield start, max([reached, *within(reached, reached + RESOLUTION, _MAX_TIMES)])
            if not following:
                return
            start = following[0]
        reached = following[0]
