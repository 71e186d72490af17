"""Turning due occurrences into runs.

One transaction writes each occurrence's run or record and moves the schedule's cursor past it, so no occurrence
is lost and none is doubled.

Whether a new occurrence may queue behind its task's earlier runs.
"""

import logging
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from duly.model.schedules.calendar import CalendarSpec
from duly.model.schedules.spec import ScheduleSpec
from duly.store.definitions import tasks
from duly.store.definitions.tasks import Due, RunTemplate
from duly.store.runs import runs
from duly.store.runs.new_runs import Pending, RunTrigger, missed_at, pending
from duly.store.transaction import Tx
from duly.timing.instants import MINUTE, Micros, from_micros, span
from duly.timing.timeline import Timeline
from duly.transitions.alerts import alerts
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs import end
from duly.transitions.runs.enqueue import SkippedOccurrence, Span, enqueue_many, record_ended, record_skipped
from duly.transitions.runs.stop import stop_run
from duly.transitions.schedules.plan import next_times

log = logging.getLogger(__name__)
_OUTAGE = "No scheduler was there in time"


class MisfireDecision(NamedTuple):
    """What the misfire rule makes of a schedule's due occurrences."""

    spec: ScheduleSpec
    to_run: list[RunTrigger]
    catching_up: bool
    missed: Span | None
    closed: Span | None
    position: tuple[Micros, Micros | None, Micros | None]
    """The new cursor, next_due and next_run."""


def fire_due(tx: Tx, now: Micros, limit: int) -> int:
    """Work off up to `limit` due schedules, and tell how many there were."""
    due = tasks.take_due(tx, now, limit)
    _account(tx, now, due)
    return len(due)


def flush_due(tx: Tx, now: Micros, names: Collection[str]) -> None:
    """Before a pause or an edit, so that it swallows nothing that was already due."""
    if names:
        _account(tx, now, tasks.take_due_among(tx, now, names))


def _account(tx: Tx, now: Micros, due: Sequence[Due]) -> None:
    if not due:
        return
    calendars = catalog.current(tx).calendars
    busy = pending(tx, [each.route.task for each in due])
    verdicts: dict[tuple[object, ...], MisfireDecision] = {}
    new: list[tuple[RunTemplate, RunTrigger]] = []
    unrun: list[SkippedOccurrence] = []
    positions: list[tuple[str, Micros, Micros | None, Micros | None]] = []
    for each in due:
        route = each.route
        try:
            alike = (*each[1:], route.task if _has_jitter(each.rule) else None)
            verdict = verdicts.get(alike) or verdicts.setdefault(alike, _judge(each, now, calendars))
        except Exception as error:
            _record_fault(tx, now, each, error)
            positions.append((route.task, each.cursor, now + MINUTE, None))
            continue
        positions.append((route.task, *verdict.position))
        if verdict.missed or verdict.closed:
            unrun += _unrun(now, each, verdict, calendars)
        earlier: Pending | None = None if verdict.catching_up else busy.get(route.task)
        for occasion in verdict.to_run:
            if earlier and (skip := make_way(tx, now, route, occasion, verdict.spec, earlier)):
                unrun.append(skip)
            else:
                new.append((route, occasion))
    if unrun:
        record_skipped(tx, now, unrun)
        after_outage = [each.route.task for each in unrun if each.message.startswith(_OUTAGE)]
        alerts.on_unrun(tx, now, *missed_at(tx, now, after_outage))
    enqueue_many(tx, now, new)
    tasks.advance(tx, positions)


@lru_cache(8192)
def _has_jitter(rule: str) -> bool:
    return bool(parsed.schedule(rule).jitter)


def _judge(due: Due, now: Micros, calendars: dict[str, CalendarSpec]) -> MisfireDecision:
    spec = parsed.schedule(due.rule)
    timeline = parsed.timeline(due.route.task, due.rule, due.anchor, calendars)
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


def _source(due: Due) -> str:
    return f"s{due.epoch:x}"


def _unrun(
    now: Micros, due: Due, verdict: MisfireDecision, calendars: dict[str, CalendarSpec]
) -> Iterator[SkippedOccurrence]:
    occasion = RunTrigger("schedule", _source(due), now, now, now)
    if missed := verdict.missed:
        cause = "Due before the schedule was saved" if missed.last < due.anchor else _OUTAGE
        yield SkippedOccurrence(
            due.route, occasion, "missed", "misfire", f"{cause}, and misfire is {verdict.spec.misfire}.", missed
        )
    if closed := verdict.closed:
        timeline = parsed.timeline(due.route.task, due.rule, due.anchor, calendars)
        yield SkippedOccurrence(
            due.route, occasion, "skipped", "calendar", closed_day(verdict.spec, timeline, calendars, closed), closed
        )


def closed_day(spec: ScheduleSpec, timeline: Timeline, calendars: dict[str, CalendarSpec], closed: Span) -> str:
    days = {from_micros(at).astimezone(timeline.zone).date() for at in (closed.first, closed.last)}
    cause = calendars[spec.calendar or ""].why_closed(min(days)) if len(days) == 1 else "several days"
    return f"The calendar {spec.calendar} was closed ({cause})."


def _record_fault(tx: Tx, now: Micros, due: Due, error: Exception) -> None:
    """The cursor stays, so the occurrences are accounted for once the rule works again. One record for each fault."""
    log.error("The schedule of %r cannot be worked out: %r", due.route.task, error)
    occasion = RunTrigger("schedule", f"fault{due.cursor:x}", due.cursor, now, now)
    message = f"The schedule cannot be worked out: {error!r}. Mend it and apply it again."
    if run_id := record_ended(tx, now, due.route, occasion, "failed", "bad_schedule", message):
        end.count_failure(tx, now, due.route.task, run_id)
        alerts.on_unrun(tx, now, run_id)


def make_way(
    tx: Tx, now: Micros, route: RunTemplate, occasion: RunTrigger, spec: ScheduleSpec, pending: Pending
) -> SkippedOccurrence | None:
    """The skip, where it may not."""
    if pending.started and spec.overlap_policy == "skip":
        return SkippedOccurrence(route, occasion, "skipped", "overlap", "An earlier run had started and not ended.")
    if spec.queue_limit is not None and pending.waiting >= spec.queue_limit:
        message = f"{spec.queue_limit} earlier runs were still waiting to start."
        return SkippedOccurrence(route, occasion, "skipped", "max_queued", message)
    if pending.started and spec.overlap_policy == "replace":
        for run in runs.pending_of(tx, [route.task], lock=True):
            if run.claims and run.origin != "backfill":
                stop_run(tx, now, run, "cancelled", "replaced", "A later occurrence took its place.")
    return None
