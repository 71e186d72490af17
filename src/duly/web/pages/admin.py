"""The pages for locks, channels, nodes, accounts and the audit trail."""

from fastapi import APIRouter, Request, Response

from duly.model.permissions import ACCESS_ROLES
from duly.web.auth import Caller
from duly.web.pages.rendering import PAGE_SIZE, offset_of, render

router = APIRouter()


@router.get("/locks")
def locks_page(request: Request, service: Caller) -> Response:
    return render(request, "locks", locks=service.locks())


@router.get("/channels")
def channels_page(request: Request, service: Caller, page: int = 1) -> Response:
    alerts = service.alerts(limit=PAGE_SIZE + 1, offset=offset_of(page))
    channels, more = service.definitions("channel"), len(alerts) > PAGE_SIZE
    return render(request, "channels", channels=channels, alerts=alerts[:PAGE_SIZE], more=more, page=page)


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
    entries = service.audit(name.strip() or None, limit=PAGE_SIZE + 1, offset=offset_of(page))
    return render(request, "audit", entries=entries[:PAGE_SIZE], more=len(entries) > PAGE_SIZE, page=page)
