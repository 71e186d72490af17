"""Beginning and ending a session. These stand outside /api, where strangers get nothing but 401."""

from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel

from duly.web.access import client_address, gate, require_own_origin, session_secret, set_session

router = APIRouter(dependencies=[Depends(require_own_origin)], include_in_schema=False)


class Login(BaseModel):
    name: str
    password: str


class Setup(Login):
    code: str


@router.post("/login")
def sign_in(body: Login, request: Request, response: Response) -> dict[str, bool]:
    set_session(request, response, gate(request).sign_in(body.name, body.password, client_address(request)))
    return {"signed_in": True}


@router.post("/logout")
def sign_out(request: Request, response: Response) -> dict[str, bool]:
    gate(request).sign_out(session_secret(request))
    set_session(request, response, None)
    return {"signed_in": False}


@router.post("/setup")
def set_up(body: Setup, request: Request, response: Response) -> dict[str, bool]:
    set_session(request, response, gate(request).set_up(body.code, body.name, body.password, client_address(request)))
    return {"signed_in": True}
