"""Turning the due occurrences of timed schedules into runs.

One transaction writes each occurrence's run or record and moves the schedule's cursor past it, so no occurrence
is lost and none is doubled.
"""

import logging
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from duly.model.runs.options import StopRequest
from duly.model.runs.state import RunState
from duly.model.schedules.calendar import CalendarSpec
from duly.model.schedules.spec import ScheduleSpec
from duly.store.definitions import tasks
from duly.store.definitions.tasks import DueSchedule, RunTemplate
from duly.store.runs import new_runs, runs
from duly.store.runs.new_runs import PendingCounts, RunTrigger
from duly.store.transaction import Tx
from duly.timing.instants import MINUTE, Micros, from_micros, span
from duly.timing.timeline import Timeline
from duly.transitions.alerts import alerts
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs.enqueue import SkippedOccurrence, Span, enqueue, enqueue_many, record_skipped
from duly.transitions.runs.stop import stop_run
from duly.transitions.schedules.plan import next_times

log = logging.getLogger(__name__)


class MisfireDecision(NamedTuple):
    """Which of a schedule's due occurrences run, and which are missed or fall on closed days."""

    spec: ScheduleSpec
    to_run: list[RunTrigger]
    catching_up: bool
    missed: Span | None
    closed: Span | None
    position: tuple[Micros, Micros | None, Micros | None]
    """The new cursor, next_due and next_run."""


def fire_due(tx: Tx, now: Micros, limit: int) -> int:
    """Fire up to `limit` due schedules, and return how many there were."""
    due = tasks.lock_due(tx, now, limit)
    _fire(tx, now, due)
    return len(due)


def flush_due(tx: Tx, now: Micros, names: Collection[str]) -> None:
    """Fire these tasks' due schedules before a pause or an edit, which would otherwise lose what was due."""
    if names:
        _fire(tx, now, tasks.lock_due_among(tx, now, names))


def _fire(tx: Tx, now: Micros, due: Sequence[DueSchedule]) -> None:
    if not due:
        return
    calendars = catalog.current(tx).calendars
    pending = new_runs.count_pending(tx, [each.template.task for each in due])
    decisions: dict[tuple[object, ...], MisfireDecision] = {}
    new: list[tuple[RunTemplate, RunTrigger]] = []
    skipped: list[SkippedOccurrence] = []
    missed_in_outage: list[str] = []
    positions: list[tuple[str, Micros, Micros | None, Micros | None]] = []
    for each in due:
        task = each.template.task
        try:
            alike = (each.rule, each.anchor, each.epoch, each.cursor, task if _has_jitter(each.rule) else None)
            decision = decisions.get(alike) or decisions.setdefault(alike, _decide(each, now, calendars))
        except Exception as error:
            _record_error(tx, now, each, error)
            positions.append((task, each.cursor, now + MINUTE, None))
            continue
        positions.append((task, *decision.position))
        if decision.missed or decision.closed:
            skipped += _skipped(now, each, decision, calendars)
            if decision.missed and decision.missed.last >= each.anchor:
                missed_in_outage.append(task)
        earlier = None if decision.catching_up else pending.get(task)
        for trigger in decision.to_run:
            if earlier and (skip := apply_overlap(tx, now, each.template, trigger, decision.spec, earlier)):
                skipped.append(skip)
            else:
                new.append((each.template, trigger))
    if skipped:
        record_skipped(tx, now, skipped)
        alerts.on_missed(tx, now, new_runs.missed_at(tx, now, missed_in_outage))
    enqueue_many(tx, now, new)
    tasks.advance(tx, positions)


@lru_cache(8192)
def _has_jitter(rule: str) -> bool:
    return bool(parsed.schedule(rule).jitter)


def _decide(due: DueSchedule, now: Micros, calendars: dict[str, CalendarSpec]) -> MisfireDecision:
    spec = parsed.schedule(due.rule)
    timeline = parsed.timeline(due.template.task, due.rule, due.anchor, calendars)
    backlog = timeline.backlog(due.cursor, now, spec.catchup_limit if spec.misfire == "run_all" else 1)
    slots = backlog.latest
    missed = _span(backlog.earlier_first, backlog.earlier_last, backlog.earlier)
    late = bool(slots) and now - slots[0].due > span(spec.grace)
    if late and spec.misfire == "skip":
        missed = Span(missed.first if missed else slots[0].at, slots[0].at, backlog.earlier + 1)
        slots = []
    cursor = due.cursor if backlog.last is None else backlog.last
    return MisfireDecision(
        spec,
        [RunTrigger("schedule", _source(due), slot.at, slot.due, slot.nominal) for slot in slots],
        spec.misfire == "run_all" and (late or len(slots) > 1 or missed is not None),
        missed,
        _span(backlog.closed_first, backlog.closed_last, backlog.closed),
        (cursor, *next_times(timeline, cursor)),
    )


def _span(first: Micros | None, last: Micros | None, occurrences: int) -> Span | None:
    return None if first is None or last is None else Span(first, last, occurrences)


def _source(due: DueSchedule) -> str:
    return f"s{due.epoch:x}"


def _skipped(
    now: Micros, due: DueSchedule, decision: MisfireDecision, calendars: dict[str, CalendarSpec]
) -> Iterator[SkippedOccurrence]:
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
    return f"The calendar {spec.calendar} was closed ({cause})."


def apply_overlap(
    tx: Tx, now: Micros, template: RunTemplate, trigger: RunTrigger, spec: ScheduleSpec, pending: PendingCounts
) -> SkippedOccurrence | None:
    """Apply `overlap` and `max_queued` to a new occurrence. Returns its skip, or None if it may be queued."""
    if pending.started and spec.overlap_policy == "skip":
        message = "An earlier run had started and not ended."
        return SkippedOccurrence(template, trigger, RunState.SKIPPED, "overlap", message)
    if spec.queue_limit is not None and pending.waiting >= spec.queue_limit:
        message = f"{spec.queue_limit} earlier runs were still waiting to start."
        return SkippedOccurrence(template, trigger, RunState.SKIPPED, "max_queued", message)
    if pending.started and spec.overlap_policy == "replace":
        for run in runs.pending_of(tx, [template.task], lock=True):
            if run.fencing_token and run.origin != "backfill":
                stop_run(tx, now, run, StopRequest("cancelled", "replaced", "A later occurrence took its place."))
    return None


def _record_error(tx: Tx, now: Micros, due: DueSchedule, error: Exception) -> None:
    """Fail one run for a broken schedule. Its cursor stays, so the occurrences are accounted for once it works."""
    log.error("The schedule of %r cannot be worked out: %r", due.template.task, error)
    run_id = enqueue(tx, now, due.template, RunTrigger("schedule", f"fault{due.cursor:x}", due.cursor, now, now))
    if run_id and (run := runs.get(tx, run_id)):
        message = f"The schedule cannot be worked out: {error!r}. Fix it and apply it again."
        stop_run(tx, now, run, StopRequest("failed", "bad_schedule", message))
