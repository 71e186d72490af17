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
from duly.web import api, auth, pages
from duly.web.errors import respond
from duly.web.health import health_router
from duly.web.middleware import SecurityMiddleware


def create_app(service: Service, troubles: Callable[[], Mapping[str, str]] = dict) -> FastAPI:
    """`troubles` tells what is wrong with the node's loops, by their names."""
    # A redirect for a stray slash would name the address behind the proxy.
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.service = service
    app.state.troubles = troubles
    for kind in (DulyError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, respond)

    api.install(app)
    app.include_router(auth.router)
    app.include_router(health_router(Authenticator(service), troubles))
    pages.install(app)

    # The last one added is the first to see a request.
    app.add_middleware(SecurityMiddleware, settings=service.settings)
    app.add_middleware(GZipMiddleware, minimum_size=1000, compresslevel=5)
    if proxies := service.settings.trusted_proxies:
        app.add_middleware(ProxyHeadersMiddleware, trusted_hosts=list(proxies))
    return app
