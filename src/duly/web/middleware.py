"""Security checks of every request, and security headers on every response."""

import socket
from fnmatch import fnmatchcase
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from duly.model.settings import Settings
from duly.web.auth import caller, prefix_of
from duly.web.errors import TooLarge, UnknownHost, error_response, is_api_path, is_inbound_path

KIB = 1024
MAX_BODY = 1024 * KIB
MAX_ANONYMOUS_BODY = 16 * KIB
MAX_INBOUND_BODY = 5 * 1024 * KIB
MAX_DOCUMENT = 16 * 1024 * KIB
_DOCUMENT_PATHS = ("/api/v1/apply", "/api/v1/validate", "/api/v1/import")

_POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; font-src 'self'; img-src 'self' data: blob:; "
    "style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class SecurityMiddleware:
    """Checks the host, authenticates API requests, limits the body, and adds the headers."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._prefix = prefix_of(settings)
        names = ["localhost", settings.host, socket.gethostname(), urlsplit(settings.public_url or "").netloc]
        self._hosts = {_host_name(name) for name in (*names, *settings.allowed_hosts)} - {""}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if self._prefix and f"{scope['path']}/".startswith(f"{self._prefix}/"):  # unless the proxy has taken it off
            scope = {**scope, "path": scope["path"].removeprefix(self._prefix) or "/"}
        request = Request(scope, receive)
        begun = False

        async def send_with_headers(message: Message) -> None:
            nonlocal begun
            if message["type"] == "http.response.start":
                begun = True
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-cache" if scope["path"].startswith("/static/") else "no-store")
            await send(message)

        try:
            self._check_host(request)
            if is_api_path(scope["path"]):  # here, so that no route can forget it, and before the body is read
                await run_in_threadpool(caller, request)
            await self._app(scope, _replaying(await _body(request), receive), send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:
            if begun:
                raise
            response = await run_in_threadpool(error_response, request, error)
            await response(scope, receive, send_with_headers)
        return None

    def _check_host(self, request: Request) -> None:
        """Reject unknown host names, against DNS rebinding. A bare address cannot be rebound."""
        name = _host_name(request.headers.get("host", ""))
        if not _is_address(name) and not any(fnmatchcase(name, pattern) for pattern in self._hosts):
            raise UnknownHost(f"Duly does not answer to the name {name!r}. Add it to allowed_hosts, or set public_url.")


def _host_name(header: str) -> str:
    try:
        return (urlsplit(f"//{header}").hostname or "").rstrip(".")
    except ValueError:
        return ""


def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True


async def _body(request: Request) -> bytes:
    path = request.scope["path"]
    limit = MAX_BODY if is_api_path(path) else MAX_ANONYMOUS_BODY
    if path in _DOCUMENT_PATHS:
        limit = MAX_DOCUMENT
    elif is_inbound_path(path):
        limit = MAX_INBOUND_BODY
    is_ping = path.startswith("/ping/")  # too much output is not a reason to lose a job's result
    too_large = TooLarge(f"A request to this address may take {limit // KIB:,} KiB. Send less at a time.")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and float(declared) > limit and not is_ping:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        if len(body) <= limit:  # the rest of a ping is read and dropped, so that its sender gets the answer
            body += chunk
        if len(body) > limit and not is_ping:
            raise too_large
    if len(body) > limit:
        body[limit:] = f"\n… the body was cut off after {limit // KIB:,} KiB …".encode()
    return bytes(body)


def _replaying(body: bytes, receive: Receive) -> Receive:
    """Wrap `receive` so that the application gets the body that was already read."""
    waiting: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return waiting.pop() if waiting else await receive()

    return replay
