"""Alerts on their way out, and the record of those that went."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from duly.model.permissions import Visibility
from duly.model.runs.state import USUAL_LEVELS
from duly.store.batches import batch_insert
from duly.store.sql import NOW, has_state, indexed_by
from duly.store.tables.alerts import IS_UNDELIVERED, AlertRecord, alerts
from duly.store.tables.runs import logs
from duly.store.transaction import Tx
from duly.store.visibility import is_visible
from duly.timing.instants import Micros


class Destination(NamedTuple):
    """One transport of one channel."""

    channel: str
    via: str


class NewAlert(NamedTuple):
    kind: str
    task: str
    project: str
    subject: str
    cause: str
    run_id: int | None
    fencing_token: int | None = None
    due_at: Micros | None = None
    node: str | None = None


class StuckAlerts(NamedTuple):
    channel: str
    via: str
    alerts: int
    latest_id: int


_IS_PENDING = has_state(alerts, "pending")
_ADD = batch_insert(alerts, ("at", *NewAlert._fields, *Destination._fields, "state", "next_try_at"))


def add(tx: Tx, now: Micros, rows: Sequence[tuple[NewAlert, Destination | None]]) -> None:
    nowhere = (None, None, "no_channel", None)
    tx.write_many(_ADD, [(now, *alert, *((*to, "pending", now) if to else nowhere)) for alert, to in rows])


def waiting(tx: Tx, now: Micros) -> dict[Destination, int]:
    """Count the alerts that are due for each destination."""

    def build() -> sa.Executable:
        query = sa.select(alerts.c.channel, alerts.c.via, sa.func.count()).group_by(alerts.c.channel, alerts.c.via)
        return indexed_by(query, alerts, "alerts_pending").where(_IS_PENDING, alerts.c.next_try_at <= NOW)

    return {Destination(channel, via): count for channel, via, count in tx.prepared(build, now=now)}


def take(tx: Tx, now: Micros, to: Destination, limit: int, until: Micros) -> list[AlertRecord]:
    """Lease the oldest alerts that are due. Their `tries` does not count this one yet."""
    due = (_IS_PENDING, alerts.c.channel == to.channel, alerts.c.via == to.via, alerts.c.next_try_at <= now)
    query = sa.select(alerts).where(*due).order_by(alerts.c.id).limit(limit)
    if rows := tx.all(AlertRecord, query.with_for_update(skip_locked=True)):
        update(tx, [row.id for row in rows], next_try_at=until, tries=alerts.c.tries + 1)
    return rows


def update(tx: Tx, ids: Collection[int], *, leased_until: Micros | None = None, **values: Any) -> None:
    """Change alerts. `leased_until` skips those that another node has taken since, or a person has dismissed."""
    change = sa.update(alerts).where(tx.among(alerts.c.id, ids)).values(values)
    tx.execute(change if leased_until is None else change.where(alerts.c.next_try_at == leased_until))


def log_tail(tx: Tx, run_id: int, fencing_token: int, limit: int) -> list[str]:
    """Return the last lines that an attempt's job wrote."""
    query = sa.select(logs.c.text).where(logs.c.run_id == run_id, logs.c.fencing_token == fencing_token)
    query = query.where(logs.c.line.is_not(None), logs.c.level.in_(USUAL_LEVELS))
    return tx.values(query.order_by(logs.c.line.desc()).limit(limit))[::-1]


def search(
    tx: Tx,
    *,
    visible: Visibility,
    ids: Collection[int] | None = None,
    task: str | None = None,
    states: Collection[str] | None = None,
    limit: int | None = None,
    offset: int = 0,
    lock: bool = False,
) -> list[AlertRecord]:
    """Return the matching alerts, newest first."""
    query = sa.select(alerts).order_by(alerts.c.id.desc()).limit(limit).offset(offset)
    query = query.where(is_visible(tx, alerts, visible))
    query = query.where(tx.among(alerts.c.id, ids), tx.among(alerts.c.state, states))
    if states and set(states) <= {"pending", "failed"}:
        query = query.where(sa.text(IS_UNDELIVERED))
    if task is not None:
        query = query.where(alerts.c.task == task)
    return tx.all(AlertRecord, query.with_for_update() if lock else query)


def stuck(tx: Tx, before: Micros, visible: Visibility) -> list[StuckAlerts]:
    """Count the alerts of each destination that have failed to go, or have waited since `before`."""
    destination = (alerts.c.channel, alerts.c.via)
    query = sa.select(*destination, sa.func.count(), sa.func.max(alerts.c.id)).where(sa.text(IS_UNDELIVERED))
    query = query.where(alerts.c.error.is_not(None) | (alerts.c.at < before), is_visible(tx, alerts, visible))
    return tx.all(StuckAlerts, query.group_by(*destination).order_by(*destination))


def prune(tx: Tx, before: Micros, failed_before: Micros, most_kept: int, limit: int) -> int:
    """Delete old alerts, but never a pending one. One that failed goes only by its age."""
    newest = tx.value(sa.select(sa.func.max(alerts.c.id))) or 0
    done = alerts.c.state.not_in(("pending", "failed"))
    ids: set[int] = set()
    for old in (
        sa.and_(done, alerts.c.at < before),
        sa.and_(done, alerts.c.id <= newest - most_kept),
        sa.and_(alerts.c.state == "failed", alerts.c.at < failed_before),
    ):
        ids.update(tx.values(sa.select(alerts.c.id).where(old).limit(limit)))
    if ids:
        tx.execute(sa.delete(alerts).where(tx.among(alerts.c.id, ids), alerts.c.state != "pending"))
    return len(ids)
