"""Reads `If-Match` and `Idempotency-Key` on every API request that changes something, and replays answers."""

import hmac
import logging
import re
import time

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from duly.errors import BadValue, StoreUnavailable
from duly.service.facade import context_of, with_context
from duly.service.guard import AlreadyDone, Guard, GuardedContext, IdempotencyKey
from duly.service.versions import Version
from duly.web.auth import SAFE_METHODS, caller, session_secret
from duly.web.errors import is_api_path

log = logging.getLogger(__name__)

_MAX_KEY = 255
_MAX_VERSIONS = 20
_MAX_KEPT = 256 * 1024
_WAIT_FOR_ANSWER = 5.0
_NOT_KEPT = ""


def shown_once(request: Request) -> None:
    """Keep a route's answer out of the store. It is a dependency of each route that answers with a secret."""
    request.state.shown_once = True


class GuardMiddleware:
    """Runs the route with a guarded service. It is inside SecurityMiddleware, which has limited the body."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] in SAFE_METHODS or not is_api_path(scope["path"]):
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        if "if-match" not in request.headers and "idempotency-key" not in request.headers:
            return await self._app(scope, receive, send)
        body = await request.body()
        guard = Guard(_versions(request), _key(request, body))
        plain = context_of(caller(request))
        ctx = GuardedContext(plain.store, plain.settings, plain.actor, guard=guard)
        request.state.caller = with_context(caller(request), ctx)

        earlier = await run_in_threadpool(ctx.earlier_request) if guard.key else None
        if earlier:
            response = await run_in_threadpool(_replay, ctx)
        else:
            response = await self._call_route(scope, body)
            if guard.is_repeat:  # both came at once, and the other one was first
                response = await run_in_threadpool(_replay, ctx)
            elif guard.key and guard.is_committed:
                await run_in_threadpool(_keep, ctx, response, hasattr(request.state, "shown_once"))
        return await response(scope, receive, send)

    async def _call_route(self, scope: Scope, body: bytes) -> Response:
        sent: list[Message] = []

        async def receive() -> Message:
            return {"type": "http.request", "body": body}

        async def collect(message: Message) -> None:
            sent.append(message)

        await self._app(scope, receive, collect)
        response = Response(b"".join(each.get("body", b"") for each in sent), sent[0]["status"])
        response.raw_headers = sent[0]["headers"]
        return response


def _versions(request: Request) -> list[Version]:
    tags = [tag.strip().strip('"') for tag in ",".join(request.headers.getlist("if-match")).split(",")]
    if len(tags) > _MAX_VERSIONS:
        raise BadValue(f"If-Match takes up to {_MAX_VERSIONS} versions.")
    return [Version.parse(tag) for tag in tags if tag not in ("", "*")]


def _key(request: Request, body: bytes) -> IdempotencyKey | None:
    key, path = request.headers.get("idempotency-key"), request.scope["path"]
    # Starting a run has its own use of the key, which answers with the run in its present state.
    if key is None or re.fullmatch("/api/v1/tasks/[^/]+/runs", path):
        return None
    if not 0 < len(key) <= _MAX_KEY:
        raise BadValue(f"An Idempotency-Key has 1 to {_MAX_KEY} characters.")
    # Keyed with the caller's secret, since the body may hold a password.
    secret = session_secret(request) + request.headers.get("authorization", "")
    sent = hmac.digest(secret.encode(), request.scope["query_string"] + b"#" + body, "sha256").hex()
    return IdempotencyKey.of(caller(request).actor.name, f"{request.method} {path}", key, sent)


def _keep(ctx: GuardedContext, response: Response, has_secret: bool) -> None:
    is_kept = not has_secret and response.status_code < 300 and len(response.body) <= _MAX_KEPT
    try:
        ctx.save_response(f"{response.status_code} {bytes(response.body).decode()}" if is_kept else _NOT_KEPT)
    except StoreUnavailable as error:  # the change is made, and the caller must learn that
        log.warning("An answer could not be kept for repeats of its request: %s", error)


def _replay(ctx: GuardedContext) -> Response:
    """Return the answer to the earlier request, which may still be on its way."""
    deadline = time.monotonic() + _WAIT_FOR_ANSWER
    while (earlier := ctx.earlier_request()) and earlier.response is None and time.monotonic() < deadline:
        time.sleep(0.05)
    if not (earlier and earlier.response):
        raise AlreadyDone
    status, _, body = earlier.response.partition(" ")
    return Response(body, int(status), {"Idempotent-Replayed": "true"}, "application/json")
