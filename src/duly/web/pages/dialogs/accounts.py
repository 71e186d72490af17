"""The dialogs that add, change and remove users and tokens."""

from fastapi import APIRouter, Request, Response

from duly.model.permissions import ACCESS_ROLES
from duly.service.auth.accounts import AccountService
from duly.service.facade import context_of
from duly.web.auth import Caller
from duly.web.pages.dialogs.common import Dialog

router = APIRouter()


@router.get("/new-user")
def new_user_dialog(request: Request) -> Response:
    return Dialog(request, "admin").render("new_user", roles=ACCESS_ROLES)


@router.get("/users/{name}/edit")
def edit_user_dialog(request: Request, service: Caller, name: str) -> Response:
    dialog = Dialog(request, "admin", user=name)
    return dialog.render("edit_user", user=AccountService(context_of(service)).show_user(name), roles=ACCESS_ROLES)


@router.get("/users/{name}/delete")
def delete_user_dialog(request: Request, service: Caller, name: str) -> Response:
    dialog = Dialog(request, "admin", user=name)
    user = AccountService(context_of(service)).show_user(name)
    tokens = [each.name for each in service.tokens() if each.created_by == user.name]
    return dialog.render("delete_user", user=user, tokens=tokens)


@router.get("/new-token")
def new_token_dialog(request: Request) -> Response:
    return Dialog(request, "admin").render("new_token", roles=ACCESS_ROLES)


@router.get("/tokens/{name}/revoke")
def revoke_token_dialog(request: Request, name: str) -> Response:
    return Dialog(request, "admin", token=name).render("revoke_token", name=name)
