"""A page from its template, with what every page needs."""

from datetime import UTC, datetime
from functools import cache
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from duly.model.permissions import AccessRole, Actor
from duly.web.auth import csrf_token, prefix
from duly.web.pages.assets import digest
from duly.web.pages.filters import FILTERS

PAGE_SIZE = 50


def render(request: Request, template: str, *, status: int = 200, **values: Any) -> HTMLResponse:
    caller = getattr(request.state, "caller", None)
    page = _templates().get_template(f"{template}.html")
    shared = {
        "request": request,
        "query": request.query_params,
        "actor": caller.actor if caller else None,
        "csrf": csrf_token(request),
        "prefix": prefix(request),
        "theme": request.cookies.get("duly_theme", ""),
        "now": datetime.now(UTC),
    }
    return HTMLResponse(page.render({**shared, **values}), status)


def link(request: Request, *parts: object, **query: object) -> str:
    path = "/".join(quote(str(part), safe="") for part in parts)
    given = {key: value for key, value in query.items() if value not in (None, "")}
    return f"{prefix(request)}/{path}" + (f"?{urlencode(given)}" if given else "")


def offset_of(page: int, size: int = PAGE_SIZE) -> int:
    return (max(page, 1) - 1) * size


@pass_context
def _url(context: Context, /, *parts: object, **query: object) -> str:
    return link(context["request"], *parts, **query)


@pass_context
def _api(context: Context, /, *parts: object, **query: object) -> str:
    return link(context["request"], "api", "v1", *parts, **query)


@pass_context
def _asset(context: Context, path: str) -> str:
    return f"{prefix(context['request'])}/static/{digest()}/{path}"


@pass_context
def _here(context: Context, /, **changes: object) -> str:
    """This page with some of its query changed."""
    request: Request = context["request"]
    given = {key: value for key, value in {**request.query_params, **changes}.items() if value not in (None, "")}
    return prefix(request) + quote(request.scope["path"]) + (f"?{urlencode(given)}" if given else "")


@pass_context
def _may(context: Context, role: AccessRole, everywhere: bool = False) -> bool:
    actor: Actor = context["actor"]
    return actor.can(role) and not (everywhere and actor.projects is not None)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("duly.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=lambda value: "" if value is None else value,
    )
    templates.filters.update(FILTERS)
    templates.globals.update(url=_url, api=_api, asset=_asset, here=_here, may=_may, PAGE_SIZE=PAGE_SIZE)
    return templates
