"""Listing, draining and reloading nodes."""

from collections.abc import Sequence
from typing import Literal

from duly.errors import BadValue, NotFound
from duly.model.runs.state import Role
from duly.model.validation.names import did_you_mean
from duly.service.context import TopicService
from duly.service.transactions import retried
from duly.service.views import Instant, Seconds, View
from duly.store import nodes
from duly.store.admin.audit import AuditEvent
from duly.store.tables.coordination import NodeRecord
from duly.store.transaction import Tx
from duly.timing.instants import DAY, Micros


class NodeView(View):
    """A node that serves the store, or did."""

    id: str
    host: str
    pid: int
    roles: list[Role]
    state: Literal["active", "draining", "leaving", "silent", "stopped", "lost"]
    """`silent` is overdue but not yet taken over."""
    version: str
    categories: list[str] | None
    """None means all."""
    load: int
    concurrency: int
    worker: str | None
    """The name that its runs carry. A service's worker is a process of its own, with its own lease."""
    worker_pid: int | None
    started_at: Instant
    heartbeat_at: Instant
    clock_skew: Seconds
    drain_kept: bool = False
    """Its host stays drained across restarts."""


class NodeService(TopicService):
    def nodes(self, *, all: bool = False) -> list[NodeView]:
        """List the nodes. With `all`, also those that stopped or were lost in the last day."""
        with self.ctx.read() as tx:
            return _views(tx, gone_since=tx.now - DAY if all else None)

    def live_roles(self) -> set[Role]:
        """Return the roles that some node fills right now."""
        with self.ctx.read() as tx:
            working = [node for node in nodes.alive(tx, tx.now) if node.state != "leaving" and node.only_task is None]
        return {role for node in working for role in node.roles if role != "worker" or node.state == "active"}

    @retried
    def drain(self, node: str, *, undo: bool = False, keep: bool = False) -> NodeView:
        """Let a node finish its runs and claim no more, until `undo` or its restart. A host's name also works.

        With `keep` it holds for every node of that host, even after a restart, until `undo`.
        """
        self.ctx.actor.require_all_projects()
        if undo and keep:
            raise BadValue("A drain is either kept or undone. Ask for one of the two.")
        with self.ctx.write("admin") as tx:
            tx.lock("drains")
            kept = nodes.kept_drains(tx)
            found = _find(tx, node, whole_host=keep or node in kept)
            ids = {found.id, found.worker or found.id}
            if keep or found.host in kept:
                ids = {row.id for row in nodes.everything(tx) if row.host == found.host and row.only_task is None}
            nodes.set_state(tx, ids, "active" if undo else "draining", only_from=("active", "draining"))
            if undo:
                nodes.drop_kept_drain(tx, found.host)
            elif keep and found.host not in kept:
                nodes.keep_drain(tx, tx.now, found.host)
            detail = f"every node of {found.host}, across restarts" if keep else None
            self.ctx.audit(tx, "undrain" if undo else "drain", "node", found.id, None, detail)
            tx.signal("control")
            return next(view for view in _views(tx, gone_since=0) if view.id == found.id)

    @retried
    def reload(self) -> int:
        """Have every worker replace its warm Python processes, so that jobs see new code. Returns how many will."""
        self.ctx.actor.require_all_projects()
        with self.ctx.write("operator") as tx:
            workers = [node.id for node in nodes.alive(tx, tx.now) if "worker" in node.roles]
            nodes.ask_to_reload(tx, workers)
            self.ctx.audit_all(tx, [AuditEvent("reload", "node", worker) for worker in workers])
            tx.signal("control")
        return len(workers)


def _find(tx: Tx, name: str, *, whole_host: bool) -> NodeView:
    """Look a node up by its id or its host. For a whole host any of its workers matches, even one that has stopped."""
    views = _views(tx)
    found = [view for view in views if name in (view.id, view.worker)]
    found = found or [view for view in views if name == view.host and view.worker]
    if whole_host:
        found = (found or [view for view in _views(tx, gone_since=0) if name == view.host and view.worker])[-1:]
    if len(found) != 1:
        hint = did_you_mean(name, [view.id for view in views]) or " `duly nodes` lists their ids."
        raise NotFound(f"{name!r} names {len(found) or 'no'} nodes.{hint}")
    return found[0]


def _views(tx: Tx, *, gone_since: Micros | None = None) -> list[NodeView]:
    rows = [
        row
        for row in nodes.everything(tx)
        if row.state in nodes.WITH_LEASE or (gone_since is not None and row.heartbeat_at >= gone_since)
    ]
    loads = nodes.loads(tx)
    fresh = {row.id for row in nodes.alive(tx, tx.now)}
    # Of a service's workers the newest is shown as part of it; one that it has replaced stands alone.
    worker_of = {row.service: row for row in rows if row.service in fresh and row.id in fresh}
    merged = {row.id for row in worker_of.values()}
    kept = nodes.kept_drains(tx)
    return [_view(row, worker_of.get(row.id), loads, fresh, row.host in kept) for row in rows if row.id not in merged]


def _view(
    row: NodeRecord, own_worker: NodeRecord | None, loads: dict[str, int], fresh: set[str], kept: bool
) -> NodeView:
    worker = own_worker or (row if "worker" in row.roles else None)
    roles: Sequence[str] = [*row.roles, *(own_worker.roles if own_worker else ())]
    return NodeView.of(
        row,
        roles=sorted(roles, key=("scheduler", "worker", "web").index),
        state="silent" if row.state in nodes.WITH_LEASE and row.id not in fresh else row.state,
        load=loads.get(worker.id, 0) if worker else 0,
        concurrency=worker.concurrency if worker else 0,
        worker=worker.id if worker else None,
        worker_pid=worker.pid if worker else None,
        drain_kept=kept,
    )
