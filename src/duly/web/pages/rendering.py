"""Renders templates, and gives them the values and functions that every page uses."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from duly.model.history.trends import RANGES
from duly.model.permissions import describe_access
from duly.service.tasks.pause_scope import EDITING
from duly.web.auth import csrf_token, prefix
from duly.web.pages.assets import digest
from duly.web.pages.filters import FILTERS

PAGE_SIZE = 50


def render(request: Request, template: str, *, status: int = 200, **values: Any) -> HTMLResponse:
    actor = request.state.caller.actor if hasattr(request.state, "caller") else None
    page = _templates().get_template(f"{template}.html")
    shared = {
        "request": request,
        "query": request.query_params,
        "actor": actor,
        "csrf": csrf_token(request),
        "prefix": prefix(request),
        "theme": request.cookies.get("duly_theme", ""),
        "now": datetime.now(UTC),
        "url": partial(link, request),
        "api": partial(link, request, "api", "v1"),
        "asset": lambda path: f"{prefix(request)}/static/{digest()}/{path}",
        "here": partial(_current_url, request),
        "live_roles": lambda: request.state.caller.live_roles(),
        "access": describe_access,
        "may": lambda role, everywhere=False: actor and actor.can(role) and (not everywhere or actor.projects is None),
    }
    return HTMLResponse(page.render({**shared, **values}), status)


def link(request: Request, /, *parts: object, **query: object) -> str:
    """Build the URL of a page from its path segments and query."""
    return _url(request, "/" + "/".join(quote(str(part), safe="") for part in parts), query)


def _current_url(request: Request, /, **changes: object) -> str:
    return _url(request, quote(request.scope["path"]), {**request.query_params, **changes})


def _url(request: Request, path: str, query: dict[str, object]) -> str:
    given = {key: value for key, value in query.items() if value not in (None, "")}
    return prefix(request) + path + (f"?{urlencode(given)}" if given else "")


def offset_of(page: int, size: int = PAGE_SIZE) -> int:
    return (max(page, 1) - 1) * size


def paged(name: str, fetch: Callable[..., Sequence[Any]], page: int, size: int = PAGE_SIZE) -> dict[str, Any]:
    """Fetch one page of a list, as the template's value `name`, with the values that its pager needs."""
    found = fetch(limit=size + 1, offset=offset_of(page, size))
    return {name: found[:size], "more": len(found) > size, "page": page, "size": size}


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
    templates.globals.update(PAGE_SIZE=PAGE_SIZE, EDITING=EDITING, ranges=RANGES)
    return templates
