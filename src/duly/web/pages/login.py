"""The pages that a stranger may see."""

import re

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from duly.web.auth import gate
from duly.web.pages.rendering import link, render

router = APIRouter()


@router.get("/login")
def login_page(request: Request, next: str = "") -> Response:
    # Browsers read `//host` and `/\host` as another site, and drop tabs and line breaks first.
    onward = next if re.fullmatch(r"/(?![/\\])[!-~]*", next) else link(request)
    return render(request, "login", onward=onward, needs_setup=gate(request).needs_setup())


@router.get("/setup")
def setup_page(request: Request, code: str = "") -> Response:
    if not gate(request).needs_setup():
        return RedirectResponse(link(request, "login"), 303)
    return render(request, "setup", code=code)
