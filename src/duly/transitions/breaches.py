"""Reacting to a broken expectation. Whoever records the breach reacts, so no other node does."""

from collections.abc import Sequence
from typing import NamedTuple

from duly.model.expect import Rule
from duly.model.notify import Notify
from duly.store import audit, runs, tasks, troubles
from duly.store.audit import Deed
from duly.store.orders import Occasion
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions import alerts, orders, pausing
from duly.transitions.alerts import WATCHER, Alert

_LONGEST_CHAIN = 50


class Breach(NamedTuple):
    expectation: str
    rule: Rule
    headline: str
    """Follows the task's name in a subject."""
    message: str


class Culprit(NamedTuple):
    task: str
    project: str
    notify: Notify
    run_id: int | None


def react(tx: Tx, now: Micros, culprit: Culprit, found: Sequence[Breach], spell: str | None = None) -> list[Breach]:
    """Pause, run and notify for those breaches that are new, and return them. Ending the run is the caller's part.

    A breach counts once for its run, or once for the task's `spell`. Those found together share one alert.
    """
    occasion, run_id = (spell, None) if spell else (str(culprit.run_id), culprit.run_id)
    new = [each for each in found if troubles.add_breach(tx, now, culprit.task, each.expectation, occasion, run_id)]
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


def _pause(tx: Tx, now: Micros, culprit: Culprit, breach: Breach) -> None:
    reason = f"{breach.message} ({breach.expectation})"
    if pausing.pause(tx, now, [culprit.task], WATCHER, reason):
        audit.record(tx, now, WATCHER, [Deed("pause", "task", culprit.task, culprit.project)], reason)


def _start(tx: Tx, now: Micros, culprit: Culprit, breach: Breach, task: str) -> str:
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
    route, occasion = tasks.route_of(row), Occasion("reaction", None, now, now, now)
    if _goes_round(tx, culprit.run_id, task):
        message = "Its own reaction led to this breach, so running it again could go on for ever."
        orders.record(tx, now, route, occasion, "skipped", "loop", message, extras={"cause": cause})
        return f"{task} was not started again, as that could go on for ever."
    return f"Run {orders.place(tx, now, route, occasion, extras={'cause': cause})} of {task} was queued."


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
