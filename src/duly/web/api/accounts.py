"""API routes for users, tokens and the caller's own account."""

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel

from duly.model.permissions import AccessRole
from duly.service.auth.accounts import ALL_PROJECTS, NewToken, TokenView, UserView
from duly.web.api.common import Items, Paging, RequestBody
from duly.web.auth import Caller, authenticator, client_address, session_secret
from duly.web.guard import shown_once

router = APIRouter(tags=["accounts"])


class Me(BaseModel):
    """The caller's name and permissions."""

    name: str
    role: AccessRole
    projects: list[str] | None
    tasks: list[str] | None = None


class NewAccount(RequestBody):
    """The name and permissions of a new user or token."""

    name: str
    role: AccessRole = "viewer"
    projects: list[str] | None = None
    """Null means all, unless `tasks` are named."""
    tasks: list[str] | None = None
    """Those that it reaches besides its projects."""


class AddUser(NewAccount):
    """A user to create."""

    password: str


class AddToken(NewAccount):
    """A token to create."""

    expires_in: str | None = None
    """Such as `90d`. By default it lasts until it is revoked."""


class ChangeUser(RequestBody):
    """The changes to a user."""

    password: str | None = None
    role: AccessRole | None = None
    projects: list[str] | None = None
    """Null means all, unless `tasks` are named. Leave the key out to keep them."""
    tasks: list[str] | None = None


class ChangePassword(RequestBody):
    """The caller's current and new password."""

    current: str
    new: str


@router.get("/me")
def show_me(service: Caller) -> Me:
    actor = service.actor
    projects = None if actor.projects is None else sorted(actor.projects)
    return Me(name=actor.name, role=actor.role, projects=projects, tasks=sorted(actor.tasks) or None)


@router.post("/me/password")
def change_my_password(service: Caller, request: Request, body: ChangePassword) -> Me:
    """Change the signed-in user's password, and end their other sessions."""
    authenticator(request).change_password(session_secret(request), body.current, body.new, client_address(request))
    return show_me(service)


@router.get("/users")
def list_users(service: Caller, paging: Paging) -> Items[UserView]:
    return paging.of(service.users())


@router.post("/users", status_code=201)
def create_user(service: Caller, body: AddUser) -> UserView:
    return service.create_user(body.name, body.password, role=body.role, projects=body.projects, tasks=body.tasks)


@router.patch("/users/{name}")
def update_user(service: Caller, name: str, body: ChangeUser) -> UserView:
    """Change a user. A new password signs them out everywhere."""
    projects, tasks = body.projects, body.tasks
    if projects is None and "projects" in body.model_fields_set:
        projects = [] if tasks else [ALL_PROJECTS]
    if tasks is None and "tasks" in body.model_fields_set:
        tasks = []
    return service.update_user(name, password=body.password, role=body.role, projects=projects, tasks=tasks)


@router.delete("/users/{name}")
def delete_user(service: Caller, name: str) -> UserView:
    return service.delete_user(name)


@router.get("/tokens")
def list_tokens(service: Caller, paging: Paging) -> Items[TokenView]:
    return paging.of(service.tokens())


@router.post("/tokens", status_code=201, dependencies=[Depends(shown_once)])
def create_token(service: Caller, body: AddToken) -> NewToken:
    """Create a token. The response holds the `secret`, which cannot be read again."""
    return service.create_token(
        body.name, role=body.role, projects=body.projects, tasks=body.tasks, expires_in=body.expires_in
    )


@router.delete("/tokens/{name}")
def revoke_token(service: Caller, name: str) -> TokenView:
    return service.revoke_token(name)
