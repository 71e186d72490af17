"""`success_every`: tasks that go too long without a success, whatever the reason."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from duly.model.alerts.expect import DurationRule
from duly.store.alerts import monitoring
from duly.store.alerts.monitoring import TaskHealth
from duly.store.transaction import Tx
from duly.timing.durations import format_duration
from duly.timing.instants import Micros, span
from duly.transitions.alerts import alerts, expectations, reactions
from duly.transitions.alerts.reactions import Breach, BreachTarget
from duly.transitions.definitions import catalog, parsed


class SuccessDeadline(NamedTuple):
    record: TaskHealth
    broken: DurationRule | None
    look_again_at: Micros
    """Nothing but a change of the definitions can bring a breach before this."""


def candidates(tx: Tx) -> set[str]:
    return {*monitoring.watched_tasks(tx, "success_every"), *_entry_rules(tx)}


def outlooks(tx: Tx, now: Micros, names: Collection[str]) -> Iterator[SuccessDeadline]:
    """While a timetable is active, its entry's rule stands in for the task's, and counts from its start or resume."""
    of_entries = _entry_rules(tx)
    active = monitoring.active_timetables(tx) if of_entries else {}
    for record in monitoring.records(tx, names).values():
        own, entries = _own_rules(record), of_entries.get(record.task, [])
        if record.paused_at or not (own or entries):
            continue
        since = max(record.last_success_at or record.changed_at, record.resumed_at or 0)
        counted = [(rule, max(since, active[timetable])) for timetable, rule in entries if timetable in active]
        deadlines = {rule: start + span(rule.limit) for rule, start in counted or [(rule, since) for rule in own]}
        afresh = [now + span(rule.limit) for rule in (*own, *(rule for _, rule in entries))]
        broken = next((rule for rule, deadline in deadlines.items() if deadline < now), None)
        yield SuccessDeadline(record, broken, min(at for at in (*deadlines.values(), *afresh) if at >= now))


def _own_rules(record: TaskHealth) -> list[DurationRule]:
    try:
        expect = parsed.definition(record.work).expect
    except ValueError:  # its runs fail with this
        return []
    return [expect.success_every] if expect and expect.success_every else []


def _entry_rules(tx: Tx) -> dict[str, list[tuple[str, DurationRule]]]:
    """By task, each with its timetable."""
    rules: dict[str, list[tuple[str, DurationRule]]] = {}
    for name, timetable in catalog.current(tx).timetables.items():
        for entry in timetable.entries:
            if entry.expect and entry.expect.success_every and not entry.skip:
                rules.setdefault(entry.task, []).append((name, entry.expect.success_every))
    return rules


def enforce(tx: Tx, now: Micros, names: Collection[str]) -> None:
    for record, rule, _ in outlooks(tx, now, names):
        if rule:
            last, limit = record.last_success_at, format_duration(rule.limit)
            state = "It has never succeeded" if last is None else f"It last succeeded {alerts.length(now - last)} ago"
            message = f"{state}, and should succeed every {limit}."
            breach = Breach("success_every", rule, f"has not succeeded for {limit}", message)
            culprit = BreachTarget(record.task, record.project, alerts.notify_of(record.work), record.last_run_id)
            reactions.react(tx, now, culprit, [breach], expectations.failure_streak(record))
