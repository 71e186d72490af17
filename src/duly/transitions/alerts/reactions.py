"""Reacting to a broken expectation. Whoever records the breach reacts, so no other node does."""

from collections.abc import Sequence
from typing import NamedTuple

from duly.model.alerts.expect import ExpectationRule
from duly.model.alerts.notify import Notify
from duly.store.admin import audit
from duly.store.admin.audit import AuditEvent
from duly.store.alerts import alert_state
from duly.store.definitions import tasks
from duly.store.runs import runs
from duly.store.runs.new_runs import RunTrigger
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.alerts import alerts
from duly.transitions.alerts.alerts import WATCHER, Alert
from duly.transitions.runs.enqueue import enqueue, record_ended
from duly.transitions.schedules.pause import pause_tasks

_LONGEST_CHAIN = 50


class Breach(NamedTuple):
    expectation: str
    rule: ExpectationRule
    headline: str
    """Follows the task's name in a subject."""
    message: str


class BreachTarget(NamedTuple):
    task: str
    project: str
    notify: Notify
    run_id: int | None


def react(
    tx: Tx, now: Micros, culprit: BreachTarget, found: Sequence[Breach], spell: str | None = None
) -> list[Breach]:
    """Pause, run and notify for those breaches that are new, and return them. Ending the run is the caller's part.

    A breach counts once for its run, or once for the task's `spell`. Those found together share one alert.
    """
    occasion, run_id = (spell, None) if spell else (str(culprit.run_id), culprit.run_id)
    new = [each for each in found if alert_state.add_breach(tx, now, culprit.task, each.expectation, occasion, run_id)]
    sentences = []
    for breach in new:
        sentences.append(f"{breach.message} ({breach.expectation})")
        if "pause" in breach.rule.then:
            _pause(tx, now, culprit, breach)
            sentences.append(f"The task is paused until: duly resume {culprit.task}.")
        sentences += [_start(tx, now, culprit, breach, task) for task in breach.rule.tasks]
    if told := [breach for breach in new if "notify" in breach.rule.then]:
        subject, cause = f"{culprit.task} {told[0].headline}", " ".join(sentences)
        alert = Alert("breach", culprit.task, culprit.project, subject, cause, culprit.run_id, culprit.notify.to)
        alerts.post(tx, now, [alert])
    return new


def _pause(tx: Tx, now: Micros, culprit: BreachTarget, breach: Breach) -> None:
    reason = f"{breach.message} ({breach.expectation})"
    if pause_tasks(tx, now, [culprit.task], WATCHER, reason):
        audit.record(tx, now, WATCHER, [AuditEvent("pause", "task", culprit.task, culprit.project)], reason)


def _start(tx: Tx, now: Micros, culprit: BreachTarget, breach: Breach, task: str) -> str:
    """Tells what came of it."""
    row = tasks.get(tx, task)
    if row is None or row.revision is None:
        return f"{task} was not started, as it is not deployed."
    cause = {
        "type": "breach",
        "task": culprit.task,
        "run_id": culprit.run_id,
        "expectation": breach.expectation,
        "message": breach.message,
    }
    route, occasion = tasks.run_template(row), RunTrigger("reaction", None, now, now, now)
    if _goes_round(tx, culprit.run_id, task):
        message = "Its own reaction led to this breach, so running it again could go on for ever."
        record_ended(tx, now, route, occasion, "skipped", "loop", message, extras={"cause": cause})
        return f"{task} was not started again, as that could go on for ever."
    return f"Run {enqueue(tx, now, route, occasion, extras={'cause': cause})} of {task} was queued."


def _goes_round(tx: Tx, run_id: int | None, task: str) -> bool:
    """Follows the causes back, through events and a window's chunks too."""
    for _ in range(_LONGEST_CHAIN):
        run = runs.get(tx, run_id) if run_id else None
        if run is None:
            return False
        if run.origin == "reaction" and run.task == task:
            return True
        extras = run.extras or {}
        run_id = extras.get("cause", {}).get("run_id") or extras.get("follows")
    return True
