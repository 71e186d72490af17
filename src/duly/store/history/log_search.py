"""Searching the log: stored lines, merged with the opening and closing lines that the runs' rows tell."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import sqlalchemy as sa

from duly.model.runs.log import (
    CLOSING,
    OPENING,
    OUTPUT,
    LogEntry,
    LogFilter,
    Place,
    closing,
    ended_line,
    frame,
    opening,
    started_line,
    words_beyond,
)
from duly.store.runs.runs import IS_RUNNING
from duly.store.tables.runs import logs, runs
from duly.store.tables.trends import BRIEF, IS_ALARMING_LINE, IS_ALARMING_RUN, IS_LONG
from duly.store.transaction import Row, Tx
from duly.timing.instants import Micros

Conditions = list[Any]

_CLOSING_WORDS = "Completed in ms Failed Cancelled Skipped Missed after counted errors None"
_RANK = sa.case(
    (logs.c.line.is_not(None), OUTPUT),
    (logs.c.text.like("Started%"), OPENING),
    (sa.func.substr(logs.c.text, 1, 7).in_(["Failed ", "Cancell", "Skipped", "Missed ", "Complet"]), CLOSING),
    else_=OUTPUT,
)
_PLACE = (logs.c.at, logs.c.run_id, logs.c.claim, _RANK, sa.case((_RANK == OUTPUT, logs.c.id), else_=logs.c.at))
LINES = sa.select(*_PLACE, *(logs.c[name] for name in LogEntry._fields[1:]))
FRAMES = sa.select(*runs.c["id", "task", "claims", "attempt", "state", "reason", "message", "errors"]).add_columns(
    runs.c.started_at, runs.c.ended_at
)


def newest(tx: Tx, wanted: LogFilter, limit: int, before: Place | None = None) -> list[LogEntry]:
    if wanted.run is not None:
        return _of_run(tx, wanted, limit, before, backwards=True)
    if before:
        wanted = replace(wanted, until=before.at if wanted.until is None else min(before.at, wanted.until))
    found: list[LogEntry] = []
    for source in (_openings, _stored, _closings) if wanted.step is None else (_stored,):
        found = sorted([*found, *source(tx, wanted, limit, before)], key=lambda entry: entry.place, reverse=True)[
            :limit
        ]
        if len(found) == limit:  # nothing older can reach the page any more
            wanted = replace(wanted, since=found[-1].place.at)
    return found


def following(tx: Tx, wanted: LogFilter, limit: int, after: Place) -> list[LogEntry]:
    """One run's next lines, oldest first. They are written under its row's lock, so none can turn up earlier."""
    return _of_run(tx, wanted, limit, after, backwards=False)


def scope(tx: Tx, table: sa.Table, wanted: LogFilter) -> Conditions:
    conditions: Conditions = []
    if wanted.run is not None:
        conditions.append((runs.c.id if table is runs else table.c.run_id) == wanted.run)
    elif wanted.task is not None:
        conditions.append(table.c.task == wanted.task)
    if wanted.projects is not None:
        conditions.append(tx.among(table.c.project, wanted.projects))
    return conditions


def entries(rows: Sequence[Row]) -> list[LogEntry]:
    return [LogEntry(Place(*row[:5]), *row[5:]) for row in rows]


def _of_run(tx: Tx, wanted: LogFilter, limit: int, beyond: Place | None, *, backwards: bool) -> list[LogEntry]:
    order = _PLACE[2:]
    query = _matching_lines(tx, wanted).order_by(*(each.desc() if backwards else each for each in order))
    told = [each for run in tx.all(FRAMES.where(*scope(tx, runs, wanted))) for each in frame(run)]
    if beyond:
        edge = beyond.key(one_run=True)
        query = query.where(sa.tuple_(*order) < edge if backwards else sa.tuple_(*order) > edge)
        told = [each for each in told if (each.place[2:] < edge if backwards else each.place[2:] > edge)]
    found = [*entries(tx.all(query.limit(limit))), *filter(wanted.admits, told)]
    return sorted(found, key=lambda entry: entry.place.key(one_run=True), reverse=backwards)[:limit]


def _matching_lines(tx: Tx, wanted: LogFilter) -> sa.Select[Any]:
    at = logs.c.at if wanted.run is None else logs.c.at + 0
    query = LINES.where(*scope(tx, logs, wanted), *_between(at, wanted.since, wanted.until))
    if wanted.step is not None:
        query = query.where(logs.c.step == wanted.step)
    if wanted.text:
        query = query.where(_holds(logs.c.text, wanted.text))
    if _only_alarms(wanted):
        query = query.where(sa.text(IS_ALARMING_LINE))
    return query.where(logs.c.level.in_(list(wanted.levels)))


def _stored(tx: Tx, wanted: LogFilter, limit: int, before: Place | None) -> list[LogEntry]:
    query = _matching_lines(tx, wanted).order_by(*(each.desc() for each in _PLACE)).limit(limit)
    return entries(tx.all(query.where(sa.tuple_(*_PLACE) < tuple(before)) if before else query))


def _closings(tx: Tx, wanted: LogFilter, limit: int, before: Place | None) -> list[LogEntry]:
    at = _indexed_if(wanted.is_broad, runs.c.ended_at)
    conditions = [at.is_not(None), *scope(tx, runs, wanted), *_between(at, wanted.since, wanted.until)]
    by_level = {
        "error": (runs.c.state == "failed") | (runs.c.errors > 0),
        "warning": runs.c.state == "missed",
        "notice": runs.c.state.in_(["cancelled", "skipped"]),
        "info": runs.c.state == "succeeded",
    }
    if not (levels := [condition for level, condition in by_level.items() if level in wanted.levels]):
        return []
    conditions.append(sa.or_(*levels))
    if _only_alarms(wanted):
        conditions.append(sa.text(IS_ALARMING_RUN))
    if wanted.text:
        conditions.append(_may_close_with(wanted.text))
    return list(islice(_told(tx, wanted, conditions, at, closing, limit, before), limit))


def _may_close_with(text: str) -> sa.ColumnElement[bool]:
    """True at least for the runs whose closing line holds the text."""
    words = words_beyond(text, _CLOSING_WORDS)[:5]
    told = (_holds(runs.c.reason, word) | _holds(runs.c.message, word) for word in words)
    unusual = sa.and_((runs.c.state != "succeeded") | (runs.c.errors > 0), *told)
    head, tail = ended_line("succeeded", None, None, 0)[1].lower().split("0")
    if words_beyond(text, head + tail):
        return unusual
    # Half a millisecond is rounded either way.
    took = (sa.cast((runs.c.ended_at - runs.c.started_at + half) // 1000, sa.Text) for half in (499, 500))
    return sa.or_(unusual, *((head + each + tail).contains(text, autoescape=True) for each in took))


def _openings(tx: Tx, wanted: LogFilter, limit: int, before: Place | None) -> list[LogEntry]:
    if "info" not in wanted.levels or words_beyond(wanted.text, started_line(2)):
        return []
    at = runs.c.started_at + 0
    common = [at.is_not(None), *scope(tx, runs, wanted), *_between(at, wanted.since, wanted.until)]
    all_match = wanted.text in started_line(1).lower()
    if not all_match:
        common.append(runs.c.attempt > 1)

    def search(*conditions: Any, by: sa.ColumnElement[Any] = at) -> list[LogEntry]:
        return list(islice(_told(tx, wanted, [*common, *conditions], by, opening, limit, before), limit))

    if not wanted.is_broad:
        return search()
    # No index holds the starts of brief runs, but they lie just before their ends.
    brief = [runs.c.ended_at.is_not(None), runs.c.ended_at - runs.c.started_at <= BRIEF]
    brief += _between(runs.c.ended_at, wanted.since, None if wanted.until is None else wanted.until + BRIEF)
    if all_match:
        earlier = [sa.tuple_(at, runs.c.id) < before[:2]] if before else []
        last_ended = sa.select(at).where(*common, *brief, *earlier).order_by(runs.c.ended_at.desc()).limit(limit)
        if len(starts := tx.values(last_ended)) == limit:
            brief.insert(0, runs.c.ended_at >= min(starts))
    long = [sa.text(IS_LONG), *_between(runs.c.started_at, wanted.since, wanted.until)]
    return [*search(IS_RUNNING), *search(*long, by=runs.c.started_at), *search(*brief)]


def _told(
    tx: Tx,
    wanted: LogFilter,
    conditions: Conditions,
    at: sa.ColumnElement[Any],
    tell: Callable[[Row], LogEntry],
    batch: int,
    before: Place | None,
) -> Iterator[LogEntry]:
    """The database can only narrow the search for a derived text, so this reads on until the caller has enough."""
    query = FRAMES.where(*conditions).order_by(at.desc(), runs.c.id.desc()).limit(batch + 1)
    rest = query.where(sa.tuple_(at, runs.c.id) <= before[:2]) if before else query
    while told := [tell(row) for row in tx.all(rest)]:
        yield from (each for each in told if wanted.admits(each) and (before is None or each.place < before))
        if len(told) <= batch:
            return
        last, batch = told[-1].place, max(batch, 2000)
        rest = query.where(at <= last.at, sa.tuple_(at, runs.c.id) < last[:2]).limit(batch + 1)


def _indexed_if(indexed: bool, column: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    """One task's runs are few, and the planner must not look for them among everyone's by time."""
    return column if indexed else column + 0


def _only_alarms(wanted: LogFilter) -> bool:
    return wanted.is_broad and set(wanted.levels) <= {"error", "warning"}


def _between(at: sa.ColumnElement[Any], since: Micros | None, until: Micros | None) -> Conditions:
    return [*([] if since is None else [at >= since]), *([] if until is None else [at <= until])]


def _holds(column: sa.ColumnElement[Any], text: str) -> sa.ColumnElement[bool]:
    return sa.func.lower(column).contains(text, autoescape=True)
