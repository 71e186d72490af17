"""Serves `/healthz`. It needs no login, so it names the failing parts and never the cause."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future

import anyio
from fastapi import APIRouter
from fastapi.responses import JSONResponse

from duly.service.auth.authenticate import Authenticator

PROBE_TIMEOUT = 2.0


def health_router(authenticator: Authenticator, loop_errors: Callable[[], Mapping[str, str]]) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    probe = _Probe(authenticator.needs_setup)

    # Async, since a database that hangs soon holds all the threads that other routes run in.
    @router.api_route("/healthz", methods=["GET", "HEAD"])
    async def health() -> JSONResponse:
        failing = [] if await probe.passes() else ["database"]
        failing += sorted(loop_errors().keys() - {"ping"})  # an outside monitor's outage is not this node's
        return JSONResponse({"status": "unwell" if failing else "ok", "unwell": failing}, 503 if failing else 200)

    return router


class _Probe:
    """Checks the database. Callers share the query in progress, so a flood or a hung database takes one thread."""

    def __init__(self, query: Callable[[], object]) -> None:
        self._query = query
        self._latest: Future[bool] | None = None

    async def passes(self) -> bool:
        if self._latest is None or self._latest.done():
            self._latest = Future()
            threading.Thread(target=self._ask, args=[self._latest], name="duly-health", daemon=True).start()
        answer = self._latest
        with anyio.move_on_after(PROBE_TIMEOUT):
            while not answer.done():
                await anyio.sleep(0.005)
        return answer.done() and answer.result()

    def _ask(self, answer: Future[bool]) -> None:
        try:
            self._query()
        except Exception:
            answer.set_result(False)
        else:
            answer.set_result(True)
