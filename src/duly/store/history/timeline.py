"""The query behind the timeline: some tasks' runs, counted in spans of time."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from duly.model.permissions import Visibility
from duly.store.tables.runs import runs
from duly.store.transaction import Tx
from duly.store.visibility import is_visible
from duly.timing.instants import DAY, Micros


class RunSpan(NamedTuple):
    """A task's runs of one state that began close together."""

    task: str
    state: str
    start: Micros
    end: Micros
    occurrences: int
    last_id: int
    text: str | None
    """The message or the reason of one of them."""


def spans(
    tx: Tx, tasks: Collection[str], visible: Visibility, since: Micros, until: Micros, width: Micros
) -> list[RunSpan]:
    """Return the runs that touch the time from `since` to `until`, in one row for each state and `width` of time."""
    start = sa.func.coalesce(runs.c.started_at, runs.c.due_at)
    end = sa.case(
        (runs.c.state == "running", sa.literal(tx.now, sa.BigInteger)),
        (runs.c.started_at.is_(None), sa.func.coalesce(runs.c.last_due_at, runs.c.due_at)),
        else_=sa.func.coalesce(runs.c.ended_at, runs.c.started_at),
    )
    ids = sa.select(runs.c.id).where(tx.among(runs.c.task, tasks))
    recent = sa.union(
        ids.where(runs.c.occurrence.between(since - DAY, until)),
        ids.where(runs.c.ended_at >= since, runs.c.occurrence + 0 < since - DAY),
        ids.where(runs.c.state == "running"),
    )
    query = sa.select(
        runs.c.task,
        runs.c.state,
        sa.func.min(start),
        sa.func.max(end),
        sa.cast(sa.func.sum(runs.c.occurrences), sa.BigInteger),
        sa.func.max(runs.c.id),
        sa.func.max(sa.func.coalesce(runs.c.message, runs.c.reason)),
    ).where(runs.c.id.in_(recent), end >= since, is_visible(tx, runs, visible))
    bucket = start // sa.literal_column(str(width), sa.BigInteger)
    return tx.all(RunSpan, query.group_by(runs.c.task, runs.c.state, bucket))
