"""API routes for nodes, locks, the audit trail and the doctor."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Body
from pydantic import BaseModel

from duly.service.admin.doctor import Finding
from duly.service.admin.locks import LockView
from duly.service.admin.nodes import NodeView
from duly.service.tasks.show import AuditEntry
from duly.web.api.common import Items, OptionalReason, Paging, ReasonBody, RequestBody
from duly.web.auth import Caller

router = APIRouter(tags=["installation"])


class Drain(RequestBody):
    """Whether to end the drain instead, or to keep it across restarts."""

    undo: bool = False
    keep: bool = False
    """Drain every node of its host, also after a restart, until that is undone."""


class Reloaded(BaseModel):
    """How many workers were asked to reload."""

    workers: int


class FreeLock(ReasonBody):
    """How to free a lock."""

    force: bool = False
    """Also take the lock from the runs that hold it, which continue without it."""


@router.get("/nodes")
def list_nodes(service: Caller, paging: Paging, all: bool = False) -> Items[NodeView]:
    """List the live nodes; with `all`, also those that stopped or were lost in the last day."""
    return paging.of(service.nodes(all=all))


@router.post("/nodes/{node}/drain")
def drain_node(service: Caller, node: str, body: Annotated[Drain, Body(default_factory=Drain)]) -> NodeView:
    """Let a node finish its runs and claim no more."""
    return service.drain(node, undo=body.undo, keep=body.keep)


@router.post("/reload")
def reload_workers(service: Caller) -> Reloaded:
    """Have every worker replace its warm Python processes."""
    return Reloaded(workers=service.reload())


@router.get("/locks")
def list_locks(service: Caller, paging: Paging) -> Items[LockView]:
    return paging.of(service.locks())


@router.post("/locks/{name}/hold")
def hold_lock(service: Caller, name: str, body: OptionalReason) -> LockView:
    """Keep every further run off the lock."""
    return service.hold_lock(name, reason=body.reason)


@router.post("/locks/{name}/free")
def free_lock(service: Caller, name: str, body: Annotated[FreeLock, Body(default_factory=FreeLock)]) -> LockView:
    return service.free_lock(name, force=body.force, reason=body.reason)


@router.get("/audit")
def list_audit(service: Caller, paging: Paging, name: str | None = None, actor: str | None = None) -> Items[AuditEntry]:
    """List who changed what, when and why, newest first."""
    return paging.uncounted(partial(service.audit, name, actor=actor))


@router.get("/doctor")
def list_findings(service: Caller, paging: Paging) -> Items[Finding]:
    """List each thing that is wrong, with its cause and its fix. Empty when all is well."""
    return paging.of(service.doctor())
