"""The pages for locks, channels, nodes, accounts and the audit trail."""

from functools import partial

from fastapi import APIRouter, Request, Response

from duly.model.permissions import ACCESS_ROLES
from duly.web.auth import Caller
from duly.web.pages.rendering import paged, render

router = APIRouter()


@router.get("/locks")
def locks_page(request: Request, service: Caller) -> Response:
    return render(request, "locks", locks=service.locks())


@router.get("/channels")
def channels_page(request: Request, service: Caller, page: int = 1) -> Response:
    return render(request, "channels", **paged("alerts", service.alerts, page), channels=service.definitions("channel"))


@router.get("/nodes")
def nodes_page(request: Request, service: Caller) -> Response:
    return render(request, "nodes", nodes=service.nodes(all=True), findings=service.doctor())


@router.get("/users")
def users_page(request: Request, service: Caller) -> Response:
    return render(request, "users", users=service.users(), roles=ACCESS_ROLES)


@router.get("/tokens")
def tokens_page(request: Request, service: Caller) -> Response:
    return render(request, "tokens", tokens=service.tokens(), roles=ACCESS_ROLES)


@router.get("/account")
def account_page(request: Request, service: Caller) -> Response:
    return render(request, "account")


@router.get("/audit")
def audit_page(request: Request, service: Caller, name: str = "", page: int = 1) -> Response:
    return render(request, "audit", **paged("entries", partial(service.audit, name.strip() or None), page))
