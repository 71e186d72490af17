"""The processes that serve the store, and their leases."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from duly.store.tables.coordination import nodes, registrations
from duly.store.tables.runs import runs
from duly.store.transaction import Inserts, Row, Tx
from duly.timing.instants import Micros

# `draining` was asked for by a person, and `leaving` is on its way out. A `stopped` or `lost` id never comes back.
WITH_LEASE = ("active", "draining", "leaving")
_REGISTER = Inserts(registrations, ("node", "task"), "ON CONFLICT DO NOTHING")
_HAS_LEASE = nodes.c.state.in_(WITH_LEASE)


def join(tx: Tx, row: Mapping[str, Any]) -> None:
    tx.execute(tx.dialect.insert(nodes).values(row).on_conflict_do_nothing())


def latest_identity(tx: Tx, node: str) -> Row | None:
    """The row under which that node's process goes now. Its ids differ only in their last part."""
    same_process = nodes.c.id.startswith(f"{node.rpartition('-')[0]}-", autoescape=True)
    return tx.first(sa.select(nodes).where(same_process, _HAS_LEASE).order_by(nodes.c.started_at.desc()).limit(1))


def hand_workers_over(tx: Tx, former: str, service: str) -> None:
    tx.execute(sa.update(nodes).where(nodes.c.service == former, _HAS_LEASE).values(service=service))


def register(tx: Tx, node: str, tasks: Collection[str]) -> None:
    tx.insert_many(_REGISTER, [(node, task) for task in tasks])


def beat(tx: Tx, now: Micros, node: str, clock_skew: int) -> Row | None:
    """None once the lease has been ended."""
    change = sa.update(nodes).where(nodes.c.id == node, _HAS_LEASE).values(heartbeat_at=now, clock_skew=clock_skew)
    return tx.first(change.returning(nodes.c.state, nodes.c.reloads))


def may_claim(tx: Tx, node: str) -> bool:
    return tx.query("SELECT state FROM duly_nodes WHERE id = :node", node=node) == [("active",)]


def everything(tx: Tx) -> Sequence[Row]:
    return tx.all(sa.select(nodes).order_by(nodes.c.started_at, nodes.c.id))


def alive(tx: Tx, now: Micros) -> Sequence[Row]:
    return tx.all(sa.select(nodes).where(_HAS_LEASE, nodes.c.heartbeat_at >= now - nodes.c.lease))


def silent(tx: Tx, now: Micros, contact: Micros) -> Sequence[Row]:
    """Those whose lease has run out within `contact`, locked. A heartbeat in the future is as stale as an old one."""
    overdue = sa.and_(_HAS_LEASE, nodes.c.lease <= contact, sa.func.abs(now - nodes.c.heartbeat_at) > nodes.c.lease)
    return tx.all(sa.select(nodes).where(overdue).with_for_update(skip_locked=True))


def set_state(tx: Tx, ids: Collection[str], state: str, *, only_from: Collection[str] = WITH_LEASE) -> None:
    tx.execute(sa.update(nodes).where(tx.among(nodes.c.id, ids), nodes.c.state.in_(only_from)).values(state=state))
    if state not in WITH_LEASE:
        tx.execute(sa.delete(registrations).where(tx.among(registrations.c.node, ids)))


def ask_to_reload(tx: Tx, ids: Collection[str]) -> None:
    tx.execute(sa.update(nodes).where(tx.among(nodes.c.id, ids)).values(reloads=nodes.c.reloads + 1))


def forget_gone(tx: Tx, before: Micros) -> None:
    tx.execute(sa.delete(nodes).where(~_HAS_LEASE, nodes.c.heartbeat_at < before))


def registrants(tx: Tx, task: str) -> set[str]:
    return set(tx.values(sa.select(registrations.c.node).where(registrations.c.task == task)))


def loads(tx: Tx) -> dict[str, int]:
    query = sa.select(runs.c.worker, sa.func.count()).where(sa.text("state = 'running'")).group_by(runs.c.worker)
    return {row[0]: row[1] for row in tx.all(query)}


def orphans(tx: Tx, limit: int) -> list[tuple[int, str]]:
    """Running runs whose worker has no lease. Each is (id, worker)."""
    sql = """
        SELECT r.id, r.worker FROM duly_runs r INDEXED BY duly_runs_running WHERE r.state = 'running' AND NOT EXISTS (
            SELECT 1 FROM duly_nodes n WHERE n.id = r.worker AND n.state IN :states)
        LIMIT :most FOR UPDATE OF r SKIP LOCKED
    """
    return tx.query(sql, states=list(WITH_LEASE), most=limit)
