"""Selecting pending runs without reading those that are due later. An application may have millions of these."""

import sqlalchemy as sa

from duly.model.runs.blockers import Blocker
from duly.model.runs.state import RunState
from duly.store.sql import NOW, InRows, Moment, has_state, indexed_by
from duly.store.tables.runs import IS_DELAYED, IS_READY, runs


def ids(until: Moment = NOW) -> sa.CompoundSelect[tuple[int]]:
    """Select the pending runs, but for those that wait for a due time after `until`."""
    own = runs.alias("come_due")
    waits = own.c.blocked_by
    parts = (
        ("runs_running", has_state(own, RunState.RUNNING)),
        ("runs_queue", IS_READY),
        # With only one bound, PostgreSQL would expect a third of all rows, and scan them.
        ("runs_blocked", (waits > "") & (waits < Blocker.DUE)),
        ("runs_blocked", (waits > Blocker.DUE) & (waits < "~")),
        # The concatenation hides the blocker's own index from the planner.
        ("runs_delayed", sa.and_(IS_DELAYED, own.c.not_before <= until, waits.concat("") == Blocker.DUE)),
    )
    return sa.union_all(*(indexed_by(sa.select(own.c.id).where(test), own, index) for index, test in parts))


def has_come_due(until: Moment = NOW) -> sa.ColumnElement[bool]:
    """Match the runs of `ids`. Give the query no other condition by which the planner could find runs."""
    return InRows(runs.c.id, ids(until))
