"""Raising alerts, in the transaction of their cause."""

import json
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from duly.model.alerts.notify import AlertKind, Notify
from duly.store.alerts import alert_state, monitoring, outbox
from duly.store.alerts.outbox import Destination
from duly.store.transaction import Tx
from duly.timing.durations import format_duration
from duly.timing.instants import DAY, HOUR, SECOND, Micros, from_micros
from duly.transitions.definitions import catalog
from duly.transitions.runs.attempt import Ended

REMIND_EVERY = DAY
QUIET_AFTER_MISS = 6 * HOUR
WATCHER = "duly"
"""The name under which a reaction pauses a task."""
_DEFAULT = Notify.model_construct()
_TOLD = "runs whose failure was told"


class Alert(NamedTuple):
    kind: AlertKind
    task: str
    project: str
    subject: str
    cause: str
    run_id: int | None
    to: Collection[str]


class _End(NamedTuple):
    run_id: int
    task: str
    project: str
    state: str
    cause: str
    notify: Notify
    is_backfill: bool


def on_ended(tx: Tx, now: Micros, ended: Sequence[Ended]) -> None:
    """Runs that have ended for good, after their standings were updated."""
    if not ended:
        return
    failing = alert_state.among(tx, "failing", {each.claim.order.task for each in ended})
    troubled = failing | {each.claim.order.task for each in ended if each.outcome.state != "succeeded"}
    ends = [_end_of(each) for each in ended if each.claim.task.notify or each.claim.order.task in troubled]
    if ends:
        _report(tx, now, ends, failing)


def on_unrun(tx: Tx, now: Micros, *run_ids: int) -> None:
    """Rows that were written as missed, or as failed before they could start."""
    missed: dict[str, Alert] = {}
    for run_id, run in monitoring.endings(tx, run_ids).items() if run_ids else ():
        if run.extras and "draft" in json.loads(run.extras):
            continue
        notify, cause = notify_of(run.work), _cause(run.reason, run.message)
        if run.state == "failed":
            end = _End(run_id, run.task, run.project, "failed", cause, notify, run.origin == "backfill")
            _report(tx, now, [end], alert_state.among(tx, "failing", [run.task]))
        elif run.state == "missed" and "missed" in notify.on:
            subject = f"{run.task} missed {'a run' if run.occurrences == 1 else f'{run.occurrences:,} runs'}"
            missed[f"{run.task}/{run.source}"] = Alert(
                "missed", run.task, run.project, subject, cause, run_id, notify.to
            )
    quiet = alert_state.in_cooldown(tx, now, "missed", missed)
    news = [
        source
        for source in sorted(missed.keys() - quiet)
        if alert_state.start_cooldown(tx, now, "missed", source, now + QUIET_AFTER_MISS)
    ]
    post(tx, now, [missed[source] for source in news])


def told_of(tx: Tx, run_id: int) -> None:
    """The cause of this run's end has been reported as a breach, so the end itself raises no second alert."""
    tx.memo.setdefault(_TOLD, set()).add(run_id)


def _end_of(ended: Ended) -> _End:
    order, outcome = ended.claim.order, ended.outcome
    if outcome.state == "succeeded":
        cause = f"It succeeded in {length(ended.ended_at - ended.started_at)}."
    else:
        cause = _cause(outcome.reason, outcome.message) + (f", on attempt {order.attempt}" * (order.attempt > 1))
    notify = ended.claim.task.notify or _DEFAULT
    return _End(order.id, order.task, order.project, outcome.state, cause, notify, order.origin == "backfill")


def _cause(reason: str | None, message: str | None) -> str:
    return f"{message} ({reason})" if message and reason else message or reason or "No cause was given."


def _report(tx: Tx, now: Micros, ends: Sequence[_End], failing: set[str]) -> None:
    """A backfill works beside the schedule: it neither begins a spell of failures nor ends one."""
    told = tx.memo.get(_TOLD, ())
    began: dict[str, int] = {}
    recovered: set[str] = set()
    new = []
    for end in ends:
        was_failing = end.task in failing and not end.is_backfill
        if end.state == "failed" and not (was_failing or end.is_backfill):
            failing.add(end.task)
            began[end.task] = end.run_id
        elif end.state == "succeeded" and was_failing:
            failing.remove(end.task)
            began.pop(end.task, None)
            recovered.add(end.task)
        if (news := _news(end, was_failing)) and not (end.state != "succeeded" and end.run_id in told):
            subject = f"{'A backfill of ' if end.is_backfill else ''}{end.task} {news[1]}"
            new.append(Alert(news[0], end.task, end.project, subject, end.cause, end.run_id, end.notify.to))
    alert_state.end(tx, "failing", recovered)
    alert_state.add(tx, now, "failing", now + REMIND_EVERY, began.items())
    post(tx, now, new)


def _news(end: _End, was_failing: bool) -> tuple[AlertKind, str] | None:
    wanted = end.notify.on
    if end.state == "failed" and ("every_failure" in wanted or ("failure" in wanted and not was_failing)):
        return "failure", "failed again" if was_failing else "failed"
    if end.state == "succeeded" and was_failing and "recovery" in wanted:
        return "recovery", "has recovered"
    if end.state == "succeeded" and "success" in wanted and not end.is_backfill:
        return "success", "succeeded"
    if end.state == "cancelled" and "cancelled" in wanted:
        return "cancelled", "was cancelled"
    return None


def remind(tx: Tx, now: Micros, limit: int) -> int:
    """Of tasks that have been failing for another day. Whoever has paused one knows. Tells how many were due."""
    due = alert_state.take_due(tx, now, "failing", now + REMIND_EVERY, limit)
    records = monitoring.records(tx, [each.subject for each in due])
    alert_state.end(tx, "failing", [each.subject for each in due if each.subject not in records])
    latest = {each.subject: each.run_id for each in due}
    for task, record in records.items():
        if record.last_state == "failed":
            latest[task] = max(latest[task], record.last_run_id or 0)
    runs = monitoring.endings(tx, latest.values())
    new = []
    for each in due:
        found = records.get(each.subject)
        if found and found.paused_by in (None, WATCHER) and "reminder" in (notify := notify_of(found.work)).on:
            run = runs.get(latest[found.task])
            cause = f"It began to fail {length(now - each.since)} ago, and has not succeeded since."
            if run and run.state == "failed":
                cause += f" Its last failure: {_cause(run.reason, run.message)}"
            subject, run_id = f"{found.task} is still failing", latest[found.task] if run else None
            new.append(Alert("reminder", found.task, found.project, subject, cause, run_id, notify.to))
    post(tx, now, new)
    return len(due)


def post(tx: Tx, now: Micros, alerts: Sequence[Alert]) -> None:
    """The log is quoted on delivery, so that many failures at once cost this transaction few statements."""
    alerts = [alert for alert in alerts if alert.to]
    if not alerts:
        return
    channels = catalog.current(tx).channels
    runs = outbox.run_facts(tx, [alert.run_id for alert in alerts if alert.run_id])
    rows: list[tuple[tuple[object, ...], Destination | None]] = []
    for alert in alerts:
        facts = (*alert[:-1], *runs.get(alert.run_id or 0, (None, None, None)))
        named = [name for name in dict.fromkeys(alert.to) if name in channels]
        lanes = [Destination(name, via) for name in named for via in channels[name].media()]
        rows += [(facts, lane) for lane in lanes] if lanes else [(facts, None)]
    outbox.add(tx, now, rows)
    tx.signal("outbox")


@lru_cache(4096)
def notify_of(work: str) -> Notify:
    """Read apart from the rest of the task: that a definition cannot be read is worth an alert too."""
    try:
        return Notify.model_validate(json.loads(work).get("notify", {}))
    except ValueError:
        return _DEFAULT


def length(micros: Micros) -> str:
    """A measured time, as exact as a sentence needs it."""
    unit = SECOND if micros >= 10 * SECOND else 1000
    return format_duration(from_micros(round(micros / unit) * unit) - from_micros(0))
