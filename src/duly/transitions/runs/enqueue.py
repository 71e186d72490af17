"""Creating runs, whatever their origin, and recording the occurrences that get none."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from duly.model.runs.blockers import Blocker
from duly.model.runs.options import NO_OPTIONS, RunOptions
from duly.model.runs.state import RunState
from duly.model.tasks.resources import decode_locks, encode_locks, reserved_locks
from duly.store.definitions.tasks import RunTemplate
from duly.store.runs import new_runs, reservations, wakeups
from duly.store.runs.new_runs import NewRow, OptionalRunFields, RunTrigger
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
    template, _, optional = queued_row(tx, now, template, trigger, options, params=params, expect=expect)
    template = template._replace(required_locks=None) if force else template
    run_id = new_runs.add(tx, template, trigger, optional._replace(force=force))
    if run_id and not optional.blocked_by:
        reservations.add(tx, [(run_id, template.required_locks)])
    tx.signal("work")
    return run_id


def queued_row(
    tx: Tx,
    now: Micros,
    template: RunTemplate,
    trigger: RunTrigger,
    options: RunOptions,
    *,
    params: Mapping[str, Any] | None = None,
    expect: Mapping[str, Any] | None = None,
) -> NewRow:
    """Build the row of a queued run, for `add_rows`."""
    template, options = with_subtasks(tx, template, options)
    optional = OptionalRunFields(
        not_before=trigger.due_at if trigger.due_at > now else None,
        blocked_by=Blocker.DUE if trigger.due_at > now else None,
        params=to_json(params or None),
        expect=to_json(expect),
        options=to_json(options.to_data()),
    )
    if within := catalog.current(tx).external.get(template.task):
        template = template._replace(serial=False)
        optional = optional._replace(not_before=trigger.due_at + within, blocked_by=Blocker.PING)
    return template, trigger, optional


def add_rows(tx: Tx, rows: Sequence[NewRow]) -> list[int | None]:
    """Write runs and records of skips in one statement. Returns each id, or None if the occurrence has a run."""
    backlogs = _backlogs(tx, (row[0] for row in rows if _is_ready(row)))
    rows = [
        (*row[:2], row[2]._replace(blocked_by=Blocker.TURN.of(row[0].task)))
        if row[0].task in backlogs and _is_ready(row)
        else row
        for row in rows
    ]
    ids = new_runs.add_occurrences(tx, rows)
    added = ((run_id, row) for run_id, row in zip(ids, rows, strict=True) if run_id)
    reservations.add(tx, [(run_id, row[0].required_locks) for run_id, row in added if _is_ready(row)])
    if any(optional.state == RunState.QUEUED for _, _, optional in rows):
        tx.signal("work")
    return ids


def _is_ready(row: NewRow) -> bool:
    return row[2].state == RunState.QUEUED and not row[2].blocked_by


def _reserves(template: RunTemplate) -> bool:
    return bool(template.required_locks and reserved_locks(template.required_locks))


def _backlogs(tx: Tx, templates: Iterable[RunTemplate]) -> set[str]:
    """Return the tasks whose new runs are to be written as blocked, or a claim would have to check each of them."""
    in_line = (it.task for it in templates if it.serial and not _reserves(it))
    backlogs = {task for task, runs in Counter(in_line).items() if runs > 1}
    wakeups.add(tx, map(Blocker.TURN.of, sorted(backlogs)))
    return backlogs


def enqueue_many(tx: Tx, now: Micros, rows: Sequence[tuple[RunTemplate, RunTrigger]]) -> None:
    """Queue runs that are due and have no parameters of their own, in one statement."""
    if not rows:
        return
    known = catalog.current(tx)
    plain = []
    for template, trigger in rows:
        is_special = template.task in known.subtask_pins or template.task in known.external
        if is_special or _reserves(template):
            enqueue(tx, now, template, trigger)
        else:
            plain.append((template, trigger))
    new_runs.add_plain(tx, plain, _backlogs(tx, (template for template, _ in plain)))
    tx.signal("work")


def with_subtasks(tx: Tx, template: RunTemplate, options: RunOptions) -> tuple[RunTemplate, RunOptions]:
    """Add the locks and the revisions of the tasks that are a run's steps."""
    pins = catalog.current(tx).subtask_pins.get(template.task)
    if pins is None:
        return template, options
    locks = encode_locks([*decode_locks(template.required_locks), *decode_locks(pins.required_locks)])
    revisions = {**pins.revisions, **(options.subtask_revisions or {})}
    return template._replace(required_locks=locks), options._replace(subtask_revisions=revisions)


def record_one_skipped(tx: Tx, now: Micros, skipped: SkippedOccurrence, options: RunOptions) -> int | None:
    """Record an occurrence in a row of its own. Returns its id, or None if the occurrence has a run already."""
    return new_runs.add(tx, *skipped_row(tx, now, skipped, options))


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
            new.append(skipped_row(tx, now, each, NO_OPTIONS))
    new_runs.extend_records(tx, longer)
    new_runs.add_many(tx, new)


def skipped_row(
    tx: Tx,
    now: Micros,
    skipped: SkippedOccurrence,
    options: RunOptions,
    *,
    params: Mapping[str, Any] | None = None,
    expect: Mapping[str, Any] | None = None,
) -> NewRow:
    """Build the record of an occurrence that gets no run, for `add_rows`."""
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
        params=to_json(params or None),
        expect=to_json(expect),
        options=to_json(options.to_data()),
    )
    return template, trigger, optional
