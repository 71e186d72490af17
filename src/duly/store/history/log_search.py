"""Searching the log: stored lines, merged with the opening and closing lines derived from the runs."""

import operator
import re
from collections.abc import Iterator
from dataclasses import replace
from heapq import nlargest
from itertools import islice
from typing import Any

import sqlalchemy as sa

from duly.model.runs import log
from duly.model.runs.log import CLOSING, OPENING, OUTPUT, AttemptSummary, LogEntry, LogFilter, LogPosition
from duly.model.runs.state import RunState
from duly.store.runs.queue import IS_RUNNING
from duly.store.sql import select_fields
from duly.store.tables.runs import logs, runs
from duly.store.tables.trends import BRIEF, IS_ALARMING_LINE, IS_ALARMING_RUN, IS_LONG
from duly.store.transaction import Tx
from duly.store.visibility import is_visible
from duly.timing.instants import Micros

Conditions = list[Any]

_CLOSING_WORDS = "Completed in ms Failed Cancelled Skipped Missed after counted errors None"
_NUMBER = sa.case((logs.c.rank == OUTPUT, logs.c.id), else_=logs.c.at)
_WITHIN_RUN = (logs.c.fencing_token, logs.c.rank, _NUMBER)
_POSITION = (logs.c.at, logs.c.run_id, *_WITHIN_RUN)
LINES = sa.select(*logs.c["level", "task", "attempt", "text", "step", "item"], *_POSITION)
SUMMARIES = select_fields(AttemptSummary, runs)


def newest(tx: Tx, wanted: LogFilter, limit: int, before: LogPosition | None = None) -> list[LogEntry]:
    """Return the newest matching lines, newest first."""
    if wanted.run is not None:
        return _of_run(tx, wanted, limit, before, backwards=True)
    if before:
        wanted = replace(wanted, until=before.at if wanted.until is None else min(before.at, wanted.until))
    found: list[LogEntry] = []
    for source in (_openings, _stored, _closings) if wanted.step is None else (_stored,):
        found = nlargest(limit, [*found, *source(tx, wanted, limit, before)], key=lambda entry: entry.position)
        if len(found) == limit:  # nothing older can reach the page any more
            wanted = replace(wanted, since=found[-1].position.at)
    return found


def following(tx: Tx, wanted: LogFilter, limit: int, after: LogPosition) -> list[LogEntry]:
    """Return one run's next lines, oldest first. They are written under its row's lock, so none turns up earlier."""
    return _of_run(tx, wanted, limit, after, backwards=False)


def scope(tx: Tx, table: sa.Table, wanted: LogFilter) -> Conditions:
    conditions: Conditions = [is_visible(tx, table, wanted.visible)]
    if wanted.run is not None:
        conditions.append((runs.c.id if table is runs else table.c.run_id) == wanted.run)
    elif wanted.task is not None:
        conditions.append(table.c.task == wanted.task)
    return conditions


def read_lines(tx: Tx, query: sa.Executable) -> list[LogEntry]:
    """Run a query that is built on `LINES`."""
    return [
        LogEntry(LogPosition(*position), level, task, attempt, text, step, item)
        for level, task, attempt, text, step, item, *position in tx.execute(query).all()
    ]


def derived_lines(tx: Tx, query: sa.Executable) -> list[LogEntry]:
    """Run a query that is built on `SUMMARIES`."""
    return [line for run in tx.all(AttemptSummary, query) for line in run.lines()]


def _of_run(tx: Tx, wanted: LogFilter, limit: int, beyond: LogPosition | None, *, backwards: bool) -> list[LogEntry]:
    order = _WITHIN_RUN
    query = _matching_lines(tx, wanted).order_by(*(each.desc() if backwards else each for each in order))
    derived = derived_lines(tx, SUMMARIES.where(*scope(tx, runs, wanted)))
    if beyond:
        edge, is_beyond = beyond.key(one_run=True), operator.lt if backwards else operator.gt
        query = query.where(is_beyond(sa.tuple_(*order), edge))
        derived = [each for each in derived if is_beyond(each.position.key(one_run=True), edge)]
    found = [*read_lines(tx, query.limit(limit)), *filter(wanted.matches, derived)]
    return sorted(found, key=lambda entry: entry.position.key(one_run=True), reverse=backwards)[:limit]


def _matching_lines(tx: Tx, wanted: LogFilter) -> sa.Select[Any]:
    at = logs.c.at if wanted.run is None else logs.c.at + 0
    query = LINES.where(*scope(tx, logs, wanted), *_between(at, wanted.since, wanted.until))
    if wanted.step is not None:
        query = query.where(logs.c.step == wanted.step)
    if wanted.text:
        query = query.where(_contains(logs.c.text, wanted.text))
    if _only_alarms(wanted):
        query = query.where(sa.text(IS_ALARMING_LINE))
    return query.where(logs.c.level.in_(list(wanted.levels)))


def _stored(tx: Tx, wanted: LogFilter, limit: int, before: LogPosition | None) -> list[LogEntry]:
    query = _matching_lines(tx, wanted).order_by(*(each.desc() for each in _POSITION)).limit(limit)
    return read_lines(tx, query.where(sa.tuple_(*_POSITION) < tuple(before)) if before else query)


def _closings(tx: Tx, wanted: LogFilter, limit: int, before: LogPosition | None) -> list[LogEntry]:
    at = _indexed_if(wanted.is_broad, runs.c.ended_at)
    conditions = [at.is_not(None), *scope(tx, runs, wanted), *_between(at, wanted.since, wanted.until)]
    by_level = {
        "error": (runs.c.state == RunState.FAILED) | (runs.c.errors > 0),
        "warning": runs.c.state == RunState.MISSED,
        "notice": runs.c.state.in_([RunState.CANCELLED, RunState.SKIPPED]),
        "info": runs.c.state == RunState.SUCCEEDED,
    }
    if not (levels := [condition for level, condition in by_level.items() if level in wanted.levels]):
        return []
    conditions.append(sa.or_(*levels))
    if _only_alarms(wanted):
        conditions.append(sa.text(IS_ALARMING_RUN))
    if wanted.text:
        conditions.append(_may_close_with(wanted.text))
    return list(islice(_derived(tx, wanted, conditions, at, CLOSING, limit, before), limit))


def _may_close_with(text: str) -> sa.ColumnElement[bool]:
    """Match at least the runs whose closing line contains the text."""
    words = _words_beyond(text, _CLOSING_WORDS)[:5]
    derived = (_contains(runs.c.reason, word) | _contains(runs.c.message, word) for word in words)
    unusual = sa.and_((runs.c.state != RunState.SUCCEEDED) | (runs.c.errors > 0), *derived)
    head, tail = log.ended_line(RunState.SUCCEEDED, None, None, 0)[1].lower().split("0")
    if _words_beyond(text, head + tail):
        return unusual
    # Half a millisecond is rounded either way.
    took = (sa.cast((runs.c.ended_at - runs.c.started_at + half) // 1000, sa.Text) for half in (499, 500))
    return sa.or_(unusual, *((head + each + tail).contains(text, autoescape=True) for each in took))


def _openings(tx: Tx, wanted: LogFilter, limit: int, before: LogPosition | None) -> list[LogEntry]:
    if "info" not in wanted.levels or _words_beyond(wanted.text, log.started_line(2)):
        return []
    at = runs.c.started_at + 0
    common = [at.is_not(None), *scope(tx, runs, wanted), *_between(at, wanted.since, wanted.until)]
    all_match = wanted.text in log.started_line(1).lower()
    if not all_match:
        common.append(runs.c.attempt > 1)

    def search(*conditions: Any, by: sa.ColumnElement[Any] = at) -> list[LogEntry]:
        return list(islice(_derived(tx, wanted, [*common, *conditions], by, OPENING, limit, before), limit))

    if not wanted.is_broad:
        return search()
    # No index holds the starts of brief runs, but they lie just before their ends.
    brief = [runs.c.ended_at.is_not(None), runs.c.ended_at - runs.c.started_at <= BRIEF]
    brief += _between(runs.c.ended_at, wanted.since, None if wanted.until is None else wanted.until + BRIEF)
    if all_match:
        earlier = [sa.tuple_(at, runs.c.id) < (before.at, before.run_id)] if before else []
        last_ended = sa.select(at).where(*common, *brief, *earlier).order_by(runs.c.ended_at.desc()).limit(limit)
        if len(starts := tx.values(last_ended)) == limit:
            brief.insert(0, runs.c.ended_at >= min(starts))
    long = [sa.text(IS_LONG), *_between(runs.c.started_at, wanted.since, wanted.until)]
    return [*search(IS_RUNNING), *search(*long, by=runs.c.started_at), *search(*brief)]


def _derived(
    tx: Tx,
    wanted: LogFilter,
    conditions: Conditions,
    at: sa.ColumnElement[Any],
    rank: int,
    batch: int,
    before: LogPosition | None,
) -> Iterator[LogEntry]:
    """Yield opening or closing lines. SQL can only narrow the search, so this reads on until the caller has enough."""
    query = SUMMARIES.where(*conditions).order_by(at.desc(), runs.c.id.desc()).limit(batch + 1)
    rest = query.where(sa.tuple_(at, runs.c.id) <= (before.at, before.run_id)) if before else query
    while derived := [line for line in derived_lines(tx, rest) if line.position.rank == rank]:
        yield from (each for each in derived if wanted.matches(each) and (before is None or each.position < before))
        if len(derived) <= batch:
            return
        last, batch = derived[-1].position, max(batch, 2000)
        rest = query.where(at <= last.at, sa.tuple_(at, runs.c.id) < (last.at, last.run_id)).limit(batch + 1)


def _indexed_if(indexed: bool, column: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    """One task's runs are few, and the planner must not look for them among everyone's by time."""
    return column if indexed else column + 0


def _only_alarms(wanted: LogFilter) -> bool:
    return wanted.is_broad and set(wanted.levels) <= {"error", "warning"}


def _between(at: sa.ColumnElement[Any], since: Micros | None, until: Micros | None) -> Conditions:
    return [*([] if since is None else [at >= since]), *([] if until is None else [at <= until])]


def _contains(column: sa.ColumnElement[Any], text: str) -> sa.ColumnElement[bool]:
    return sa.func.lower(column).contains(text, autoescape=True)


def _words_beyond(text: str, usual: str) -> list[str]:
    """Return the words of a search that no part of `usual` can match."""
    return [word for word in re.findall(r"[^\W\d_]+", text) if word not in usual.lower()]
