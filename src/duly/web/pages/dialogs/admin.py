"""The dialogs that hold and free locks, and drain nodes."""

from fastapi import APIRouter, Request, Response

from duly.errors import NotFound
from duly.web.auth import Caller
from duly.web.pages.dialogs.common import Dialog

router = APIRouter()


@router.get("/locks/{name}/hold")
def hold_lock_dialog(request: Request, name: str) -> Response:
    return Dialog(request, "operator", everywhere=True).render("hold_lock", name=name)


@router.get("/locks/{name}/free")
def free_lock_dialog(request: Request, service: Caller, name: str) -> Response:
    dialog = Dialog(request, "operator", everywhere=True, holders=name)
    holders = [holder for lock in service.locks() if lock.name == name for holder in lock.holders]
    return dialog.render("free_lock", name=name, holders=holders)


@router.get("/nodes/{node}/drain")
def drain_dialog(request: Request, service: Caller, node: str) -> Response:
    dialog = Dialog(request, "admin", everywhere=True)
    for each in service.nodes():
        if each.id == node:
            return dialog.render("drain", node=each)
    raise NotFound("That node is no longer alive.")
