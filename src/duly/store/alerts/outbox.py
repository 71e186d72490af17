"""Alerts on their way out, and the record of those that went."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.model.runs.state import USUAL_LEVELS
from duly.store.tables.alerts import alerts
from duly.store.tables.runs import logs
from duly.store.transaction import Inserts, Row, Tx
from duly.timing.instants import Micros

_IS_PENDING = sa.text("state = 'pending'")
_IS_UNDELIVERED = sa.text("state IN ('pending', 'failed')")
_FACTS = ("at", "kind", "task", "project", "subject", "cause", "run_id", "claim", "due_at", "node")
_ADD = Inserts(alerts, (*_FACTS, "channel", "via", "state", "next_try_at"))


class Destination(NamedTuple):
    """One way of one channel."""

    channel: str
    via: str


def add(tx: Tx, now: Micros, rows: Sequence[tuple[tuple[Any, ...], Destination | None]]) -> None:
    """Each row is the values of `_FACTS` after the time, and where they go."""
    nowhere = (None, None, "no_channel", None)
    tx.insert_many(_ADD, [(now, *facts, *((*lane, "pending", now) if lane else nowhere)) for facts, lane in rows])


def run_facts(tx: Tx, ids: Collection[int]) -> dict[int, tuple[int, Micros, str | None]]:
    """Each run's claim, due time and worker."""
    sql = "SELECT id, claims, due_at, worker FROM duly_runs WHERE id IN :ids"
    return {row[0]: (row[1], row[2], row[3]) for row in tx.query(sql, ids=list(ids))}


def waiting(tx: Tx, now: Micros) -> dict[Destination, int]:
    sql = """
        SELECT channel, via, count(*) FROM duly_alerts INDEXED BY duly_alerts_pending
        WHERE state = 'pending' AND next_try_at <= :now GROUP BY channel, via
    """
    return {Destination(channel, via): count for channel, via, count in tx.query(sql, now=now)}


def take(tx: Tx, now: Micros, lane: Destination, limit: int, until: Micros) -> Sequence[Row]:
    """The oldest that are due, leased. Their `tries` does not count this one yet."""
    due = (_IS_PENDING, alerts.c.channel == lane.channel, alerts.c.via == lane.via, alerts.c.next_try_at <= now)
    rows = tx.all(sa.select(alerts).where(*due).order_by(alerts.c.id).limit(limit).with_for_update(skip_locked=True))
    if rows:
        update(tx, [row.id for row in rows], next_try_at=until, tries=alerts.c.tries + 1)
    return rows


def update(tx: Tx, ids: Collection[int], *, leased_until: Micros | None = None, **values: Any) -> None:
    """`leased_until` leaves those alone that another node has taken since, or a person has dismissed."""
    change = sa.update(alerts).where(tx.among(alerts.c.id, ids)).values(values)
    tx.execute(change if leased_until is None else change.where(alerts.c.next_try_at == leased_until))


def log_tail(tx: Tx, run_id: int, claim: int, limit: int) -> list[str]:
    written = (logs.c.run_id == run_id, logs.c.claim == claim, logs.c.line.is_not(None), logs.c.level.in_(USUAL_LEVELS))
    return tx.values(sa.select(logs.c.text).where(*written).order_by(logs.c.line.desc()).limit(limit))[::-1]


def search(
    tx: Tx,
    *,
    projects: Collection[str] | None,
    ids: Collection[int] | None = None,
    task: str | None = None,
    states: Collection[str] | None = None,
    limit: int | None = None,
    offset: int = 0,
    lock: bool = False,
) -> Sequence[Row]:
    """Newest first."""
    query = sa.select(alerts).order_by(alerts.c.id.desc()).limit(limit).offset(offset)
    for column, values in ((alerts.c.project, projects), (alerts.c.id, ids), (alerts.c.state, states)):
        if values is not None:
            query = query.where(tx.among(column, values))
    if states and set(states) <= {"pending", "failed"}:
        query = query.where(_IS_UNDELIVERED)
    if task is not None:
        query = query.where(alerts.c.task == task)
    return tx.all(query.with_for_update() if lock else query)


def stuck(tx: Tx, before: Micros, projects: Collection[str] | None) -> Sequence[Row]:
    """For each lane, how many have failed to go or have waited since `before`, and the id of the latest."""
    query = sa.select(alerts.c.channel, alerts.c.via, sa.func.count().label("alerts"), sa.func.max(alerts.c.id))
    query = query.where(_IS_UNDELIVERED, sa.or_(alerts.c.error.is_not(None), alerts.c.at < before))
    if projects is not None:
        query = query.where(tx.among(alerts.c.project, projects))
    return tx.all(query.group_by(alerts.c.channel, alerts.c.via).order_by(alerts.c.channel, alerts.c.via))


def prune(tx: Tx, before: Micros, failed_before: Micros, most_kept: int, limit: int) -> int:
    """Never one that is pending. One that failed goes only by its age."""
    newest = tx.value(sa.select(sa.func.max(alerts.c.id))) or 0
    settled = alerts.c.state.not_in(("pending", "failed"))
    ids: set[int] = set()
    for old in (
        sa.and_(settled, alerts.c.at < before),
        sa.and_(settled, alerts.c.id <= newest - most_kept),
        sa.and_(alerts.c.state == "failed", alerts.c.at < failed_before),
    ):
        ids.update(tx.values(sa.select(alerts.c.id).where(old).limit(limit)))
    if ids:
        tx.execute(sa.delete(alerts).where(tx.among(alerts.c.id, ids), alerts.c.state != "pending"))
    return len(ids)
