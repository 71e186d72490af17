"""Creating runs, whatever their origin, and recording the occurrences that get none."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from duly.model.runs.blockers import Blocker
from duly.model.runs.options import NO_OPTIONS, RunOptions
from duly.model.runs.state import RunState
from duly.model.tasks.resources import decode_locks, encode_locks, reserved_locks
from duly.store.definitions.tasks import RunTemplate
from duly.store.runs import new_runs, reservations, wakeups
from duly.store.runs.new_runs import OptionalRunFields, RunTrigger
from duly.store.tables.base import to_json
from duly.store.transaction import Tx
from duly.timing.instants import Micros
from duly.transitions.definitions import catalog


class Span(NamedTuple):
    """One or more occurrences in a row."""

    first: Micros
    last: Micros
    occurrences: int = 1


class SkippedOccurrence(NamedTuple):
    """An occurrence, or a span of them, that is skipped or missed."""

    template: RunTemplate
    trigger: RunTrigger
    state: RunState
    reason: str
    message: str
    span: Span | None = None


def enqueue(
    tx: Tx,
    now: Micros,
    template: RunTemplate,
    trigger: RunTrigger,
    options: RunOptions = NO_OPTIONS,
    *,
    params: Mapping[str, Any] | None = None,
    expect: Mapping[str, Any] | None = None,
    force: bool = False,
) -> int | None:
    """Queue a run. Returns its id, or None if the occurrence has a run already. `force` drops its locks."""
    template, options = with_subtasks(tx, template, options)
    optional = OptionalRunFields(
        not_before=trigger.due_at if trigger.due_at > now else None,
        blocked_by=Blocker.DUE if trigger.due_at > now else None,
        params=to_json(params or None),
        force=force,
        expect=to_json(expect),
        options=to_json(options.to_data()),
    )
    if within := catalog.current(tx).external.get(template.task):
        template = template._replace(serial=False)
        optional = optional._replace(not_before=trigger.due_at + within, blocked_by=Blocker.PING)
    template = template._replace(required_locks=None) if force else template
    run_id = new_runs.add(tx, template, trigger, optional)
    if run_id and not optional.blocked_by:
        reservations.add(tx, [(run_id, template.required_locks)])
    tx.signal("work")
    return run_id


def enqueue_many(tx: Tx, now: Micros, rows: Sequence[tuple[RunTemplate, RunTrigger]]) -> None:
    """Queue runs that are due and have no parameters of their own, in one statement."""
    if not rows:
        return
    known = catalog.current(tx)
    plain = []
    for template, trigger in rows:
        is_special = template.task in known.subtask_pins or template.task in known.external
        if is_special or (template.required_locks and reserved_locks(template.required_locks)):
            enqueue(tx, now, template, trigger)
        else:
            plain.append((template, trigger))
    # A backlog is blocked as it is written, or a claim would have to look at each of its runs.
    backlogs = [task for task, runs in Counter(it.task for it, _ in plain if it.serial).items() if runs > 1]
    new_runs.add_plain(tx, plain, backlogs)
    wakeups.add(tx, map(Blocker.TURN.of, backlogs))
    tx.signal("work")


def with_subtasks(tx: Tx, template: RunTemplate, options: RunOptions) -> tuple[RunTemplate, RunOptions]:
    """Add the locks and the revisions of the tasks that are a run's steps."""
    pins = catalog.current(tx).subtask_pins.get(template.task)
    if pins is None:
        return template, options
    locks = encode_locks([*decode_locks(template.required_locks), *decode_locks(pins.required_locks)])
    revisions = {**pins.revisions, **(options.subtask_revisions or {})}
    return template._replace(required_locks=locks), options._replace(subtask_revisions=revisions)


def record_one_skipped(
    tx: Tx,
    now: Micros,
    skipped: SkippedOccurrence,
    options: RunOptions,
    *,
    params: Mapping[str, Any] | None = None,
    expect: Mapping[str, Any] | None = None,
) -> int | None:
    """Record an occurrence in a row of its own. Returns its id, or None if the occurrence has a run already."""
    template, trigger, optional = _row(tx, now, skipped, options)
    return new_runs.add(
        tx, template, trigger, optional._replace(params=to_json(params or None), expect=to_json(expect))
    )


def record_skipped(tx: Tx, now: Micros, occurrences: Sequence[SkippedOccurrence]) -> None:
    """Record occurrences that get no run. Skips in a row, for one reason, share one record."""
    times = Counter(each.template.task for each in occurrences)
    skipped = [each.template.task for each in occurrences if each.state == RunState.SKIPPED]
    latest = new_runs.latest_skips(tx, [task for task in skipped if times[task] == 1])
    longer, new = [], []
    for each in occurrences:
        span = each.span or Span(each.trigger.occurrence, each.trigger.due_at)
        before, why = latest.get(each.template.task), (each.trigger.origin, each.reason, each.message)
        if before and before.occurrence <= span.first and (before.origin, before.reason, before.message) == why:
            longer.append((before.id, span.occurrences, span.last, now))
        else:
            new.append(_row(tx, now, each, NO_OPTIONS))
    new_runs.extend_records(tx, longer)
    new_runs.add_many(tx, new)


def _row(
    tx: Tx, now: Micros, skipped: SkippedOccurrence, options: RunOptions
) -> tuple[RunTemplate, RunTrigger, OptionalRunFields]:
    trigger, span = skipped.trigger, skipped.span
    if span:
        trigger = trigger._replace(occurrence=span.first, due_at=span.first, nominal_at=span.first)
    template, options = with_subtasks(tx, skipped.template, options)  # in case it is retried by hand
    optional = OptionalRunFields(
        skipped.state,
        skipped.reason,
        skipped.message,
        occurrences=span.occurrences if span else 1,
        last_due_at=span.last if span and span.occurrences > 1 else None,
        ended_at=now,
        options=to_json(options.to_data()),
    )
    return template, trigger, optional
