"""Turning the due occurrences of timed schedules into runs.

One transaction writes each occurrence's run or record and moves the schedule's cursor past it, so no occurrence
is lost and none is doubled.
"""

import logging
from collections import deque
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from duly.model.runs.options import StopRequest
from duly.store.definitions import tasks
from duly.store.definitions.tasks import DueSchedule, RunTemplate
from duly.store.dialects.base import LockTimeout
from duly.store.runs import new_runs, runs
from duly.store.runs.new_runs import RunTrigger
from duly.store.transaction import Tx
from duly.text import error_words
from duly.timing.instants import MINUTE, Micros
from duly.transitions.alerts import alerts
from duly.transitions.backlog import Batch, CatchUpNeeded
from duly.transitions.definitions import catalog, parsed
from duly.transitions.runs.enqueue import SkippedOccurrence, enqueue, enqueue_many, record_skipped
from duly.transitions.runs.stop import stop_run
from duly.transitions.schedules.misfire import MAX_RUNS, MisfireDecision, decide, skipped_occurrences
from duly.transitions.schedules.overlap import OverlapCheck

log = logging.getLogger(__name__)

_SCHEDULES_PER_CATCH_UP = 100


class Fired(NamedTuple):
    behind: list[str]
    """The tasks that have more to catch up than the batch could take."""
    busy: set[str]
    """Those that were left out, since another transaction holds a run that they would replace."""


def fire_due(tx: Tx, now: Micros, limit: int) -> bool:
    """Fire a batch of the due schedules, longest overdue first. Returns whether any has moved on."""
    due = tasks.lock_due(tx, now, limit)
    moved = len(due) > len(_fire(tx, now, due).busy)
    if due and due[0].next_due < now - MINUTE:  # those that are on time need not wait for the catch-up after an outage
        on_time = tasks.lock_due(tx, now, limit, after=now - MINUTE)
        moved |= len(on_time) > len(_fire(tx, now, on_time).busy)
    return moved


def fire_among(tx: Tx, now: Micros, names: Collection[str]) -> Fired:
    """Fire a batch of what is due of these tasks."""
    return _fire(tx, now, tasks.lock_due_among(tx, now, names) if names else ())


def flush_due(tx: Tx, now: Micros, names: Collection[str]) -> None:
    """Fire all that is due of these tasks, before a change that would otherwise lose it."""
    behind, busy = fire_among(tx, now, names)
    if behind:
        raise CatchUpNeeded(_catch_up(names))
    if busy:
        raise LockTimeout


def _catch_up(names: Collection[str]) -> Batch:
    left = deque(sorted(names))

    def batch(tx: Tx) -> bool:
        tx.lock("definitions")
        some = [left.popleft() for _ in range(min(len(left), _SCHEDULES_PER_CATCH_UP))]
        left.extendleft(reversed(fire_among(tx, tx.now, some).behind))
        return bool(left)

    return batch


def _fire(tx: Tx, now: Micros, due: Sequence[DueSchedule]) -> Fired:
    if not due:
        return Fired([], set())
    decided, behind = _decide_batch(tx, now, due)
    calendars = catalog.current(tx).calendars
    checked = {each.template.task: it.spec for each, it in decided if it.to_run and not it.catching_up}
    overlap = OverlapCheck(tx, now, checked)
    new: list[tuple[RunTemplate, RunTrigger]] = []
    skipped: list[SkippedOccurrence] = []
    missed_in_outage: list[str] = []
    positions: list[tuple[str, Micros, Micros | None, Micros | None]] = []
    for each, decision in decided:
        if (task := each.template.task) in overlap.busy:
            continue
        positions.append((task, *decision.position))
        if decision.missed or decision.closed:
            skipped += skipped_occurrences(now, each, decision, calendars)
            if decision.missed and decision.missed.last >= each.anchor:
                missed_in_outage.append(task)
        for trigger in decision.to_run:
            if task in checked and (skip := overlap.apply(each.template, trigger)):
                skipped.append(skip)
            else:
                new.append((each.template, trigger))
    if skipped:
        record_skipped(tx, now, skipped)
        alerts.on_missed(tx, now, new_runs.missed_at(tx, now, missed_in_outage))
    enqueue_many(tx, now, new)
    tasks.advance(tx, positions)
    return Fired(behind, overlap.busy)


def _decide_batch(
    tx: Tx, now: Micros, due: Sequence[DueSchedule]
) -> tuple[list[tuple[DueSchedule, MisfireDecision]], list[str]]:
    """Return the decisions that fit into one transaction, and the tasks that they leave behind."""
    calendars, pauses = catalog.current(tx).calendars, catalog.current(tx).timed_pauses
    known: dict[tuple[object, ...], MisfireDecision] = {}
    decided, behind, budget = [], [], MAX_RUNS
    for each in due:
        task = each.template.task
        try:
            if budget <= 0 and parsed.schedule(each.rule).misfire == "run_all":
                behind.append(task)
                continue
            is_unique = _has_jitter(each.rule) or task in pauses
            alike = (each.rule, each.anchor, each.epoch, each.cursor, each.paused_after(now), is_unique and task)
            decision = known.get(alike) or known.setdefault(alike, decide(each, now, calendars, pauses.get(task, ())))
        except Exception as error:
            _record_error(tx, now, each, error)
            continue
        decided.append((each, decision))
        if decision.catching_up:
            budget -= len(decision.to_run)
            if (next_due := decision.position[1]) is not None and next_due <= now:
                behind.append(task)
    return decided, behind


@lru_cache(8192)
def _has_jitter(rule: str) -> bool:
    return bool(parsed.schedule(rule).jitter)


def _record_error(tx: Tx, now: Micros, due: DueSchedule, error: Exception) -> None:
    """Fail one run for a broken schedule. Its cursor stays, so the occurrences are accounted for once it works."""
    log.error("The schedule of %r cannot be computed: %r", due.template.task, error)
    run_id = enqueue(tx, now, due.template, RunTrigger("schedule", f"fault{due.cursor:x}", due.cursor, now, now))
    if run_id and (run := runs.get(tx, run_id)):
        message = f"The schedule cannot be computed: {error_words(error)}. Fix it and apply it again."
        stop_run(tx, now, run, StopRequest("failed", "bad_schedule", message))
    tasks.advance(tx, [(due.template.task, due.cursor, None if due.paused_after(now) else now + MINUTE, None)])
