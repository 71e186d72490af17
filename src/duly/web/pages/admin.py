"""The pages for locks, connections, projects, channels, nodes, accounts and the audit trail."""

from functools import partial

from fastapi import APIRouter, Request, Response

from duly.service.facade import context_of
from duly.service.tasks.list import TaskListService
from duly.web.auth import Caller
from duly.web.pages.rendering import paged, render

router = APIRouter()


@router.get("/locks")
def locks_page(request: Request, service: Caller) -> Response:
    return render(request, "locks", locks=service.locks(), defined={each.name for each in service.definitions("lock")})


@router.get("/connections")
def connections_page(request: Request, service: Caller) -> Response:
    return render(request, "connections", connections=service.definitions("connection"))


@router.get("/projects")
def projects_page(request: Request, service: Caller) -> Response:
    defined = {each.name: each for each in service.definitions("project")}
    names = sorted({*defined, *TaskListService(context_of(service)).choices().projects})
    return render(request, "projects", names=names, defined=defined)


@router.get("/channels")
def channels_page(request: Request, service: Caller, page: int = 1) -> Response:
    return render(request, "channels", **paged("alerts", service.alerts, page), channels=service.definitions("channel"))


@router.get("/nodes")
def nodes_page(request: Request, service: Caller) -> Response:
    return render(request, "nodes", nodes=service.nodes(all=True), findings=service.doctor())


@router.get("/users")
def users_page(request: Request, service: Caller) -> Response:
    return render(request, "users", users=service.users())


@router.get("/tokens")
def tokens_page(request: Request, service: Caller) -> Response:
    return render(request, "tokens", tokens=service.tokens())


@router.get("/account")
def account_page(request: Request, service: Caller) -> Response:
    return render(request, "account")


@router.get("/audit")
def audit_page(request: Request, service: Caller, name: str = "", who: str = "", page: int = 1) -> Response:
    search = partial(service.audit, name.strip() or None, actor=who.strip() or None)
    return render(request, "audit", **paged("entries", search, page))
