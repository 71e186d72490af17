"""Deciding which of a schedule's due occurrences run, and which are missed or fall on closed days."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from duly.model.runs.state import RunState
from duly.model.schedules.calendar import CalendarSpec
from duly.model.schedules.spec import ScheduleSpec
from duly.store.definitions.tasks import DueSchedule
from duly.store.runs.new_runs import RunTrigger
from duly.store.tables.definitions import TimedPauseRecord
from duly.timing.instants import Micros, from_micros, span
from duly.timing.timeline import Backlog, Timeline
from duly.transitions.definitions import parsed
from duly.transitions.runs.enqueue import SkippedOccurrence, Span
from duly.transitions.schedules.plan import next_times

MAX_RUNS = 300
"""How many runs one decision may hold. A longer catch-up takes several."""


class MisfireDecision(NamedTuple):
    spec: ScheduleSpec
    to_run: list[RunTrigger]
    catching_up: bool
    missed: Span | None
    closed: Span | None
    position: tuple[Micros, Micros | None, Micros | None]
    """The new cursor, next_due and next_run."""


def decide(
    due: DueSchedule, now: Micros, calendars: dict[str, CalendarSpec], pauses: Sequence[TimedPauseRecord] = ()
) -> MisfireDecision:
    """Decide on what was due until now, or until the task was paused."""
    paused_after = due.paused_after(now)
    until = min(now, paused_after or now)
    spec = parsed.schedule(due.rule)
    timeline = parsed.timeline(due.template.task, due.rule, due.anchor, calendars)
    backlog = _first_part(timeline, due.cursor, until, spec.catchup_limit if spec.misfire == "run_all" else 1)
    slots = backlog.latest
    missed = _span(backlog.earlier_first, backlog.earlier_last, backlog.earlier)
    late = bool(slots) and now - slots[0].due > span(spec.grace)
    if late and spec.misfire == "skip":
        missed = Span(missed.first if missed else slots[0].at, slots[0].at, backlog.earlier + 1)
        slots = []
    cursor = due.cursor if backlog.last is None else backlog.last
    next_due, next_run = next_times(timeline, cursor, pauses)
    if paused_after:
        next_due, next_run = next_due if next_due is not None and next_due <= until else None, None
    return MisfireDecision(
        spec,
        [RunTrigger("schedule", _source(due), slot.at, slot.due, slot.nominal) for slot in slots],
        spec.misfire == "run_all" and (late or len(slots) > 1 or missed is not None),
        missed,
        _span(backlog.closed_first, backlog.closed_last, backlog.closed),
        (cursor, next_due, next_run),
    )


def _first_part(timeline: Timeline, cursor: Micros, now: Micros, keep: int) -> Backlog:
    """Return the backlog, or as much of its beginning as holds at most MAX_RUNS of the slots to keep."""

    def count(until: Micros) -> int:
        counted = timeline.backlog(cursor, until, 1)
        return counted.earlier + len(counted.latest)

    if keep <= MAX_RUNS or (total := count(now)) <= MAX_RUNS:
        return timeline.backlog(cursor, now, keep)
    dropped, early, late = max(0, total - keep), cursor, now
    while True:
        until = (early + late) // 2
        kept = count(until) - dropped
        if kept < MAX_RUNS // 2:
            early = until
        elif kept >= MAX_RUNS - 1:  # a single slot that was left over would not count as catching up
            late = until
        else:
            return timeline.backlog(cursor, until, kept)


def _span(first: Micros | None, last: Micros | None, occurrences: int) -> Span | None:
    return None if first is None or last is None else Span(first, last, occurrences)


def _source(due: DueSchedule) -> str:
    return f"s{due.epoch:x}"


def skipped_occurrences(
    now: Micros, due: DueSchedule, decision: MisfireDecision, calendars: dict[str, CalendarSpec]
) -> Iterator[SkippedOccurrence]:
    """Yield the records of what a decision leaves out."""
    trigger = RunTrigger("schedule", _source(due), now, now, now)
    if missed := decision.missed:
        cause = "Due before the schedule was saved" if missed.last < due.anchor else "No scheduler was there in time"
        message = f"{cause}, and misfire is {decision.spec.misfire}."
        yield SkippedOccurrence(due.template, trigger, RunState.MISSED, "misfire", message, missed)
    if closed := decision.closed:
        timeline = parsed.timeline(due.template.task, due.rule, due.anchor, calendars)
        message = describe_closed(decision.spec, timeline, calendars, closed)
        yield SkippedOccurrence(due.template, trigger, RunState.SKIPPED, "calendar", message, closed)


def describe_closed(spec: ScheduleSpec, timeline: Timeline, calendars: dict[str, CalendarSpec], closed: Span) -> str:
    days = {from_micros(at).astimezone(timeline.zone).date() for at in (closed.first, closed.last)}
    cause = calendars[spec.calendar or ""].why_closed(min(days)) if len(days) == 1 else "several days"
    outside = {"next": "after the schedule's end", "previous": "before the schedule's start"}.get(spec.if_closed)
    unmoved = f", and a move would land {outside}" if outside else ""
    return f"The calendar {spec.calendar} was closed ({cause}){unmoved}."
