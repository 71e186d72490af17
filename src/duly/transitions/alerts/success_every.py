"""`success_every`: tasks that go too long without a success, whatever the reason."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from duly.model.alerts.expect import SuccessRule
from duly.store.alerts import monitoring
from duly.store.alerts.monitoring import TaskHealth
from duly.store.transaction import Tx
from duly.text import format_micros
from duly.timing.dst import day_start, local_day
from duly.timing.durations import format_duration
from duly.timing.instants import Micros, span
from duly.timing.rules import MAX_INSTANT
from duly.timing.zones import zone
from duly.transitions.alerts import alerts, expectations, reactions
from duly.transitions.alerts.reactions import Breach, BreachTarget
from duly.transitions.definitions import catalog, parsed


class SuccessDeadline(NamedTuple):
    health: TaskHealth
    broken: SuccessRule | None
    check_again_at: Micros
    """Nothing but a change of the definitions can bring a breach before this."""


def candidates(tx: Tx) -> set[str]:
    return {*monitoring.tasks_expecting_success(tx), *_entry_rules(tx)}


def deadlines(tx: Tx, now: Micros, names: Collection[str]) -> Iterator[SuccessDeadline]:
    """Check tasks. An active timetable's entry replaces the task's rule, and counts from its start or resume."""
    of_entries = _entry_rules(tx)
    active = monitoring.active_timetables(tx) if of_entries else {}
    for task in monitoring.task_health(tx, names).values():
        own, entries = _own_rules(task), of_entries.get(task.task, [])
        if task.paused_at or not (own or entries):
            continue
        since = max(task.last_success_at or task.changed_at, task.resumed_at or 0)
        counted = [(rule, max(since, active[timetable])) for timetable, rule in entries if timetable in active]
        due = {
            rule: _limit_from(tx, start, rule, task.timezone)
            for rule, start in counted or [(rule, since) for rule in own]
        }
        from_now = [now + span(rule.limit) for rule in (*own, *(rule for _, rule in entries))]
        broken = next((rule for rule, deadline in due.items() if deadline < now), None)
        yield SuccessDeadline(task, broken, min(at for at in (*due.values(), *from_now) if at >= now))


def _limit_from(tx: Tx, start: Micros, rule: SuccessRule, timezone: str) -> Micros:
    """Return when the limit runs out. With a calendar, only the time on open days counts."""
    left, local = span(rule.limit), zone(timezone)
    if (calendar := catalog.current(tx).calendars.get(rule.calendar or "")) is None:
        return start + left
    day = calendar.open_days.first(local_day(start, local))
    while day is not None:
        start, midnight = max(start, day_start(day, local)), day_start(day + 1, local)
        if start + left < midnight:
            return start + left
        left, day = left - (midnight - start), calendar.open_days.first(day + 1)
    return MAX_INSTANT


def _own_rules(task: TaskHealth) -> list[SuccessRule]:
    try:
        expect = parsed.definition(task.definition).expect
    except ValueError:  # its runs fail with this
        return []
    return [expect.success_every] if expect and expect.success_every else []


def _entry_rules(tx: Tx) -> dict[str, list[tuple[str, SuccessRule]]]:
    """Return the rules of timetable entries by task, each with its timetable."""
    rules: dict[str, list[tuple[str, SuccessRule]]] = {}
    for name, stored in catalog.current(tx).stored_timetables.items():
        for entry in timetable.entries if (timetable := stored.with_expectations()) else ():
            if entry.expect and entry.expect.success_every and not entry.skip:
                rules.setdefault(entry.task, []).append((name, entry.expect.success_every))
    return rules


def enforce(tx: Tx, now: Micros, names: Collection[str]) -> None:
    for task, rule, _ in deadlines(tx, now, names):
        if rule:
            limit, message = format_duration(rule.limit), describe(now, task, rule)
            breach = Breach("success_every", rule, f"has not succeeded for {limit}", message)
            target = BreachTarget(task.task, task.project, alerts.notify_of(task.definition), task.last_run_id)
            reactions.react(tx, now, target, [breach], expectations.failure_streak(task))


def describe(now: Micros, task: TaskHealth, rule: SuccessRule) -> str:
    last = task.last_success_at
    state = "It has never succeeded" if last is None else f"It last succeeded {format_micros(now - last)} ago"
    days = f", counting the open days of {rule.calendar}" if rule.calendar else ""
    return f"{state}, and should succeed every {format_duration(rule.limit)}{days}."
