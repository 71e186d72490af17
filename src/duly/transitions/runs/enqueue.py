"""Bringing runs into being, whatever their origin, and accounting for the occurrences that get none."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from duly.model.tasks.resources import decode_locks, encode_locks
from duly.store.definitions.tasks import RunTemplate
from duly.store.runs import new_runs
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
    """An occurrence, or a span of them, that gets no run."""

    route: RunTemplate
    occasion: RunTrigger
    state: Literal["skipped", "missed", "failed"]
    reason: str
    message: str
    span: Span | None = None


def enqueue(
    tx: Tx,
    now: Micros,
    route: RunTemplate,
    occasion: RunTrigger,
    *,
    params: Mapping[str, Any] | None = None,
    extras: Mapping[str, Any] | None = None,
) -> int | None:
    """The new run's id, or None if the occurrence has a run already. `extras['force']` drops its locks."""
    extras = dict(extras or {})
    route, pins = packed(tx, route)
    if pins:
        extras["pins"] = {**pins, **extras.get("pins", {})}
    if extras.get("force"):
        route = route._replace(needs=None)
    particulars = OptionalRunFields(
        not_before=occasion.due_at if occasion.due_at > now else None,
        params=to_json(params or None),
        extras=to_json(extras or None),
    )
    tx.signal("work")
    return new_runs.add(tx, route, occasion, particulars)


def enqueue_many(tx: Tx, now: Micros, rows: Sequence[tuple[RunTemplate, RunTrigger]]) -> None:
    """For runs that are due, and have no parameters of their own."""
    if not rows:
        return
    packings = catalog.current(tx).packings
    new_runs.add_plain(tx, [row for row in rows if row[0].task not in packings] if packings else rows)
    for route, occasion in rows if packings else ():
        if route.task in packings:
            enqueue(tx, now, route, occasion)
    tx.signal("work")


def packed(tx: Tx, route: RunTemplate) -> tuple[RunTemplate, dict[str, int]]:
    """The route with the locks of the tasks that it bundles, and their revisions."""
    packing = catalog.current(tx).packings.get(route.task)
    if packing is None:
        return route, {}
    return route._replace(needs=encode_locks([*decode_locks(route.needs), *decode_locks(packing.needs)])), packing.pins


def record_ended(
    tx: Tx,
    now: Micros,
    route: RunTemplate,
    occasion: RunTrigger,
    state: Literal["skipped", "missed", "failed"],
    reason: str,
    message: str,
    *,
    params: Mapping[str, Any] | None = None,
    extras: Mapping[str, Any] | None = None,
) -> int | None:
    """A row that ends at once, for one occurrence that will not run."""
    return new_runs.add(tx, *_row(tx, now, SkippedOccurrence(route, occasion, state, reason, message), params, extras))


def record_skipped(tx: Tx, now: Micros, unrun: Sequence[SkippedOccurrence]) -> None:
    """Skips in a row, for one reason, share one record."""
    times = Counter(each.route.task for each in unrun)
    skips = new_runs.latest_skips(
        tx, [it.route.task for it in unrun if it.state == "skipped" and times[it.route.task] == 1]
    )
    longer, new = [], []
    for each in unrun:
        first, last, occurrences = each.span or Span(each.occasion.occurrence, each.occasion.due_at)
        before = skips.get(each.route.task)
        if before and before.occurrence <= first and before[2:] == (each.occasion.origin, each.reason, each.message):
            longer.append((before.id, occurrences, last, now))
        else:
            new.append(_row(tx, now, each))
    new_runs.extend_records(tx, longer)
    new_runs.add_many(tx, new)


def _row(
    tx: Tx,
    now: Micros,
    unrun: SkippedOccurrence,
    params: Mapping[str, Any] | None = None,
    extras: Mapping[str, Any] | None = None,
) -> tuple[RunTemplate, RunTrigger, OptionalRunFields]:
    route, occasion, state, reason, message, span = unrun
    if span:
        occasion = occasion._replace(occurrence=span.first, due_at=span.first, nominal_at=span.first)
    route, pins = packed(tx, route)  # in case it is retried by hand
    particulars = OptionalRunFields(
        state,
        reason,
        message,
        occurrences=span.occurrences if span else 1,
        last_due_at=span.last if span and span.occurrences > 1 else None,
        ended_at=now,
        params=to_json(params or None),
        extras=to_json({**(extras or {}), **({"pins": pins} if pins else {})} or None),
    )
    return route, occasion, particulars
