"""Signing in and out, and creating the first admin. These routes are outside /api, which needs a login."""

import re

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from duly.web.auth import authenticator, client_address, require_own_origin, session_secret, set_session
from duly.web.pages.rendering import link, render

router = APIRouter()
_SAME_ORIGIN = [Depends(require_own_origin)]


@router.get("/login")
def login_page(request: Request, next: str = "") -> Response:
    # Browsers read `//host` and `/\host` as another site, and drop tabs and line breaks first.
    next_url = next if re.fullmatch(r"/(?![/\\])[!-~]*", next) else link(request)
    return render(request, "login", next_url=next_url, needs_setup=authenticator(request).needs_setup())


@router.get("/setup")
def setup_page(request: Request, code: str = "") -> Response:
    if not authenticator(request).needs_setup():
        return RedirectResponse(link(request, "login"), 303)
    return render(request, "setup", code=code)


class Login(BaseModel):
    """A user's credentials."""

    name: str
    password: str


class Setup(Login):
    """The first admin's credentials, and the one-time code."""

    code: str


@router.post("/login", dependencies=_SAME_ORIGIN)
def sign_in(body: Login, request: Request, response: Response) -> dict[str, bool]:
    set_session(request, response, authenticator(request).sign_in(body.name, body.password, client_address(request)))
    return {"signed_in": True}


@router.post("/logout", dependencies=_SAME_ORIGIN)
def sign_out(request: Request, response: Response) -> dict[str, bool]:
    authenticator(request).sign_out(session_secret(request))
    set_session(request, response, None)
    return {"signed_in": False}


@router.post("/setup", dependencies=_SAME_ORIGIN)
def set_up(body: Setup, request: Request, response: Response) -> dict[str, bool]:
    secret = authenticator(request).set_up(body.code, body.name, body.password, client_address(request))
    set_session(request, response, secret)
    return {"signed_in": True}
