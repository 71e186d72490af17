"""The list of tasks, with the state that each shows. Filtered, sorted and paged by the database."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.model.history.trends import covering
from duly.model.permissions import EVERYTHING, Visibility
from duly.model.runs.state import FAILURES, TaskState
from duly.store.history import trends
from duly.store.runs.queue import IS_RUNNING
from duly.store.tables.definitions import TaskRecord, tasks
from duly.store.tables.runs import runs, task_status
from duly.store.transaction import Tx
from duly.store.visibility import is_visible
from duly.timing.instants import Micros


@dataclass(frozen=True, slots=True)
class TaskFilter:
    text: str | None = None
    names: Collection[str] | None = None
    state: str | None = None
    visible: Visibility = EVERYTHING
    category: str | None = None
    timetabled: Collection[str] = ()
    """The tasks of active timetables, which count as scheduled."""


class ListedTask(NamedTuple):
    """A task, with what the list computes for it."""

    task: TaskRecord
    state: TaskState
    mode: str | None
    schedule: str | None
    last_run: Micros | None
    last_run_id: int | None
    last_state: str | None
    errors: int
    data_through: Micros | None


_MAX_SORTED_STARTS = 2000  # each takes bound values, of which a statement may have only a limited number
_RUNNING = tasks.c.name.in_(sa.select(runs.c.task).where(IS_RUNNING))
_PENDING = sa.exists().where(runs.c.task == tasks.c.name, runs.c.ended_at.is_(None))
_DEPLOYED = tasks.c.revision.is_not(None)
_FAILED = task_status.c.last_state.in_(FAILURES)  # only an external task's can be `missed`
_JOINED = tasks.outerjoin(task_status, task_status.c.task == tasks.c.name)
_MODE = sa.case((tasks.c.kind == "once", "run once"), (tasks.c.kind.is_not(None), "continuous"))


def _state(tx: Tx, now: Micros, wanted: TaskFilter) -> sa.ColumnElement[str]:
    awaits_cause = tasks.c.untimed & (sa.func.coalesce(tasks.c.ends_at, now) >= now)
    return sa.case(
        (tasks.c.paused_at.is_not(None), "paused"),
        (_RUNNING, "running"),
        (_FAILED, "error"),
        *([(tx.among(tasks.c.name, wanted.timetabled) & _DEPLOYED, "scheduled")] if wanted.timetabled else []),
        (tasks.c.rule.is_(None) & tasks.c.report_within.is_not(None) & _DEPLOYED, "scheduled"),  # as a webhook is
        (tasks.c.rule.is_(None), "unscheduled"),
        (tasks.c.next_due.is_not(None) | awaits_cause | _PENDING, "scheduled"),
        else_="completed",
    )


def _conditions(tx: Tx, now: Micros, wanted: TaskFilter) -> list[sa.ColumnElement[bool]]:
    conditions = [tx.among(tasks.c.name, wanted.names), is_visible(tx, tasks, wanted.visible)]
    if wanted.text:
        conditions.append(sa.func.lower(tasks.c.name).contains(wanted.text.lower(), autoescape=True))
    if wanted.state:
        conditions.append(_FAILED if wanted.state == "error" else _state(tx, now, wanted) == wanted.state)
    if wanted.category:
        conditions.append(tasks.c.category == wanted.category)
    return conditions


def count(tx: Tx, now: Micros, wanted: TaskFilter) -> int:
    query = sa.select(sa.func.count()).select_from(_JOINED if wanted.state else tasks)
    total: int = tx.value(query.where(*_conditions(tx, now, wanted)))
    return total


def count_by_state(tx: Tx, now: Micros, wanted: TaskFilter) -> dict[str, int]:
    """Count what the filter for each state finds. A failed task that is paused or running is under `error` too."""
    query = sa.select(_state(tx, now, wanted).label("state"), sa.case((_FAILED, 1)).label("failed"))
    states = query.select_from(_JOINED).where(*_conditions(tx, now, wanted)).subquery()
    totals = sa.select(states.c.state, sa.func.count(), sa.func.count(states.c.failed)).group_by(states.c.state)
    rows = tx.execute(totals).all()
    counts, failed = {state: total for state, total, _ in rows}, sum(failed for _, _, failed in rows)
    return {**counts, "error": failed} if failed else counts


def _earlier_of(tx: Tx, starts: Mapping[str, Micros]) -> sa.ColumnElement[Any]:
    by_time = defaultdict(list)
    for name, at in starts.items():
        by_time[at].append(name)
    own, may_start = tasks.c.next_run, _DEPLOYED & tasks.c.paused_at.is_(None)
    cases = [
        (tx.among(tasks.c.name, names) & may_start & (own.is_(None) | (own > at)), sa.literal(at, sa.BigInteger))
        for at, names in sorted(by_time.items())[:_MAX_SORTED_STARTS]
    ]
    return sa.case(*cases, else_=own)


def page(
    tx: Tx,
    now: Micros,
    wanted: TaskFilter,
    *,
    errors_since: Micros,
    sort: str = "name",
    descending: bool = False,
    limit: int | None = None,
    offset: int = 0,
    starts: Mapping[str, Micros] | None = None,
) -> list[ListedTask]:
    """Return a page of tasks.

    `errors` is the sum of the Errors trend from the point that holds `errors_since`, 30 days back at most.
    `starts` are the next times that timetables give, and count in a sort by `next_run`.
    """
    chosen = covering(now - errors_since)
    in_buckets, in_samples = trends.bucket_errors(now, tasks.c.name, chosen), trends.sample_errors(now, chosen)
    shown: dict[str, sa.ColumnElement[Any]] = {
        "state": _state(tx, now, wanted),
        "mode": _MODE,
        "schedule": tasks.c.schedule_description,
        "last_run": task_status.c.last_run_at,
        "last_run_id": task_status.c.last_run_id,
        "last_state": task_status.c.last_state,
        "errors": sa.func.coalesce(in_buckets, 0) + sa.func.coalesce(in_samples.c.errors, 0),
        "data_through": sa.case((tasks.c.windowed, task_status.c.watermark)),
    }
    labelled = {name: column.label(name) for name, column in shown.items()}
    key: sa.ColumnElement[Any] = labelled[sort] if sort in labelled else tasks.c[sort]
    if sort == "next_run" and starts:
        key = _earlier_of(tx, starts)
    query = (
        sa.select(*labelled.values(), tasks)
        .select_from(_JOINED.outerjoin(in_samples, in_samples.c.task == tasks.c.name))
        .where(*_conditions(tx, now, wanted))
        .order_by(*([] if sort == "name" else [(key.desc() if descending else key.asc()).nulls_last()]))
        .order_by(tasks.c.name.desc() if sort == "name" and descending else tasks.c.name)
    )
    rows = tx.execute(query.limit(limit).offset(offset)).all()
    return [ListedTask(TaskRecord._make(row[len(shown) :]), *row[: len(shown)]) for row in rows]
