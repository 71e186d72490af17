"""Listing, draining and reloading nodes."""

from collections.abc import Sequence
from typing import Literal

from duly.errors import NotFound
from duly.model.runs.state import Role
from duly.model.validation.names import did_you_mean
from duly.service.context import TopicService
from duly.service.transactions import retried
from duly.service.views import Instant, Seconds, View
from duly.store import nodes
from duly.store.admin.audit import AuditEvent
from duly.store.tables.coordination import NodeRecord
from duly.store.transaction import Tx
from duly.timing.instants import DAY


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


class NodeService(TopicService):
    def nodes(self, *, all: bool = False) -> list[NodeView]:
        """List the nodes. With `all`, also those that stopped or were lost in the last day."""
        with self.ctx.read() as tx:
            return _views(tx, with_gone=all)

    def live_roles(self) -> set[Role]:
        """Return the roles that some node fills right now."""
        with self.ctx.read() as tx:
            working = [node for node in nodes.alive(tx, tx.now) if node.state != "leaving" and node.only_task is None]
        return {role for node in working for role in node.roles if role != "worker" or node.state == "active"}

    @retried
    def drain(self, node: str, *, undo: bool = False) -> NodeView:
        """Let a node finish its runs and claim no more, until `undo` or its restart. A host's name will do."""
        self.ctx.actor.require_all_projects()
        with self.ctx.write("admin") as tx:
            views = _views(tx)
            found = [view for view in views if node in (view.id, view.worker)] or [
                view for view in views if node == view.host and view.worker
            ]
            if len(found) != 1:
                hint = did_you_mean(node, [view.id for view in views]) or " `duly nodes` lists their ids."
                raise NotFound(f"{node!r} names {len(found) or 'no'} nodes.{hint}")
            ids = {found[0].id, found[0].worker or found[0].id}
            nodes.set_state(tx, ids, "active" if undo else "draining", only_from=("active", "draining"))
            self.ctx.audit(tx, "undrain" if undo else "drain", "node", found[0].id)
            tx.signal("control")
            return next(view for view in _views(tx) if view.id == found[0].id)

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


def _views(tx: Tx, *, with_gone: bool = False) -> list[NodeView]:
    rows = [
        row
        for row in nodes.everything(tx)
        if row.state in nodes.WITH_LEASE or (with_gone and row.heartbeat_at >= tx.now - DAY)
    ]
    loads = nodes.loads(tx)
    fresh = {row.id for row in nodes.alive(tx, tx.now)}
    # Of a service's workers the newest is shown as part of it; one that it has replaced stands alone.
    worker_of = {row.service: row for row in rows if row.service in fresh and row.id in fresh}
    merged = {row.id for row in worker_of.values()}
    return [_view(row, worker_of.get(row.id), loads, fresh) for row in rows if row.id not in merged]


def _view(row: NodeRecord, own_worker: NodeRecord | None, loads: dict[str, int], fresh: set[str]) -> NodeView:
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
    )
