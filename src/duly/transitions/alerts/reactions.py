"""Reacting to a breached expectation. The node that records the breach reacts, so no other does."""

from collections.abc import Sequence
from typing import NamedTuple

from duly.model.alerts.expect import ExpectationRule
from duly.model.alerts.notify import Notify
from duly.model.runs.options import Cause, RunOptions
from duly.model.runs.state import RunState
from duly.store.admin import audit
from duly.store.admin.audit import AuditEvent
from duly.store.alerts import alert_state
from duly.store.definitions import tasks
from duly.store.dialects.base import LockTimeout
from duly.store.runs import runs
from duly.store.runs.new_runs import RunTrigger
from duly.store.tables.alerts import BreachRecord
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.alerts import alerts
from duly.transitions.alerts.alerts import SYSTEM_ACTOR, Alert
from duly.transitions.runs.enqueue import SkippedOccurrence, enqueue, record_one_skipped
from duly.transitions.schedules.pause import pause_tasks

_LONGEST_CHAIN = 50


class Breach(NamedTuple):
    expectation: str
    rule: ExpectationRule
    headline: str
    """Follows the task's name in a subject."""
    message: str


class BreachTarget(NamedTuple):
    """The task, and perhaps the run, that breached an expectation."""

    task: str
    project: str
    notify: Notify
    run_id: int | None
    business_date: str | None = None
    """Passed on to the runs that a reaction starts."""


def react(
    tx: Tx, now: Micros, target: BreachTarget, found: Sequence[Breach], streak: str | None = None
) -> list[Breach]:
    """Pause, run and notify for those breaches that are new, and return them. Ending the run is the caller's part.

    A breach counts once for its run, or once for the task's `streak`. Those found together share one alert.
    """
    key, run_id = (streak, None) if streak else (str(target.run_id), target.run_id)
    records = (BreachRecord(target.task, each.expectation, key, run_id, now, each.message) for each in found)
    new = [each for each, record in zip(found, records, strict=True) if alert_state.add_breach(tx, record)]
    sentences = []
    for breach in new:
        sentences.append(reason := f"{breach.message} ({breach.expectation})")
        if "pause" in breach.rule.then:
            # The caller holds runs, which come later in the lock order, so it must not wait for the task.
            if not tasks.try_lock(tx, [target.task]) and tasks.get(tx, target.task):
                raise LockTimeout
            if pause_tasks(tx, now, [target.task], SYSTEM_ACTOR, reason):
                audit.record(tx, now, SYSTEM_ACTOR, [AuditEvent("pause", "task", target.task, target.project)], reason)
            sentences.append(f"The task is paused until: duly resume {target.task}.")
        sentences += [_start(tx, now, target, breach, task) for task in breach.rule.tasks]
    if notified := [breach for breach in new if "notify" in breach.rule.then]:
        subject, cause = f"{target.task} {notified[0].headline}", " ".join(sentences)
        alert = Alert("breach", target.task, target.project, subject, cause, target.run_id, target.notify.to)
        alerts.post(tx, now, [alert])
    return new


def _start(tx: Tx, now: Micros, target: BreachTarget, breach: Breach, name: str) -> str:
    """Queue a task as a reaction, and return a sentence on what came of it."""
    task = tasks.get(tx, name)
    if task is None or task.revision is None:
        return f"{name} was not started, as it is not deployed."
    cause: Cause = {
        "type": "breach",
        "task": target.task,
        "run_id": target.run_id,
        "expectation": breach.expectation,
        "message": breach.message,
    }
    template, trigger = (
        tasks.run_template(task),
        RunTrigger("reaction", None, now, now, now, business_date=target.business_date),
    )
    if _would_loop(tx, target.run_id, name):
        message = "Its own reaction led to this breach, so running it again could loop forever."
        skipped = SkippedOccurrence(template, trigger, RunState.SKIPPED, "loop", message)
        record_one_skipped(tx, now, skipped, RunOptions(cause=cause))
        return f"{name} was not started again, as that could loop forever."
    return f"Run {enqueue(tx, now, template, trigger, RunOptions(cause=cause))} of {name} was queued."


def _would_loop(tx: Tx, run_id: int | None, task: str) -> bool:
    """Follow a run's causes back, through events and a window's chunks too, to a reaction of this task."""
    for _ in range(_LONGEST_CHAIN):
        run = runs.get(tx, run_id) if run_id else None
        if run is None:
            return False
        if run.origin == "reaction" and run.task == task:
            return True
        cause = run.options.cause
        run_id = (cause["run_id"] if cause else None) or run.options.first_chunk_id
    return True
