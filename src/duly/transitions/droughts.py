"""`success_every`: tasks that go too long without a success, whatever the reason."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from duly.model.expect import DurationRule
from duly.store import watching
from duly.store.transaction import Tx
from duly.store.watching import Record
from duly.timing.durations import format_duration
from duly.timing.instants import Micros, span
from duly.transitions import alerts, breaches, expectations, parsed
from duly.transitions.breaches import Breach, Culprit


class Outlook(NamedTuple):
    record: Record
    rule: DurationRule
    deadline: Micros
    """A success moves it later. Only a change of the definitions can move it earlier."""


def candidates(tx: Tx) -> list[str]:
    return watching.watched_tasks(tx, "success_every")


def outlooks(tx: Tx, names: Collection[str]) -> Iterator[Outlook]:
    for record in watching.records(tx, names).values():
        if record.paused_at is None and (rule := _rule(tx, record)):
            since = max(record.last_success_at or record.changed_at, record.resumed_at or 0)
            yield Outlook(record, rule, since + span(rule.limit))


def _rule(tx: Tx, record: Record) -> DurationRule | None:
    try:
        expect = parsed.work(record.work).expect
    except ValueError:  # its runs fail with this
        return None
    return expect.success_every if expect else None


def enforce(tx: Tx, now: Micros, names: Collection[str]) -> None:
    for record, rule, deadline in outlooks(tx, names):
        if now > deadline:
            last = record.last_success_at
            state = "It has never succeeded" if last is None else f"It last succeeded {alerts.length(now - last)} ago"
            limit = format_duration(rule.limit)
            breach = Breach(
                "success_every", rule, f"has not succeeded for {limit}", f"{state}, and should every {limit}."
            )
            culprit = Culprit(record.task, record.project, alerts.notify_of(record.work), record.last_run_id)
            breaches.react(tx, now, culprit, [breach], expectations.spell(record))
