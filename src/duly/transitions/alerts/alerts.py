"""Raising alerts, in the transaction of their cause."""

import json
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from duly.model.alerts.notify import AlertKind, Notify
from duly.model.runs.outcome import WARNING, Outcome
from duly.model.runs.overrides import MARKED
from duly.model.runs.state import RunState
from duly.store.alerts import alert_state, monitoring, outbox
from duly.store.alerts.outbox import Destination, NewAlert
from duly.store.transaction import Tx
from duly.text import format_micros
from duly.timing.instants import DAY, HOUR, Micros
from duly.transitions.alerts import unrepaired
from duly.transitions.definitions import catalog
from duly.transitions.runs.claimed import RunEnd

REMIND_EVERY = DAY
COOLDOWN_AFTER_MISS = 6 * HOUR
SYSTEM_ACTOR = "duly"
"""The name under which a reaction pauses a task."""

_DEFAULT = Notify.model_construct()


class Alert(NamedTuple):
    kind: AlertKind
    task: str
    project: str
    subject: str
    cause: str
    run_id: int | None
    to: Collection[str]


def is_news(end: RunEnd) -> bool:
    """Return whether `on_ended` has anything to do for a run whose task is not failing."""
    if end.claim is None or end.outcome.state != "succeeded":
        return True
    return _headline(end.outcome, (end.claim.task.notify or _DEFAULT).on, False, False, False) is not None


def on_ended(tx: Tx, now: Micros, ends: Sequence[RunEnd]) -> None:
    """Alert on runs that have ended. A backfill neither begins a streak of failures nor ends one."""
    if not ends:
        return
    failing = alert_state.among(tx, "failing", {end.run.task for end in ends})
    unclaimed = monitoring.run_summaries(tx, [end.run.id for end in ends if not end.claim])
    began: dict[str, int] = {}
    recovered: set[str] = set()
    new = []
    for end in ends:
        run, state = end.run, end.outcome.state
        notify = (end.claim.task.notify or _DEFAULT) if end.claim else notify_of(unclaimed[run.id].definition)
        is_backfill = run.origin == "backfill"
        was_failing = run.task in failing and not is_backfill
        is_repeat = was_failing
        if state == "failed" and unrepaired.is_own_work(run):
            is_repeat = not unrepaired.add(tx, now, run)
        has_recovered = state == "succeeded" and was_failing and unrepaired.repair(tx, run)
        if state == "failed" and not (was_failing or is_backfill):
            failing.add(run.task)
            began[run.task] = run.id
        elif has_recovered:
            failing.remove(run.task)
            began.pop(run.task, None)
            recovered.add(run.task)
        found = _headline(end.outcome, notify.on, is_repeat, has_recovered, is_backfill)
        if found and (state == "succeeded" or not end.alerted):
            kind, words = found
            subject = f"{'A backfill of ' if is_backfill else ''}{run.task} {words}"
            new.append(Alert(kind, run.task, run.project, subject, _describe_end(end), run.id, notify.to))
    alert_state.resolve(tx, "failing", recovered)
    alert_state.add(tx, now, "failing", now + REMIND_EVERY, began.items())
    post(tx, now, new)


def _headline(
    outcome: Outcome, wanted: Collection[str], is_repeat: bool, has_recovered: bool, is_backfill: bool
) -> tuple[AlertKind, str] | None:
    state = outcome.state
    if state == "failed" and ("every_failure" in wanted or ("failure" in wanted and not is_repeat)):
        return "failure", "failed again" if is_repeat else "failed"
    if has_recovered and "recovery" in wanted:
        return "recovery", "has recovered"
    if outcome.reason == WARNING and "warning" in wanted:
        return "warning", "succeeded with a warning"
    if state == "succeeded" and "success" in wanted and not is_backfill:
        return "success", "succeeded"
    if state == "cancelled" and "cancelled" in wanted:
        return "cancelled", "was cancelled"
    return None


def _describe_end(end: RunEnd) -> str:
    if end.outcome.reason == MARKED:
        return end.outcome.message or ""
    if end.outcome.reason == WARNING:
        return f"It succeeded in {format_micros(end.duration)}, with a warning: {end.outcome.message}"
    if end.outcome.state == "succeeded":
        return f"It succeeded in {format_micros(end.duration)}."
    attempt = f", on attempt {end.run.attempt}" if end.claim and end.run.attempt > 1 else ""
    path = end.run.options.cause.get("path") if end.run.options.cause else None
    return (f"{path}: " if path else "") + _cause(end.outcome.reason, end.outcome.message) + attempt


def _cause(reason: str | None, message: str | None) -> str:
    return f"{message} ({reason})" if message and reason else message or reason or "No cause was given."


def on_missed(tx: Tx, now: Micros, run_ids: Collection[int]) -> None:
    """Alert on records of missed occurrences, once for each schedule within the cooldown."""
    missed: dict[str, Alert] = {}
    for run in monitoring.run_summaries(tx, run_ids).values():
        if "missed" in (notify := notify_of(run.definition)).on:
            subject = f"{run.task} missed {'a run' if run.occurrences == 1 else f'{run.occurrences:,} runs'}"
            alert = Alert("missed", run.task, run.project, subject, _cause(run.reason, run.message), run.id, notify.to)
            missed[f"{run.task}/{run.source}"] = alert
    due = missed.keys() - alert_state.in_cooldown(tx, now, "missed", missed)
    due = alert_state.start_cooldowns(tx, now, "missed", due, now + COOLDOWN_AFTER_MISS)
    post(tx, now, [missed[key] for key in sorted(due)])


def remind(tx: Tx, now: Micros, limit: int) -> int:
    """Remind of tasks that have been failing for another day, unless a person paused them. Counts those due."""
    due = alert_state.take_due(tx, now, "failing", now + REMIND_EVERY, limit)
    health = monitoring.task_health(tx, [each.subject for each in due])
    alert_state.resolve(tx, "failing", [each.subject for each in due if each.subject not in health])
    latest = {each.subject: each.run_id or 0 for each in due}
    for name, status in health.items():
        if status.last_state == RunState.FAILED:
            latest[name] = max(latest[name], status.last_run_id or 0)
    runs = monitoring.run_summaries(tx, latest.values())
    new = []
    for each in due:
        task = health.get(each.subject)
        if task and task.paused_by in (None, SYSTEM_ACTOR) and "reminder" in (notify := notify_of(task.definition)).on:
            run = runs.get(latest[task.task])
            cause = f"It began to fail {format_micros(now - each.since)} ago, and has not succeeded since."
            run_id = run.id if run else None
            if left := unrepaired.describe(tx, task.task):
                run_id, cause = left
            elif run and run.state == RunState.FAILED:
                cause += f" Its last failure: {_cause(run.reason, run.message)}"
            subject = f"{task.task} is still failing"
            new.append(Alert("reminder", task.task, task.project, subject, cause, run_id, notify.to))
    post(tx, now, new)
    return len(due)


def post(tx: Tx, now: Micros, alerts: Sequence[Alert]) -> None:
    """Put alerts in the outbox. The log is quoted on delivery, so that many failures cost few statements here."""
    alerts = [alert for alert in alerts if alert.to]
    if not alerts:
        return
    channels = catalog.current(tx).channels
    runs = monitoring.run_summaries(tx, [alert.run_id for alert in alerts if alert.run_id])
    rows: list[tuple[NewAlert, Destination | None]] = []
    for alert in alerts:
        row = NewAlert(alert.kind, alert.task, alert.project, alert.subject, alert.cause, alert.run_id)
        if run := runs.get(alert.run_id or 0):
            row = row._replace(fencing_token=run.fencing_token, due_at=run.due_at, node=run.worker)
        named = [name for name in dict.fromkeys(alert.to) if name in channels]
        destinations = [Destination(name, via) for name in named for via in channels[name].media()]
        rows += [(row, to) for to in destinations] if destinations else [(row, None)]
    outbox.add(tx, now, rows)
    tx.signal("outbox")


@lru_cache(4096)
def notify_of(definition: str) -> Notify:
    """Parse a task's `notify` alone, so that a definition which cannot be read still gets its alert."""
    try:
        return Notify.model_validate(json.loads(definition).get("notify", {}))
    except ValueError:
        return _DEFAULT
