"""The processes that serve the store, and their leases."""

from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa

from duly.model.runs.state import RunState
from duly.store import meta
from duly.store.batches import batch_insert
from duly.store.sql import NOW, Param, has_state, indexed_by
from duly.store.tables.coordination import NodeRecord, nodes, registrations
from duly.store.tables.definitions import tasks
from duly.store.tables.runs import runs
from duly.store.transaction import Tx
from duly.timing.instants import Micros

# `draining` was asked for by a person, and `leaving` is on its way out. A `stopped` or `lost` id never comes back.
WITH_LEASE = ("active", "draining", "leaving")

_KEPT_DRAIN = "drain:"
_REGISTER = batch_insert(registrations, ("node", "task"), "DO NOTHING")
_HAS_LEASE = nodes.c.state.in_(WITH_LEASE)


def join(tx: Tx, row: Mapping[str, Any]) -> None:
    tx.execute(tx.dialect.insert(nodes).values(row).on_conflict_do_nothing())


def latest_identity(tx: Tx, node: str) -> NodeRecord | None:
    """Return the current row of that node's process."""
    query = sa.select(nodes).where(_same_process(nodes.c.id, node), _HAS_LEASE).order_by(nodes.c.started_at.desc())
    return tx.first(NodeRecord, query.limit(1))


def hand_workers_over(tx: Tx, service: str) -> None:
    """Give a service's new id to the workers that have any of its earlier ones."""
    tx.execute(sa.update(nodes).where(_same_process(nodes.c.service, service), _HAS_LEASE).values(service=service))


def _same_process(column: sa.ColumnElement[str], node: str) -> sa.ColumnElement[bool]:
    """Match the ids of that node's process, which differ only in their last part."""
    return column.startswith(f"{node.rpartition('-')[0]}-", autoescape=True)


def register(tx: Tx, node: str, tasks: Collection[str]) -> None:
    tx.write_many(_REGISTER, [(node, task) for task in tasks])


def unregister(tx: Tx, node: str, tasks: Collection[str]) -> None:
    tx.execute(sa.delete(registrations).where(registrations.c.node == node, tx.among(registrations.c.task, tasks)))


def beat(tx: Tx, now: Micros, node: str, clock_skew: int) -> NodeRecord | None:
    """Renew a node's lease. Returns None once the lease has been ended."""

    def build() -> sa.Executable:
        change = sa.update(nodes).where(nodes.c.id == Param("node"), _HAS_LEASE)
        return change.values(heartbeat_at=NOW, clock_skew=Param("skew")).returning(nodes)

    return next(map(NodeRecord._make, tx.prepared(build, now=now, node=node, skew=clock_skew)), None)


def everything(tx: Tx) -> list[NodeRecord]:
    return tx.all(NodeRecord, sa.select(nodes).order_by(nodes.c.started_at, nodes.c.id))


def alive(tx: Tx, now: Micros) -> list[NodeRecord]:
    rows = tx.prepared(lambda: sa.select(nodes).where(_HAS_LEASE, nodes.c.heartbeat_at + nodes.c.lease >= NOW), now=now)
    return list(map(NodeRecord._make, rows))


def expired(tx: Tx, now: Micros, contact: Micros) -> list[str]:
    """Lock the nodes whose lease has run out within `contact`. A heartbeat in the future is as stale as an old one."""

    def build() -> sa.Executable:
        query = sa.select(nodes.c.id).where(_HAS_LEASE, nodes.c.lease <= Param("contact"))
        return query.where(sa.func.abs(nodes.c.heartbeat_at - NOW) > nodes.c.lease).with_for_update(skip_locked=True)

    return [node for (node,) in tx.prepared(build, now=now, contact=contact)]


def set_state(tx: Tx, ids: Collection[str], state: str, *, only_from: Collection[str] = WITH_LEASE) -> None:
    tx.execute(sa.update(nodes).where(tx.among(nodes.c.id, ids), nodes.c.state.in_(only_from)).values(state=state))
    if state not in WITH_LEASE:
        tx.execute(sa.delete(registrations).where(tx.among(registrations.c.node, ids)))


def kept_drains(tx: Tx) -> dict[str, Micros]:
    """Return the hosts whose nodes are drained across restarts, and since when."""
    return {host: int(since) for host, since in meta.with_prefix(tx, _KEPT_DRAIN).items()}


def keep_drain(tx: Tx, now: Micros, host: str) -> None:
    meta.write(tx, _KEPT_DRAIN + host, str(now))


def drop_kept_drain(tx: Tx, host: str) -> None:
    meta.delete(tx, _KEPT_DRAIN + host)


def ask_to_reload(tx: Tx, ids: Collection[str]) -> None:
    tx.execute(sa.update(nodes).where(tx.among(nodes.c.id, ids)).values(reloads=nodes.c.reloads + 1))


def forget_gone(tx: Tx, before: Micros) -> None:
    """Delete the nodes that went before then, but for one worker for each host and categories that `doctor` needs.

    Only the hosts that tasks name or that stay drained count, since each container has a new one.
    """
    rows = sa.select(nodes.c.id).where(~_HAS_LEASE, nodes.c.heartbeat_at < before)
    if not (gone := set(tx.values(rows))):
        return
    named = set(tx.values(sa.select(tasks.c.host).distinct())) | kept_drains(tx).keys()
    latest = {
        (node.host if node.host in named else None, str(node.categories)): node.id
        for node in past_and_present_workers(tx)
    }
    tx.execute(sa.delete(nodes).where(tx.among(nodes.c.id, gone - set(latest.values()))))


def named_hosts(tx: Tx) -> set[str]:
    """Return the hosts that tasks are tied to."""
    return set(tx.values(sa.select(tasks.c.host).where(tasks.c.host.is_not(None)).distinct()))


def past_and_present_workers(tx: Tx) -> list[NodeRecord]:
    """Return the workers on record, oldest first. A command that ran one task itself is none."""
    return [node for node in everything(tx) if "worker" in node.roles and node.only_task is None]


def registrants(tx: Tx, task: str) -> set[str]:
    """Return the nodes whose program declares the task."""
    return set(tx.values(sa.select(registrations.c.node).where(registrations.c.task == task)))


def registered_on(tx: Tx, ids: Collection[str]) -> set[str]:
    """Return the tasks that the programs of these nodes declare."""
    return set(tx.values(sa.select(registrations.c.task).where(tx.among(registrations.c.node, ids)).distinct()))


def loads(tx: Tx) -> dict[str, int]:
    """Count the running runs of each worker."""
    query = sa.select(runs.c.worker, sa.func.count()).where(has_state(runs, RunState.RUNNING))
    return tx.pairs(query.group_by(runs.c.worker))


def orphans(tx: Tx, limit: int) -> dict[int, str]:
    """Lock the running runs whose worker has no lease. Returns each one's worker by its id."""

    def build() -> sa.Executable:
        has_lease = sa.exists().where(nodes.c.id == runs.c.worker, _HAS_LEASE)
        query = sa.select(runs.c.id, runs.c.worker).where(has_state(runs, RunState.RUNNING), ~has_lease)
        query = query.where(runs.c.worker.is_not(None))  # an external run has none
        return indexed_by(query, runs, "runs_running").limit(Param("most")).with_for_update(of=runs, skip_locked=True)

    return dict(map(tuple, tx.prepared(build, most=limit)))
