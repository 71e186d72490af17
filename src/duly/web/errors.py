"""Every error as a response: one JSON form for programs, and a page for people."""

import json
import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from duly import errors
from duly.service.auth.authenticate import NotSignedIn, Throttled
from duly.service.runs.idempotency import KeyReused
from duly.store.dialects.base import CommitInDoubt
from duly.web.auth import CrossSite, prefix

log = logging.getLogger(__name__)


class TooLarge(errors.DulyError):
    """The request's body is over the limit."""


class UnknownHost(errors.DulyError):
    """The request is addressed to a name that is not ours."""


class Fault(BaseModel):
    message: str
    path: str = ""
    line: int | None = None


class Error(BaseModel):
    code: str
    message: str
    problems: list[Fault]


class Failure(BaseModel):
    error: Error


class _Answer(NamedTuple):
    status: int
    code: str
    message: str
    problems: Sequence[Fault] = ()
    headers: Mapping[str, str] | None = None


_KINDS: dict[type, tuple[int, str]] = {
    errors.DulyError: (400, "bad_request"),
    errors.BadValue: (400, "bad_value"),
    UnknownHost: (400, "unknown_host"),
    NotSignedIn: (401, "not_signed_in"),
    errors.Forbidden: (403, "forbidden"),
    CrossSite: (403, "cross_site"),
    errors.NotFound: (404, "not_found"),
    errors.Refused: (409, "refused"),
    errors.Stale: (409, "stale"),
    errors.NeedsConfirmation: (409, "needs_confirmation"),
    KeyReused: (409, "key_reused"),
    TooLarge: (413, "too_large"),
    errors.InvalidDefinition: (422, "invalid_definition"),
    Throttled: (429, "throttled"),
}
_MOST_FAULTS = 100


def is_for_programs(path: str) -> bool:
    return path in ("/api", "/metrics") or path.startswith("/api/")


def respond(request: Request, error: Exception) -> Response:
    answer = _answer(request, error)
    path = request.scope["path"]
    if is_for_programs(path) or request.method not in ("GET", "HEAD") or isinstance(error, UnknownHost):
        failure = Failure(error=Error(code=answer.code, message=answer.message, problems=list(answer.problems)))
        # json.dumps escapes half a surrogate pair, which a message may quote and UTF-8 cannot hold.
        return Response(json.dumps(failure.model_dump()), answer.status, answer.headers, "application/json")
    if isinstance(error, NotSignedIn):
        query = request.scope["query_string"].decode("latin-1")
        wanted = prefix(request) + quote(path) + (f"?{query}" if query else "")
        return RedirectResponse(f"{prefix(request)}/login?{urlencode({'next': wanted})}", 303)
    from duly.web.pages import error_page

    return error_page(request, answer.status, answer.message)


def _answer(request: Request, error: Exception) -> _Answer:
    match error:
        case CommitInDoubt():
            log.warning("%s", error)
            message = (
                "The store went away as the change was saved, so it may have been made. Look before you repeat it."
            )
            return _Answer(503, "outcome_unknown", message)
        case errors.StoreUnavailable():
            # Its text names the database, and with the store away we cannot tell who is asking.
            log.warning("%s", error)
            message = "The store cannot be reached just now. Try again; the node's log has the cause."
            return _Answer(503, "store_unavailable", message, headers={"Retry-After": "5"})
        case errors.DulyError():
            status, code = next(_KINDS[kind] for kind in type(error).__mro__ if kind in _KINDS)
            found = error.problems if isinstance(error, errors.InvalidDefinition) else ()
            faults = [Fault(message=problem.message, path=problem.path, line=problem.line) for problem in found]
            return _Answer(status, code, str(error), faults, _headers(error))
        case RequestValidationError():
            faults = [_fault(detail) for detail in error.errors()[:_MOST_FAULTS]]
            return _Answer(422, "invalid_request", "\n".join(f"{f.path}: {f.message}" for f in faults), faults)
        case HTTPException(status_code=404):
            return _Answer(404, "not_found", "There is nothing at this address.")
        case HTTPException(status_code=405):
            message = f"This address does not take {request.method}."
            return _Answer(405, "method_not_allowed", message, headers=error.headers)
        case HTTPException():
            return _Answer(error.status_code, "bad_request", error.detail, headers=error.headers)
    log.error("%s %r failed.", request.method, request.scope["path"], exc_info=error)
    return _Answer(500, "internal_error", "Duly failed to answer, by a fault of its own. The node's log has the cause.")


def _headers(error: errors.DulyError) -> dict[str, str]:
    if isinstance(error, Throttled):
        return {"Retry-After": str(error.seconds)}
    return {"WWW-Authenticate": "Bearer"} if isinstance(error, NotSignedIn) else {}


def _fault(detail: Mapping[str, Any]) -> Fault:
    """Never quotes the input, which may be a password."""
    if detail["type"] == "json_invalid":
        return Fault(message=f"This is not JSON: {detail['ctx']['error']} at character {detail['loc'][1]}", path="body")
    if isinstance(detail.get("input"), bytes):
        return Fault(message="Send JSON, with the header `Content-Type: application/json`", path="body")
    return Fault(message=detail["msg"], path=".".join(map(str, detail["loc"][1:] or detail["loc"])))
