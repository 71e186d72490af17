"""The routes that outside systems call with no account: webhooks, and the pings of external jobs."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse

from duly.service.facade import context_of
from duly.service.triggers import pings, webhooks
from duly.service.triggers.deliveries import Delivery

router = APIRouter(include_in_schema=False)
_PING_METHODS = ["GET", "HEAD", "POST", "PUT"]


async def _raw_body(request: Request) -> bytes:
    return await request.body()


_Body = Annotated[bytes, Depends(_raw_body)]


@router.post("/hooks/{name}")
def receive_webhook(request: Request, name: str, body: _Body) -> Response:
    store = context_of(request.app.state.service).store
    run, is_repeat = webhooks.receive(store, name, Delivery(request.headers, body))
    headers = {"Idempotent-Replayed": "true" if is_repeat else "false"}
    if run is None:
        message = "This delivery already has a run." if is_repeat else "The secret is right. A ping starts no run."
        return JSONResponse({"message": message}, headers=headers)
    return JSONResponse(run.model_dump(mode="json"), 202, headers)


@router.api_route("/ping/{key}", methods=_PING_METHODS)
@router.api_route("/ping/{key}/{signal:path}", methods=_PING_METHODS)
def receive_ping(request: Request, key: str, body: _Body, rid: str | None = None) -> Response:
    signal = request.path_params.get("signal", "").rstrip("/")
    pings.receive(context_of(request.app.state.service), key, signal, rid, body)
    return PlainTextResponse("OK", headers={"Ping-Body-Limit": str(pings.LOGGED_BYTES)})
