"""The console and the API as one ASGI application."""

from collections.abc import Callable, Mapping

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from duly.errors import DulyError
from duly.service.auth.authenticate import Authenticator
from duly.service.facade import Service
from duly.web import api, inbound, pages
from duly.web.api import metrics
from duly.web.errors import error_response
from duly.web.guard import GuardMiddleware
from duly.web.health import health_router
from duly.web.middleware import SecurityMiddleware


def create_app(service: Service, loop_errors: Callable[[], Mapping[str, str]] = dict) -> FastAPI:
    """Build the application. `loop_errors` returns what is wrong with the node's loops, by their names."""
    # A redirect for a stray slash would name the address behind the proxy.
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.service = service
    app.state.loop_errors = loop_errors
    for kind in (DulyError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, error_response)

    app.include_router(api.router)
    app.include_router(metrics.router)
    app.include_router(inbound.router)
    app.include_router(health_router(Authenticator(service), loop_errors))
    pages.install(app)

    # The last one added is the first to see a request.
    app.add_middleware(GuardMiddleware)
    app.add_middleware(SecurityMiddleware, settings=service.settings)
    app.add_middleware(GZipMiddleware, minimum_size=1000, compresslevel=5)
    if proxies := service.settings.trusted_proxies:
        app.add_middleware(ProxyHeadersMiddleware, trusted_hosts=list(proxies))
    return app
