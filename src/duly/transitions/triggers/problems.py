"""Noting what keeps a file or webhook trigger from working, and alerting on it once."""

from duly.model.alerts.notify import AlertKind
from duly.store.alerts import monitoring
from duly.store.tables.triggers import TriggerRecord
from duly.store.transaction import Tx
from duly.store.triggers import status
from duly.timing.instants import MINUTE, SECOND, Micros
from duly.transitions.alerts import alerts
from duly.transitions.alerts.alerts import Alert

GRACE = 10 * SECOND
"""How long a problem may last before it is reported, so that a network folder's hiccup wakes nobody."""
NO_WORKER_GRACE = MINUTE


def note(tx: Tx, now: Micros, trigger: TriggerRecord, problem: str | None) -> None:
    """Set or clear the problem of a locked trigger. Clearing one that was reported announces the recovery."""
    if problem == trigger.problem:
        return
    if problem:
        status.update(tx, trigger.id, problem=problem, problem_since=trigger.problem_since if trigger.problem else now)
        return
    status.update(tx, trigger.id, problem=None, problem_since=None, alerted=False)
    if trigger.alerted:
        _post(tx, trigger, "recovery", {"recovery"}, "works again", f"This is over: {trigger.problem}")


def is_due(now: Micros, trigger: TriggerRecord) -> bool:
    """Return whether a trigger has a problem that is now to be reported."""
    grace = GRACE if trigger.node else NO_WORKER_GRACE
    return bool(trigger.problem) and not trigger.alerted and now - (trigger.problem_since or 0) >= grace


def report(tx: Tx, now: Micros, task: str) -> None:
    trigger = status.get(tx, task, lock=True)
    if trigger and is_due(now, trigger):
        status.update(tx, trigger.id, alerted=True)
        if trigger.node:
            _post(tx, trigger, "failure", {"failure", "every_failure"}, "does not work", trigger.problem or "")
        else:
            _post(tx, trigger, "unserved", {"unserved"}, "has no worker", trigger.problem or "")


def _post(tx: Tx, trigger: TriggerRecord, kind: AlertKind, events: set[str], words: str, cause: str) -> None:
    for task in monitoring.task_health(tx, [trigger.task or ""]).values():
        if events.intersection((notify := alerts.notify_of(task.definition)).on):
            subject = f"The trigger of {task.task} {words}"
            alerts.post(tx, tx.now, [Alert(kind, task.task, task.project, subject, cause, None, notify.to)])
